#include "src/recipe/op.h"

#include "src/base/text.h"
#include "src/config/tuple.h"
#include "src/recipe/conversion.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_OP_FIELDS = 32 };

static const struct op_type *const op_types[] = {
#define OP_ROW(name) &op_##name,
#include "src/recipe/op_table.h"
#undef OP_ROW
};

const char *op_item_name(const struct node *item)
{
    if (item->kind == NODE_SCALAR)
        return item->text;
    return item->kind == NODE_MAP && node_count(item) == 1 ? item->first->key : NULL;
}

/* "RandomResizedCrop" is "random_resized_crop". */
bool op_is_named(const struct node *item, const char *name)
{
    for (const char *given = op_item_name(item); given; given++, name++) {
        given += strspn(given, "_");
        name += strspn(name, "_");
        if (tolower((unsigned char)*given) != *name)
            return false;
        if (!*given)
            return true;
    }
    return false;
}

static int find_type(struct op *op, const struct node *item, struct prong_error *err)
{
    const char *names[COUNT_OF(op_types) + 1] = {NULL}, *name = op_item_name(item);
    if (!name)
        return fail_at(item, err,
                       "write each op as '- name: {argument: value}', or indent its "
                       "arguments under its name");
    for (size_t i = 0; i < COUNT_OF(op_types); i++) {
        names[i] = op_types[i]->name;
        if (op_is_named(item, names[i])) {
            op->type = op_types[i];
            return 0;
        }
    }
    static const char *const mixers[][2] = {
        {"mix_up", "MixUp"}, {"cut_mix", "CutMix"}, {"mix_up_or_cut_mix", "MixUpOrCutMix"}};
    for (size_t i = 0; i < COUNT_OF(mixers); i++)
        if (op_is_named(item, mixers[i][0]))
            return fail_at(
                item, err,
                "%s mixes the samples of a batch, and an op sees only one; remove it, and "
                "apply prong.torch.%s to each batch in the trainer",
                name, mixers[i][1]);
    if (op_is_named(item, "views"))
        return fail_at(item, err, "views may stand only once, directly in the recipe; move it");
    static const char *const unsupported[] = {"jpeg", "lambda", "linear_transformation",
                                              "uniform_temporal_subsample"};
    for (size_t i = 0; i < COUNT_OF(unsupported); i++)
        if (op_is_named(item, unsupported[i]))
            return fail_at(
                item, err,
                "Prong lacks torchvision's %s; remove it, or apply it to the batch in the trainer",
                name);
    char help[1024];
    return fail_at(item, err, "unknown op '%s'; %s", name,
                   text_suggest(help, sizeof help, name, names));
}

/* Fails if the op cannot stand here. After normalize there are no pixels any more, only the values
 * that the store makes. */
static int check_position(const struct op_type *type, struct chain *chain, struct prong_error *err)
{
    if (type->keeps_image)
        return 0;
    if (type->classes == CLASS_STORE && chain->is_nested)
        return fail_with(err, "%s must apply to every sample; move it out of this list",
                         type->name);
    if (chain->convolution_count && type != &op_convolve)
        return fail_with(err, "%s cannot follow convolve; move it before", type->name);
    if (!chain->normalizes)
        return conversion_check_op(type, chain, err);
    if (type->classes & CLASS_STORE || type->nests)
        return 0;
    if (chain->stores_uint8 || !type->ignores_values || chain->erasure_count)
        return fail_with(err, "%s cannot follow %snormalize; move it before", type->name,
                         chain->stores_uint8 ? "a deferred " : "");
    return 0;
}

int op_read_arguments(const struct field *fields, const struct node *item, void *target,
                      struct prong_error *err)
{
    struct node none = {
        .key = item->text, .parent = item->parent, .origin = item->origin, .line = item->line};
    return fields_read(fields, item->kind == NODE_SCALAR ? &none : item->first, target, err);
}

/* Reads `fill: {image: ..., mask: ...}`. `image` is what the op's own field takes. */
static int read_fills(struct op *op, const struct field *own, const struct node *map,
                      struct prong_error *err)
{
    struct fills {
        struct numbers image;
        int64_t mask;
    } fills = {.mask = -1};
    memcpy(&fills.image, (const char *)op->type->defaults + own->offset, sizeof fills.image);
    struct field fields[] = {*own,
                             {.name = "mask",
                              .type = FIELD_INTEGER,
                              .offset = offsetof(struct fills, mask),
                              .max = MAX_MASK_VALUE},
                             {0}};
    fields[0].name = "image";
    fields[0].offset = offsetof(struct fills, image);
    if (fields_read(fields, map, &fills, err) < 0)
        return -1;
    memcpy((char *)op->arguments + own->offset, &fills.image, sizeof fills.image);
    op->has_mask_fill = fills.mask >= 0;
    op->mask_fill = (uint16_t)MAX(fills.mask, 0);
    return 0;
}

static int read_arguments(struct op *op, const struct node *item, struct prong_error *err)
{
    const struct node *fill = op->node->kind == NODE_MAP ? node_find(op->node, "fill") : NULL;
    if (!fill || fill->kind != NODE_MAP)
        return op_read_arguments(op->type->fields, item, op->arguments, err);
    struct field fields[MAX_OP_FIELDS + 1] = {{0}};
    const struct field *own = NULL;
    for (int i = 0; i < MAX_OP_FIELDS && op->type->fields[i].name; i++) {
        fields[i] = op->type->fields[i];
        if (strcmp(fields[i].name, "fill") == 0 && fields[i].counts) {
            own = &op->type->fields[i];
            fields[i].type = FIELD_NODE; /* which accepts the map; `read_fills` overwrites it */
        }
    }
    if (op_read_arguments(fields, item, op->arguments, err) < 0)
        return -1;
    return own ? read_fills(op, own, fill, err) : 0;
}

