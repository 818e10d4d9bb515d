#include "src/cli/show_passes.h"

#include "src/engine/array_sample.h"

#include <string.h>

enum { CANDIDATES = 8 };

static void show_row(FILE *stream, const char *name, const int *size, bool has_depth)
{
    char text[ARRAY_SHAPE_TEXT];
    struct array_shape shape = {.has_depth = has_depth};
    memcpy(shape.size, size, sizeof shape.size);
    fprintf(stream, "  %-8s  %-24s", name, array_shape_text(shape, text));
}

static void show_pass(FILE *stream, const struct array_pass *pass, bool has_depth)
{
    static const char *const axes[] = {"channels", "depth", "height", "width"};
    static const char *const ops[] = {
        [VALUE_CLIP] = "clip",          [VALUE_LOG1P] = "log1p",
        [VALUE_GAIN] = "gain",          [VALUE_NOISE] = "noise",
        [VALUE_REPLACE] = "replace",    [VALUE_REPLACE_NAN] = "replace NaN",
        [VALUE_NORMALIZE] = "normalize"};
    show_row(stream, pass->max_taps ? "resize" : "gather", pass->out.size, has_depth);
    if (pass->max_taps)
        fprintf(stream, "the %s, from up to %d values", axes[pass->resized_axis], pass->max_taps);
    else
        fputs(pass->pads ? "move, pad" : "move", stream);
    for (int i = 0; i < pass->op_count; i++)
        fprintf(stream, ", %s", ops[pass->op[i].kind]);
    fputc('\n', stream);
}

static int show_view(FILE *stream, struct sampler *sampler, int view, struct prong_error *err)
{
    struct array_plan *plan = &sampler->array.renderer.plan;
    struct array_form form;
    struct array_source *source = array_sample_open_view(sampler, view, &form, err);
    if (!source || array_plan_compile(plan, &sampler->array.steps, source->shape, form, err) < 0)
        return array_sample_fail(sampler, err);
    char text[ARRAY_SHAPE_TEXT];
    fprintf(stream, "Its %s is %s %s:\n", view ? "target" : "input",
            element_names[source->format.type], array_shape_text(source->shape, text));
    show_row(stream, "read", array_plan_pass(plan, 0)->in.size, source->shape.has_depth);
    fputs("in pieces, as the first pass needs them\n", stream);
    for (int i = 0; i < array_plan_count(plan); i++)
        show_pass(stream, array_plan_pass(plan, i), source->shape.has_depth);
    return 0;
}

int show_passes(FILE *stream, struct sampler *sampler, int64_t epoch, struct prong_error *err)
{
    int64_t fullest = 0;
    for (int i = 0, max = 0; i < MIN(CANDIDATES, sampler_epoch_length(sampler)); i++) {
        if (sampler_choose(sampler, epoch, i, err) < 0)
            return -1;
        fullest = sampler->array.steps.count > max ? i : fullest;
        max = MAX(max, sampler->array.steps.count);
    }
    if (sampler_choose(sampler, epoch, fullest, err) < 0)
        return -1;
    fprintf(stream, "Passes of position %lld, on the float path. Other draws may give others.\n",
            (long long)fullest);
    for (int view = 0; view < sampler->pipeline->store.view_count; view++)
        if (show_view(stream, sampler, view, err) < 0)
            return -1;
    return 0;
}
