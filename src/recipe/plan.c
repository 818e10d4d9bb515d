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
    uint64_t step;      /* the current step, as a bit of `origin.steps` */
};

static enum op_class class_of(const struct stage *stage)
{
    return stage_traits[stage->kind].op_class;
}

static struct stage *last_stage(const struct compiler *compiler)
{
    return &compiler->plan->stage[compiler->plan->stage_count - 1];
}

static struct origin *origin_of(const struct compiler *compiler, const struct stage *stage)
{
    return &compiler->plan->origin[stage - compiler->plan->stage];
}

static void merge_origin(struct origin *into, const struct origin *from, enum rule rule)
{
    into->steps |= from->steps;
    into->rules |= from->rules | rule;
}

/* Records that the current step went into a stage. If other steps are in it too, `rule` is what
 * fused them. */
static void record_step(const struct compiler *compiler, const struct stage *stage, enum rule rule)
{
    struct origin *origin = origin_of(compiler, stage);
    origin->rules |= origin->steps & ~compiler->step ? rule : 0;
    origin->steps |= compiler->step;
}

static struct stage *add_stage(struct compiler *compiler)
{
    compiler->plan->origin[compiler->plan->stage_count++] =
        (struct origin){.steps = compiler->step};
    return last_stage(compiler);
}

static struct pass *add_pass(struct compiler *compiler)
{
    struct stage *stage = add_stage(compiler);
    stage->kind = STAGE_PASS;
    stage->in = compiler->size;
    stage->pass = fold_begin(compiler->size);
    return &stage->pass;
}

/* The last stage if a step may be folded into it, and otherwise a new pass. */
static struct pass *current_pass(struct compiler *compiler)
{
    struct stage *stage = last_stage(compiler);
    return compiler->fuses && stage->kind == STAGE_PASS ? &stage->pass : add_pass(compiler);
}

static void add_crop(struct compiler *compiler, const struct step *step)
{
    if (!fold_crop(current_pass(compiler), step->region, step->padding_mode, step->fill))
        fold_crop(add_pass(compiler), step->region, step->padding_mode, step->fill);
    record_step(compiler, last_stage(compiler), RULE_ONE_PASS);
    compiler->size = (struct extent){step->region.width, step->region.height};
}

static void add_resize(struct compiler *compiler, struct extent size, enum filter filter)
{
    if (size.width == compiler->size.width && size.height == compiler->size.height)
        return;
    filter = filter == FILTER_NEAREST_EXACT ? FILTER_NEAREST : filter;
    struct pass *pass = current_pass(compiler);
    if (!fold_resize(pass, size, filter)) {
        struct pass *next = add_pass(compiler);
        fold_resize(next, size, filter);
        fold_padding_through(next, pass);
    }
    record_step(compiler, last_stage(compiler), RULE_ONE_PASS);
    compiler->size = size;
}

static void add_flip(struct compiler *compiler, bool is_vertical)
{
    struct stage *stage = last_stage(compiler);
    while (class_of(stage) & SAME_WHEN_FLIPPED)
        stage--;
    if (!compiler->fuses || stage->kind != STAGE_PASS ||
        (stage != last_stage(compiler) && fold_only_crops(&stage->pass))) {
        current_pass(compiler);
        stage = last_stage(compiler);
    }
    fold_flip(&stage->pass, is_vertical);
    record_step(compiler, stage,
                pass_only_crops_and_flips(&stage->pass) ? RULE_ONE_PASS : RULE_FLIP_INTO_RESIZE);
}

static void add_stage_step(struct compiler *compiler, const struct step *step)
{
    struct stage *stage = last_stage(compiler);
    if (stage > &compiler->plan->stage[compiler->view->first] && stage->kind == STAGE_PASS &&
        pass_only_crops_and_flips(&stage->pass))
        stage--;
    if (compiler->fuses && step->stage.kind == STAGE_TABLE &&
        class_of(stage) & (CLASS_TABLE | CLASS_STATISTIC)) {
        for (int value = 0; value < PIXEL_VALUES; value++)
            stage->table[value] = step->stage.table[stage->table[value]];
        record_step(compiler, stage, RULE_ONE_TABLE);
        return;
    }
    stage = add_stage(compiler);
    *stage = step->stage;
    stage->in = compiler->size;
    compiler->size = step->size;
    if (class_of(stage) == CLASS_STATISTIC) {
        for (int value = 0; value < PIXEL_VALUES; value++)
            stage->table[value] = (uint8_t)value;
        origin_of(compiler, stage)->rules = RULE_CUT_AT_STATISTIC;
    }
}