static bool has_random_filter(const struct op *op)
{
    for (const struct field *field = op->type->fields; field->name; field++)
        if (field->choices == filter_names)
            return *(const enum filter *)((const char *)op->arguments + field->offset) ==
                   FILTER_RANDOM;
    return false;
}

int op_list_add(struct op_list *list, const struct node *item, struct chain *chain,
                struct prong_error *err)
{
    if (is_conversion(item))
        return conversion_add(item, chain, err);
    if (list->count == MAX_OPS)
        return fail_at(item, err, "a recipe may hold %d ops", MAX_OPS);
    struct op *op = &list->op[list->count];
    if (find_type(op, item, err) < 0)
        return -1;
    op->node = item->kind == NODE_SCALAR ? item : item->first;
    op->arguments = calloc(1, MAX(op->type->arguments_size, op->type->state_size));
    if (!op->arguments)
        return fail_memory(err);
    memcpy(op->arguments, op->type->defaults, op->type->arguments_size);
    list->count++;

    if (check_position(op->type, chain, err) < 0) {
        node_add_location(op->node, err);
        return -1;
    }
    if (read_arguments(op, item, err) < 0 ||
        (op->type->read && op->type->read(op->arguments, err) < 0))
        return -1;
    if (op->has_mask_fill) {
        chain->has_mask_fill = true;
        chain->mask_fill = op->mask_fill;
    }
    chain->is_random |= has_random_filter(op);
    chain->classes |= op->type->classes;
    chain->max_steps += !op->type->nests;
    if (op->type->prepare && op->type->prepare(op->arguments, chain, err) < 0) {
        /* A nested op has already named its own line. */
        if (!op->type->nests)
            node_add_location(op->node, err);
        return -1;
    }
    op->size = chain->size;
    op->deferred = chain->normalizes && chain->stores_uint8 && !op->type->keeps_image;
    if (chain->max_steps > MAX_STEPS)
        return fail_at(op->node, err, "the ops up to here may take over %d steps; remove some",
                       MAX_STEPS);
    return 0;
}

void op_list_free(struct op_list *list) /* NOLINT(misc-no-recursion): as deep as the job file */
{
    for (struct op *op = list->op; op < list->op + list->count; op++) {
        if (op->type->nests)
            op_list_free(&((struct nest *)op->arguments)->ops);
        if (op->type->release)
            op->type->release(op->arguments);
        free(op->arguments);
    }
    list->count = 0;
}

int op_draw(const struct op *op, struct random *random, struct steps *steps,
            struct prong_error *err)
{
    int first = steps->count;
    if (!op->type->draw) {
        const void *step = (const char *)op->arguments + op->type->prepared_step;
        steps_add(steps, *(const struct step *)step);
    } else if (op->type->draw(op->arguments, random, steps, err) < 0) {
        if (!op->type->nests)
            node_add_location(op->node, err);
        return -1;
    }
    for (int s = first; s < steps->count; s++) {
        if (steps->step[s].filter == FILTER_RANDOM) {
            steps->step[s].filter = draw_random_filter(random);
            steps->step[s].call.word[0] = filter_names[steps->step[s].filter];
        }
        if (!op->type->nests)
            steps->step[s].deferred = op->deferred;
        if (op->has_mask_fill)
            steps->step[s].mask_fill = op->mask_fill;
    }
    return 0;
}

void op_bound(const struct op *op, struct size_range *range)
{
    if (op->size.width)
        *range = size_range_exact(op->size);
    else if (op->type->bound)
        op->type->bound(op->arguments, range);
}

int read_number_list(const struct field *field, const struct node *node, struct number_list *list,
                     struct prong_error *err)
{
    bool is_list = node->kind == NODE_LIST;
    list->count = is_list ? node_count(node) : 1;
    if (check_tuple_value(node, err) < 0)
        return -1;
    if (list->count == 0 || list->count > MAX_LIST_NUMBERS)
        return fail_at(node, err, "must be a list of 1 to %d numbers", MAX_LIST_NUMBERS);
    const struct node *item = is_list ? node->first : node;
    for (int i = 0; i < list->count; i++, item = item->next) {
        union {
            int64_t integer;
            double number;
        } value;
        if (field_read(field, item, &value, err) < 0)
            return -1;
        list->value[i] = field->type == FIELD_INTEGER ? (double)value.integer : value.number;
    }
    return 0;
}

int check_range(const char *name, const struct numbers *range, struct prong_error *err)
{
    for (int i = 0; i + 1 < range->count; i += 2)
        if (range->value[i] > range->value[i + 1])
            return fail_with(err, "%s must be [least, most]: swap its values", name);
    return 0;
}

int check_channels(const struct chain *chain, const char *name, const struct numbers *values,
                   struct prong_error *err)
{
    if (chain->channels == 1 && values->count > 1)
        return fail_with(err,
                         "%s has %d values, and after grayscale there is one channel; give one",
                         name, values->count);
    return 0;
}

int check_fill(const struct chain *chain, const struct numbers *fill, struct prong_error *err)
{
    bool is_black = true;
    for (int c = 0; c < fill->count; c++)
        is_black &= fill->value[c] == 0;
    if (conversion_check_value(chain, "fill", is_black, err) < 0)
        return -1;
    return check_channels(chain, "fill", fill, err);
}

int prepare_chance(void *arguments, struct chain *chain, struct prong_error *err)
{
    (void)err;
    double p = *(const double *)arguments;
    chain->is_random |= p > 0 && p < 1;
    return 0;
}
