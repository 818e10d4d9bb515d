/* RandomHorizontalFlip and RandomVerticalFlip. */
#include "src/recipe/op.h"

struct arguments {
    double p;
    const struct node *swap_keypoints;
    enum step_kind kind;
    const char *fn;
    struct keypoint_pairs pairs;
};

static const struct arguments horizontal = {
    .p = 0.5, .kind = STEP_HORIZONTAL_FLIP, .fn = "horizontal_flip"};
static const struct arguments vertical = {
    .p = 0.5, .kind = STEP_VERTICAL_FLIP, .fn = "vertical_flip"};

static const struct field fields[] = {
    CHANCE_FIELD(struct arguments),
    {.name = "swap_keypoints",
     .type = FIELD_NODE,
     .offset = offsetof(struct arguments, swap_keypoints)},
    {0},
};

static int read_pairs(void *arguments, struct prong_error *err)
{
    static const struct field field = {.name = "swap_keypoints",
                                       .type = FIELD_INTEGERS,
                                       .max = MAX_KEYPOINTS - 1,
                                       .counts = COUNTS(2, 2, 2)};
    struct arguments *args = arguments;
    struct keypoint_pairs *pairs = &args->pairs;
    const struct node *list = args->swap_keypoints;
    if (!list)
        return 0;
    if (list->kind != NODE_LIST || node_count(list) > MAX_KEYPOINT_PAIRS)
        return fail_at(list, err, "must be a list of up to %d pairs, such as [[1, 2], [3, 4]]",
                       MAX_KEYPOINT_PAIRS);
    bool is_named[MAX_KEYPOINTS] = {0};
    for (const struct node *item = list->first; item; item = item->next, pairs->count++) {
        struct numbers pair;
        if (field_read(&field, item, &pair, err) < 0)
            return -1;
        for (int i = 0; i < 2; i++) {
            uint16_t keypoint = pairs->pair[pairs->count][i] = (uint16_t)pair.value[i];
            if (is_named[keypoint])
                return fail_at(item, err, "names the keypoint %d again; list each once", keypoint);
            is_named[keypoint] = true;
        }
    }
    return 0;
}

static int check_targets(const void *arguments, struct target_kinds kinds, struct prong_error *err)
{
    const struct arguments *args = arguments;
    for (int i = 0; i < args->pairs.count; i++) {
        int last = MAX(args->pairs.pair[i][0], args->pairs.pair[i][1]);
        if (last >= kinds.keypoint_count)
            return fail_with(err,
                             "swap_keypoints names the keypoint %d, and the dataset's objects have "
                             "%d keypoints, which count from 0; correct or remove it",
                             last, kinds.keypoint_count);
    }
    return 0;
}

static int draw(const void *arguments, struct random *random, struct steps *steps,
                struct prong_error *err)
{
    (void)err;
    const struct arguments *args = arguments;
    if (random_chance(random, args->p))
        steps_add(steps, (struct step){.kind = args->kind,
                                       .swapped_keypoints = args->pairs.count ? &args->pairs : NULL,
                                       .call = {.fn = args->fn}});
    return 0;
}

#define FLIP_OP(name, defaults)                                                                    \
    OP(name, CLASS_GEOMETRY, fields, defaults), .ignores_values = true, .same_on = SAME_ON_FLOATS, \
                                                .read = read_pairs, .prepare = prepare_chance,     \
                                                .check_targets = check_targets, .draw = draw

const struct op_type op_random_horizontal_flip = {FLIP_OP("random_horizontal_flip", horizontal)};
const struct op_type op_random_vertical_flip = {FLIP_OP("random_vertical_flip", vertical)};
