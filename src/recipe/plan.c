#include "src/recipe/plan.h"

#include "src/recipe/fold.h"
#include "src/recipe/narrow.h"

#include <string.h>

enum {
    /* Pillow resizes down before across when it shrinks an image this much taller than wide. */
    TALL_RATIO = 100,
    SAME_WHEN_FLIPPED = CLASS_TABLE | CLASS_MIX | CLASS_STENCIL | CLASS_STATISTIC,
};

/* The view being compiled. Its stages are the last of the plan, and the first is a pass. */
struct compiler {
    struct plan *plan;
    struct view_plan *view;
    bool fuses;
    struct extent size; /* after the steps so far */
    uint64_t step;      /* the bit of the step in hand */
};

static enum op_class class_of(const struct stage *stage)
{
    return stage_traits[stage->kind].op_class;
}

static struct stage *last_stage(const struct compiler *own)
{
    return &own->plan->stage[own->plan->stage_count - 1];
}

static struct origin *origin_of(const struct compiler *own, const struct stage *stage)
{
    return &own->plan->origin[stage - own->plan->stage];
}

static void merge_origin(struct origin *into, const struct origin *from, enum rule rule)
{
    into->steps |= from->steps;
    into->rules |= from->rules | rule;
}

/* Notes that the step in hand went into a stage. It takes a rule to share one. */
static void credit(const struct compiler *own, const struct stage *stage, enum rule rule)
{
    struct origin *origin = origin_of(own, stage);
    origin->rules |= origin->steps & ~own->step ? rule : 0;
    origin->steps |= own->step;
}

static struct stage *add_stage(struct compiler *own)
{
    own->plan->origin[own->plan->stage_count++] = (struct origin){.steps = own->step};
    return last_stage(own);
}

static struct pass *add_pass(struct compiler *own)
{
    struct stage *stage = add_stage(own);
    stage->kind = STAGE_PASS;
    stage->in = own->size;
    stage->pass = fold_begin(own->size);
    return &stage->pass;
}

static struct pass *open_pass(struct compiler *own)
{
    struct stage *stage = last_stage(own);
    return own->fuses && stage->kind == STAGE_PASS ? &stage->pass : add_pass(own);
}

static void add_crop(struct compiler *own, const struct step *step)
{
    if (!fold_crop(open_pass(own), step->region, step->padding_mode, step->fill))
        fold_crop(add_pass(own), step->region, step->padding_mode, step->fill);
    credit(own, last_stage(own), RULE_ONE_PASS);
    own->size = (struct extent){step->region.width, step->region.height};
}

static void add_resize(struct compiler *own, struct extent size, enum filter filter)
{
    if (size.width == own->size.width && size.height == own->size.height)
        return;
    if (!fold_resize(open_pass(own), size, filter))
        fold_resize(add_pass(own), size, filter);
    credit(own, last_stage(own), RULE_ONE_PASS);
    own->size = size;
}

static void add_flip(struct compiler *own, bool is_vertical)
{
    struct stage *stage = last_stage(own);
    while (class_of(stage) & SAME_WHEN_FLIPPED)
        stage--;
    if (!own->fuses || stage->kind != STAGE_PASS ||
        (stage != last_stage(own) && fold_only_crops(&stage->pass))) {
        open_pass(own);
        stage = last_stage(own);
    }
    fold_flip(&stage->pass, is_vertical);
    credit(own, stage,
           pass_only_crops_and_flips(&stage->pass) ? RULE_ONE_PASS : RULE_FLIP_INTO_RESIZE);
}

static void add_effect(struct compiler *own, const struct step *step)
{
    struct stage *stage = last_stage(own);
    if (stage > &own->plan->stage[own->view->first] && stage->kind == STAGE_PASS &&
        pass_only_crops_and_flips(&stage->pass))
        stage--;
    if (own->fuses && step->stage.kind == STAGE_TABLE &&
        class_of(stage) & (CLASS_TABLE | CLASS_STATISTIC)) {
        for (int level = 0; level < PIXEL_VALUES; level++)
            stage->table[level] = step->stage.table[stage->table[level]];
        credit(own, stage, RULE_ONE_TABLE);
        return;
    }
    stage = add_stage(own);
    *stage = step->stage;
    stage->in = own->size;
    own->size = step->size;
    if (class_of(stage) == CLASS_STATISTIC) {
        for (int level = 0; level < PIXEL_VALUES; level++)
            stage->table[level] = (uint8_t)level;
        origin_of(own, stage)->rules = RULE_CUT_AT_STATISTIC;
    }
}

