#include "src/recipe/array/op.h"

#include "src/base/text.h"
#include "src/config/tuple.h"
#include "src/recipe/npy.h"

#include <float.h>
#include <stdlib.h>
#include <string.h>

struct array_step *draw_add_step(struct array_draw *draw, enum array_step_kind kind)
{
    struct array_shape shape = draw_shape(draw);
    struct array_step *step = &draw->steps->step[draw->steps->count++];
    memset(step, 0, sizeof *step);
    step->kind = kind;
    step->shape = shape;
    return step;
}

static int read_file(const struct node *node, struct attachments *files,
                     struct channel_values *values, struct prong_error *err)
{
    struct attachment file;
    struct npy_array array;
    if (attachments_get(files, node->text, &file, err) < 0) {
        if (op_is_named(node->parent->parent, "normalize"))
            text_append(err->text, sizeof err->text,
                        "; 'prong stats JOB -o FOLDER' writes such files");
        return -1;
    }
    if (npy_parse(file.bytes, file.size, &array, err) < 0)
        return fail_in(err, "%s", node->text);
    values->value = array.values;
    int long_axes = 0;
    for (int i = 0; i < array.dimensions; i++)
        long_axes += array.shape[i] != 1;
    char shape[256];
    if (long_axes > 1 || array.count < 1 || array.count > MAX_ARRAY_CHANNELS)
        return fail_with(err,
                         "%s has the shape %s; give one value for each channel, shaped like [C] or "
                         "[1, C, 1, 1]",
                         node->text, npy_shape_text(&array, shape, sizeof shape));
    values->count = (int)array.count;
    return 0;
}

static bool names_file(const struct node *node)
{
    const char *dot = node->kind == NODE_SCALAR ? strrchr(node->text, '.') : NULL;
    return dot && strcasecmp(dot, ".npy") == 0;
}

int read_channel_values(const struct node *node, struct attachments *files,
                        struct channel_values *values, struct prong_error *err)
{
    static const struct field field = {.type = FIELD_NUMBER, .min = -FLT_MAX, .max = FLT_MAX};
    if (!node)
        return 0;
    if (files && names_file(node)) {
        if (read_file(node, files, values, err) == 0)
            return 0;
        node_add_location(node, err);
        return -1;
    }
    if (check_tuple_value(node, err) < 0)
        return -1;
    bool is_list = node->kind == NODE_LIST;
    int count = is_list ? node_count(node) : 1;
    if (count < 1 || count > MAX_ARRAY_CHANNELS)
        return fail_at(node, err, "must be a list of 1 to %d numbers", MAX_ARRAY_CHANNELS);
    values->value = calloc((size_t)count, sizeof *values->value);
    if (!values->value)
        return fail_memory(err);
    values->count = count;
    const struct node *item = is_list ? node->first : node;
    for (int i = 0; i < count; i++, item = item->next) {
        double value;
        if (field_read(&field, item, &value, err) < 0)
            return is_list || !files || !item->text
                       ? -1
                       : fail_at(node, err,
                                 "must be a finite number, a list of them or a .npy file, not '%s'",
                                 item->text);
        values->value[i] = (float)value;
    }
    return 0;
}

int check_channel_values(const char *name, struct channel_values values, struct array_shape shape,
                         struct prong_error *err)
{
    if (values.count <= 1 || values.count == shape.size[AXIS_CHANNEL])
        return 0;
    return fail_with(
        err,
        "%s has %d values, and the sample has %d channels here; give one value, or one "
        "for each channel, or move any select_channels after this op",
        name, values.count, shape.size[AXIS_CHANNEL]);
}

int apply_size(const struct numbers *size, struct array_shape *shape, struct prong_error *err)
{
    if (size->count == SPATIAL_AXES && !shape->has_depth)
        return fail_with(err, "size has three sides, and the sample has no depth; give [height, "
                              "width], or name a depth in dataset.axes");
    int first = size->count == 1 ? first_spatial_axis(*shape) : ARRAY_AXES - size->count;
    for (int axis = first; axis < ARRAY_AXES; axis++)
        shape->size[axis] = (int)numbers_at(size, axis - first);
    return 0;
}
