#include "src/engine/kernel_paths.h"

enum {
    INPUT_WORD = STAGE_KIND_COUNT,
    STORE_WORD,
    FILTERS = FILTER_LANCZOS + 1,
};

_Static_assert((RECORD_KIND_COUNT * INPUT_COUNT) <= 32, "a word has room for 32 variants");

static void add_path(struct kernel_paths *paths, int word, int variant, bool is_grey)
{
    paths->words[word] |= UINT64_C(1) << (2 * variant + is_grey);
}

static int stage_variant(const struct stage *stage)
{
    if (stage->kind == STAGE_WARP)
        return (int)stage->warp.mode * FILTERS + (int)stage->warp.filter;
    if (stage->kind == STAGE_GRID) {
        const struct sampling_grid *grid = &stage->grid;
        return (2 * (grid->blur != NULL) + (grid->has_fill != 0)) * FILTERS + (int)grid->filter;
    }
    if (stage->kind != STAGE_PASS)
        return 0;
    const struct pass *pass = &stage->pass;
    int padding = axis_pads(&pass->x) || axis_pads(&pass->y) ? 1 + (int)pass->padding_mode : 0;
    return padding * FILTERS + (int)pass->filter;
}

static int store_variant(const struct plan *plan, const struct view_plan *view, int erasures)
{
    bool ends_in_pass =
        view->count && plan->stage[view->first + view->count - 1].kind == STAGE_PASS;
    bool erases = false;
    for (int i = 0; i < erasures; i++)
        erases |= view->erasure[i].box.height > 0;
    return ends_in_pass | view->has_table << 1 | view->flips_x << 2 | view->flips_y << 3 |
           erases << 4;
}

/* The type and byte order of the input, and each kind of step. The rest is the same in all samples.
 */
static struct kernel_paths paths_of_array(const struct array_sample *sample)
{
    struct kernel_paths paths = {0};
    struct element_format format = sample->input->format;
    add_path(&paths, INPUT_WORD, (int)format.type, format.big_endian);
    for (const struct array_step *step = sample->steps.step;
         step < sample->steps.step + sample->steps.count; step++)
        add_path(&paths, STAGE_PASS, (int)step->kind,
                 step->kind == ARRAY_STEP_ROT90 && step->rot90.turns % 2);
    return paths;
}

struct kernel_paths kernel_paths_of(const struct sampler *sampler, enum batch_input input)
{
    if (sampler->pipeline->store.is_array)
        return paths_of_array(&sampler->array);
    const struct plan *plan = &sampler->plan;
    const struct tiled_source *tiled = &sampler->reader.tiled;
    struct kernel_paths paths = {0};
    int kind = sampler->source == &tiled->source ? tiled->record.entry.kind : 0;
    add_path(&paths, INPUT_WORD, kind * INPUT_COUNT + (int)input, sampler->source->channels == 1);
    for (int v = 0; v < plan->view_count; v++) {
        const struct view_plan *view = &plan->view[v];
        bool is_grey = sampler->source->channels == 1;
        for (int i = view->first; i < view->first + view->count; i++) {
            const struct stage *stage = &plan->stage[i];
            add_path(&paths, (int)stage->kind, stage_variant(stage), is_grey);
            is_grey = stage->kind == STAGE_GREY || (is_grey && !stage_adds_color(stage));
        }
        int erasures = sampler->pipeline->recipe.view[v]->result.erasure_count;
        add_path(&paths, STORE_WORD, store_variant(plan, view, erasures), is_grey);
    }
    return paths;
}

int kernel_paths_count_new(const struct kernel_paths *set, const struct kernel_paths *paths)
{
    int count = 0;
    for (size_t i = 0; i < COUNT_OF(set->words); i++)
        if (paths->words[i] & ~set->words[i])
            count += __builtin_popcountll(paths->words[i] & ~set->words[i]);
    return count;
}

bool kernel_paths_add(struct kernel_paths *set, const struct kernel_paths *paths)
{
    uint64_t new_paths = 0;
    for (size_t i = 0; i < COUNT_OF(set->words); i++) {
        new_paths |= paths->words[i] & ~set->words[i];
        set->words[i] |= paths->words[i];
    }
    return new_paths != 0;
}