static void add_step(struct compiler *own, const struct step *step)
{
    if (step->region.width)
        add_crop(own, step);
    switch (step->kind) {
    case STEP_RESIZED_CROP:
    case STEP_RESIZE:
        if (own->size.height > (int64_t)own->size.width * TALL_RATIO &&
            step->size.height < own->size.height)
            add_resize(own, (struct extent){own->size.width, step->size.height}, step->filter);
        add_resize(own, step->size, step->filter);
        break;
    case STEP_HORIZONTAL_FLIP:
    case STEP_VERTICAL_FLIP:
        add_flip(own, step->kind == STEP_VERTICAL_FLIP);
        break;
    case STEP_STAGE:
        add_effect(own, step);
        break;
    case STEP_STORED_ERASE:
        own->view->erasure[step->erasure] = step->stage.patch;
        own->view->store_origin.steps |= own->step;
        break;
    case STEP_STORE:
        own->view->store_origin.steps |= own->step;
        break;
    case STEP_CROP:
    case STEP_NOTHING:
        break;
    }
}

/* Works back from the result to the pixels to decode. Unfused, each stage makes all it can. */
static struct region narrow_stages(struct compiler *own, struct extent image)
{
    struct stage *first = &own->plan->stage[own->view->first];
    struct region wanted = {0, 0, own->size.width, own->size.height};
    for (struct stage *stage = last_stage(own) + 1; stage-- > first;) {
        struct extent in = stage->in;
        if (!own->fuses) {
            stage->keep = wanted;
            wanted = (struct region){0, 0, in.width, in.height};
            continue;
        }
        wanted = stage_narrow(stage, wanted);
    }
    if (wanted.width != image.width || wanted.height != image.height)
        own->view->decode_origin.rules = RULE_CROP_INTO_DECODE;
    return wanted;
}

/* Narrowing has done the work of a pass that only crops. */
static void drop_idle_passes(struct compiler *own)
{
    struct plan *plan = own->plan;
    int kept = own->view->first;
    for (int i = kept; i < plan->stage_count; i++) {
        const struct stage *stage = &plan->stage[i];
        bool is_first = i == own->view->first;
        if (stage->kind != STAGE_PASS || !fold_only_crops(&stage->pass) ||
            (!own->fuses && !is_first)) {
            plan->origin[kept] = plan->origin[i];
            memmove(&plan->stage[kept++], stage, sizeof *stage);
        } else if (kept == own->view->first) {
            merge_origin(&own->view->decode_origin, &plan->origin[i], 0);
        } else {
            merge_origin(&plan->origin[kept - 1], &plan->origin[i], RULE_CROP_MOVES_UP);
        }
    }
    plan->stage_count = kept;
}

static void fuse_store(struct compiler *own)
{
    struct view_plan *view = own->view;
    view->store_origin.rules = RULE_ONE_STORE;
    for (; own->plan->stage_count > view->first; own->plan->stage_count--) {
        const struct stage *stage = last_stage(own);
        if (stage->kind == STAGE_TABLE && !view->has_table) {
            view->has_table = true;
            memcpy(view->table, stage->table, sizeof view->table);
            merge_origin(&view->store_origin, origin_of(own, stage), RULE_TABLE_INTO_STORE);
        } else if (stage->kind == STAGE_PASS && pass_only_crops_and_flips(&stage->pass)) {
            view->flips_x ^= stage->pass.x.direction < 0;
            view->flips_y ^= stage->pass.y.direction < 0;
            merge_origin(&view->store_origin, origin_of(own, stage), RULE_FLIP_INTO_STORE);
        } else {
            return;
        }
    }
}

/* Grows the decoded region to hold the new view's, which counts from the image's corner so far. */
static void share_decode(struct plan *plan, struct view_plan *view)
{
    struct region own = view->region, old = view == plan->view ? own : plan->region;
    int left = MIN(own.left, old.left), top = MIN(own.top, old.top);
    plan->region =
        (struct region){left, top, MAX(own.left + own.width, old.left + old.width) - left,
                        MAX(own.top + own.height, old.top + old.height) - top};
    for (struct view_plan *other = plan->view; other <= view; other++) {
        other->region.left += (other < view ? old.left : 0) - left;
        other->region.top += (other < view ? old.top : 0) - top;
    }
}

void plan_begin(struct plan *plan)
{
    plan->view_count = plan->stage_count = 0;
}

void plan_add_view(struct plan *plan, struct extent image, const struct steps *steps, bool fuses)
{
    struct compiler own = {
        .plan = plan, .view = &plan->view[plan->view_count++], .fuses = fuses, .size = image};
    *own.view = (struct view_plan){.first = plan->stage_count};
    add_pass(&own);
    for (int i = 0; i < steps->count; i++) {
        own.step = UINT64_C(1) << i;
        add_step(&own, &steps->step[i]);
    }
    own.view->region = narrow_stages(&own, image);
    drop_idle_passes(&own);
    if (fuses)
        fuse_store(&own);
    own.view->count = plan->stage_count - own.view->first;
    share_decode(plan, own.view);
}

void plan_compile(struct plan *plan, struct extent image, const struct steps *steps)
{
    plan_begin(plan);
    plan_add_view(plan, image, steps, true);
}
