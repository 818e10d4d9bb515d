#include "src/cli/show_stages.h"

#include "src/base/text.h"
#include "src/recipe/narrow.h"

enum { CANDIDATES = 16 };

static const struct {
    enum rule rule;
    const char *text;
} rule_texts[] = {
    {RULE_CROP_INTO_DECODE, "crops move into the decode"},
    {RULE_ONE_PASS, "crops, pads and flips join a resize in one pass"},
    {RULE_FLIP_INTO_RESIZE, "flips move into the resize"},
    {RULE_CROP_MOVES_UP, "a crop moves up, so only what it keeps is made"},
    {RULE_CUT_AT_STATISTIC, "cut at a statistic, which needs the whole image"},
    {RULE_ONE_TABLE, "a run of tables becomes one table"},
    {RULE_TABLE_INTO_STORE, "the last table moves into the store"},
    {RULE_FLIP_INTO_STORE, "flips move into the store"},
    {RULE_ONE_STORE, "normalise, cast and layout are one store"},
};

static const char *class_name(enum op_class op_class)
{
    static const char *const names[] = {"geometry", "table",     "colour mix", "paint",
                                        "stencil",  "statistic", "store"};
    return names[__builtin_ctz(op_class)];
}

struct row {
    const char *name, *op_class;
    struct extent size;
    struct origin origin;
    int strip_rows;
};

static void show_row(FILE *stream, struct row row, const struct steps *steps)
{
    char size[32], calls[2048] = "";
    snprintf(size, sizeof size, "%d x %d", row.size.width, row.size.height);
    for (int i = 0; i < steps->count; i++)
        if (row.origin.steps >> i & 1)
            text_append(calls, sizeof calls, "%s%s%s", *calls ? ", " : "  ", steps->step[i].call.fn,
                        steps->step[i].deferred ? " (by the reader)" : "");
    fprintf(stream, "  %-12s  %-10s  %11s%s\n", row.name, row.op_class, size, calls);
    for (size_t i = 0; i < COUNT_OF(rule_texts); i++)
        if (row.origin.rules & rule_texts[i].rule)
            fprintf(stream, "%43s%s\n", "rule: ", rule_texts[i].text);
    if (row.strip_rows)
        fprintf(stream, "%43sa chain of stencils is cut into strips of %d rows\n",
                "rule: ", row.strip_rows);
}

static void show_view(FILE *stream, const struct sampler *sampler, int index)
{
    const struct plan *plan = &sampler->plan;
    const struct view_plan *view = &plan->view[index];
    struct extent decoded = {view->region.width, view->region.height};
    show_row(stream,
             (struct row){
                 .name = "decode", .op_class = "", .size = decoded, .origin = view->decode_origin},
             &sampler->steps);
    for (int i = 0, chain_end = 0, strip_rows = 0; i < view->count; i++) {
        const struct stage *stage = &plan->stage[view->first + i];
        const struct stage_traits *traits = &stage_traits[stage->kind];
        if (i == chain_end) {
            int length = view->count - i;
            strip_rows = stages_strip_rows(stage, &length, sampler->renderer.strip_bytes);
            chain_end = i + length;
        }
        struct row row = {.name = traits->name,
                          .op_class = class_name(traits->op_class),
                          .size = {stage->keep.width, stage->keep.height},
                          .origin = plan->origin[view->first + i],
                          .strip_rows = strip_rows};
        show_row(stream, row, &sampler->steps);
    }
    const struct store *store = &sampler->pipeline->store;
    show_row(stream,
             (struct row){.name = "store",
                          .op_class = "store",
                          .size = store->sizes_vary ? sampler->steps.size : store->view[index].size,
                          .origin = view->store_origin},
             &sampler->steps);
}

static int count_steps(const struct plan *plan)
{
    int count = 0;
    for (const struct view_plan *view = plan->view; view < plan->view + plan->view_count; view++) {
        uint64_t steps = view->decode_origin.steps | view->store_origin.steps;
        for (int i = 0; i < view->count; i++)
            steps |= plan->origin[view->first + i].steps;
        count += __builtin_popcountll(steps);
    }
    return count;
}

int show_stages(FILE *stream, struct sampler *sampler, int64_t epoch, struct prong_error *err)
{
    int64_t fullest = 0;
    for (int i = 0, max = 0; i < MIN(CANDIDATES, sampler_epoch_length(sampler)); i++) {
        if (sampler_choose(sampler, epoch, i, err) < 0)
            return -1;
        fullest = count_steps(&sampler->plan) > max ? i : fullest;
        max = MAX(max, count_steps(&sampler->plan));
    }
    if (sampler_choose(sampler, epoch, fullest, err) < 0)
        return -1;
    const struct recipe *recipe = &sampler->pipeline->recipe;
    struct region region = sampler->plan.region;
    fprintf(stream,
            "Stages%s of position %lld, an image of %d x %d. Other draws give other stages.\n",
            sampler->pipeline->fuses ? "" : ", with fusion off,", (long long)fullest,
            sampler->source->size.width, sampler->source->size.height);
    if (recipe->view_count > 1)
        fprintf(stream, "Its %d views share one decode of %d x %d.\n", recipe->view_count,
                region.width, region.height);
    for (int v = 0; v < recipe->view_count; v += recipe->view[v]->count) {
        if (sampler_draw(sampler, v, err) < 0)
            return -1;
        if (recipe->view_count > 1)
            fprintf(stream, "View %d", v);
        if (recipe->view[v]->count > 1)
            fprintf(stream, ", the first of %d with these ops", recipe->view[v]->count);
        fputs(recipe->view_count > 1 ? ":\n" : "", stream);
        show_view(stream, sampler, v);
    }
    return 0;
}
