#include "io/dataset/target_reader.h"

#include <string.h>

static int draw_instance(struct source_targets *source, int object, struct region wanted,
                         struct instance_pixels *instance, struct prong_error *err)
{
    struct target_reader *targets = (struct target_reader *)source;
    struct instance_mask *mask = &targets->instance;
    struct shape shape = ((const struct shape *)targets->shapes.data)[object];
    if (instance_mask_draw(mask, shape, targets->image, wanted, err) < 0)
        return -1;
    *instance = (struct instance_pixels){
        .region = mask->region, .pixels = mask->pixels.data, .stride = mask->stride};
    return 0;
}

static int decode_mask(struct source_targets *source, struct region region, uint16_t *values,
                       struct prong_error *err)
{
    return mask_reader_decode(&((struct target_reader *)source)->mask, region, values, err);
}

static int reserve_objects(struct target_reader *targets, size_t count, struct prong_error *err)
{
    struct source_targets *source = &targets->source;
    size_t values = count * (size_t)source->kinds.keypoint_count * KEYPOINT_VALUES;
    if (buffer_reserve(&targets->boxes, count * 4 * sizeof(float), err) < 0 ||
        buffer_reserve(&targets->labels, count * sizeof(int64_t), err) < 0 ||
        buffer_reserve(&targets->crowd, count, err) < 0 ||
        buffer_reserve(&targets->keypoints, values * sizeof(float), err) < 0 ||
        buffer_reserve(&targets->shapes, count * sizeof(struct shape), err) < 0)
        return -1;
    memset(targets->keypoints.data, 0, values * sizeof(float));
    source->boxes = (const float *)targets->boxes.data;
    source->labels = (const int64_t *)targets->labels.data;
    source->crowd = targets->crowd.data;
    source->keypoints = (const float *)targets->keypoints.data;
    return 0;
}

static void add_object(struct target_reader *targets, const struct stored_object *object)
{
    size_t index = (size_t)targets->source.count++, point_bytes = KEYPOINT_VALUES * sizeof(float);
    int keypoint_count = targets->source.kinds.keypoint_count;
    memcpy(targets->boxes.data + index * sizeof object->box, object->box, sizeof object->box);
    ((int64_t *)targets->labels.data)[index] = object->label;
    targets->crowd.data[index] = object->is_crowd;
    memcpy(targets->keypoints.data + index * (size_t)keypoint_count * point_bytes,
           object->keypoints, (size_t)MIN(object->keypoint_count, keypoint_count) * point_bytes);
    ((struct shape *)targets->shapes.data)[index] = object->shape;
}

int objects_check_size(const struct dataset *dataset, struct extent stated, struct extent image,
                       struct prong_error *err)
{
    if (stated.width == image.width && stated.height == image.height)
        return 0;
    return fail_with(
        err,
        "it is %d x %d pixels, but the annotation file says %d x %d; correct its entry there%s",
        image.width, image.height, stated.width, stated.height,
        orientation_advice(dataset, stated, image));
}

static int read_objects(struct target_reader *targets, const struct dataset *dataset, int64_t id,
                        struct prong_error *err)
{
    struct object_row row;
    size_t size;
    const void *bytes =
        field_row(field_table_find(&dataset->catalog.fields, OBJECTS_FIELD), id, &size);
    if (object_row_open(&row, bytes, size, err) < 0)
        return -1;
    if (objects_check_size(dataset, row.head.size, targets->image, err) < 0 ||
        reserve_objects(targets, (size_t)row.head.count, err) < 0)
        return -1;
    for (int i = 0; i < row.head.count; i++) {
        struct stored_object object;
        if (object_row_next(&row, &object, err) < 0)
            return -1;
        if (!object.is_crowd || dataset->settings.crowds == CHOICE_KEEP)
            add_object(targets, &object);
    }
    return 0;
}

struct source_targets *target_reader_open(struct target_reader *targets,
                                          struct dataset_reader *reader, struct target_kinds kinds,
                                          int64_t id, struct extent image, struct prong_error *err)
{
    targets->source = (struct source_targets){
        .kinds = kinds, .draw_instance = draw_instance, .decode_mask = decode_mask};
    targets->image = image;
    if (kinds.boxes && read_objects(targets, reader->dataset, id, err) < 0)
        return NULL;
    if (kinds.mask && (mask_reader_open(&targets->mask, reader, id, err) < 0 ||
                       mask_reader_check_size(&targets->mask, reader, id, image, err) < 0))
        return NULL;
    return &targets->source;
}

void target_reader_free(struct target_reader *targets)
{
    buffer_free(&targets->boxes);
    buffer_free(&targets->labels);
    buffer_free(&targets->crowd);
    buffer_free(&targets->keypoints);
    buffer_free(&targets->shapes);
    instance_mask_free(&targets->instance);
    mask_reader_free(&targets->mask);
}