static void add_step(struct compiler *compiler, const struct step *step)
{
    if (step->region.width)
        add_crop(compiler, step);
    switch (step->kind) {
    case STEP_RESIZED_CROP:
    case STEP_RESIZE:
        if (compiler->size.height > (int64_t)compiler->size.width * TALL_RATIO &&
            step->size.height < compiler->size.height)
            add_resize(compiler, (struct extent){compiler->size.width, step->size.height},
                       step->filter);
        add_resize(compiler, step->size, step->filter);
        break;
    case STEP_HORIZONTAL_FLIP:
    case STEP_VERTICAL_FLIP:
        add_flip(compiler, step->kind == STEP_VERTICAL_FLIP);
        break;
    case STEP_STAGE:
        add_stage_step(compiler, step);
        break;
    case STEP_STORED_ERASE:
        compiler->view->erasure[step->erasure] = step->stage.patch;
        compiler->view->store_origin.steps |= compiler->step;
        break;
    case STEP_STORE:
        compiler->view->store_origin.steps |= compiler->step;
        break;
    case STEP_CROP:
    case STEP_NOTHING:
        break;
    }
}

/* Works back from the result to the pixels to decode. Without fusion, each stage makes its whole
 * output. */
static struct region narrow_stages(struct compiler *compiler, struct extent image)
{
    struct stage *first = &compiler->plan->stage[compiler->view->first];
    struct region wanted = {0, 0, compiler->size.width, compiler->size.height};
    for (struct stage *stage = last_stage(compiler) + 1; stage-- > first;) {
        struct extent in = stage->in;
        if (!compiler->fuses) {
            stage->keep = wanted;
            wanted = (struct region){0, 0, in.width, in.height};
            continue;
        }
        wanted = stage_narrow(stage, wanted);
    }
    if (wanted.width != image.width || wanted.height != image.height)
        compiler->view->decode_origin.rules = RULE_CROP_INTO_DECODE;
    return wanted;
}

/* Narrowing has already done the work of a pass that only crops. */
static void drop_crop_only_passes(struct compiler *compiler)
{
    struct plan *plan = compiler->plan;
    int kept = compiler->view->first;
    for (int i = kept; i < plan->stage_count; i++) {
        const struct stage *stage = &plan->stage[i];
        bool is_first = i == compiler->view->first;
        if (stage->kind != STAGE_PASS || !fold_only_crops(&stage->pass) ||
            (!compiler->fuses && !is_first)) {
            plan->origin[kept] = plan->origin[i];
            memmove(&plan->stage[kept++], stage, sizeof *stage);
        } else if (kept == compiler->view->first) {
            merge_origin(&compiler->view->decode_origin, &plan->origin[i], 0);
        } else {
            merge_origin(&plan->origin[kept - 1], &plan->origin[i], RULE_CROP_MOVES_UP);
        }
    }
    plan->stage_count = kept;
}

static void fuse_store(struct compiler *compiler)
{
    struct view_plan *view = compiler->view;
    view->store_origin.rules = RULE_ONE_STORE;
    for (; compiler->plan->stage_count > view->first; compiler->plan->stage_count--) {
        const struct stage *stage = last_stage(compiler);
        if (stage->kind == STAGE_TABLE && !view->has_table) {
            view->has_table = true;
            memcpy(view->table, stage->table, sizeof view->table);
            merge_origin(&view->store_origin, origin_of(compiler, stage), RULE_TABLE_INTO_STORE);
        } else if (stage->kind == STAGE_PASS && pass_only_crops_and_flips(&stage->pass)) {
            view->flips_x ^= stage->pass.x.direction < 0;
            view->flips_y ^= stage->pass.y.direction < 0;
            merge_origin(&view->store_origin, origin_of(compiler, stage), RULE_FLIP_INTO_STORE);
        } else {
            return;
        }
    }
}

/* Grows the decoded region to hold the new view's, which is still in the image's coordinates.
 * Leaves every view's region relative to the decoded one. */
static void extend_decoded_region(struct plan *plan, struct view_plan *view)
{
    struct region added = view->region, old = view == plan->view ? added : plan->region;
    int left = MIN(added.left, old.left), top = MIN(added.top, old.top);
    plan->region =
        (struct region){left, top, MAX(added.left + added.width, old.left + old.width) - left,
                        MAX(added.top + added.height, old.top + old.height) - top};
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
    struct compiler compiler = {
        .plan = plan, .view = &plan->view[plan->view_count++], .fuses = fuses, .size = image};
    *compiler.view = (struct view_plan){.first = plan->stage_count, .size = steps->size};
    add_pass(&compiler);
    for (int i = 0; i < steps->count; i++) {
        compiler.step = UINT64_C(1) << i;
        add_step(&compiler, &steps->step[i]);
    }
    compiler.view->region = narrow_stages(&compiler, image);
    drop_crop_only_passes(&compiler);
    if (fuses)
        fuse_store(&compiler);
    compiler.view->count = plan->stage_count - compiler.view->first;
    extend_decoded_region(plan, compiler.view);
}

void plan_compile(struct plan *plan, struct extent image, const struct steps *steps)
{
    plan_begin(plan);
    plan_add_view(plan, image, steps, true);
}
