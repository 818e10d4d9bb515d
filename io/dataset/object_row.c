#include "io/dataset/object_row.h"

#include "io/decode/decoder.h"

#include <math.h>
#include <string.h>

enum { MIN_OBJECT_BYTES = 4 + 4 * sizeof(float) };

static size_t keypoint_bytes(size_t count)
{
    return count * KEYPOINT_VALUES * sizeof(float);
}

int object_row_add_head(struct buffer *out, const struct object_row_head *head,
                        struct prong_error *err)
{
    uint8_t bytes[5 * MAX_VARINT_BYTES], *end = varint_put(bytes, (uint32_t)head->size.width);
    end = varint_put(end, (uint32_t)head->size.height);
    end = varint_put(end, head->has_shapes);
    end = varint_put(end, (uint32_t)head->keypoint_count);
    end = varint_put(end, (uint32_t)head->count);
    return buffer_append(out, bytes, (size_t)(end - bytes), err);
}

int object_row_add(struct buffer *out, const struct stored_object *object, struct prong_error *err)
{
    uint8_t bytes[4 * MAX_VARINT_BYTES], *end = varint_put_signed(bytes, object->label);
    end = varint_put(end, (uint32_t)object->shape.kind << 1 | object->is_crowd);
    end = varint_put(end, (uint32_t)object->keypoint_count);
    end = varint_put(end, (uint32_t)object->shape.size);
    if (buffer_append(out, bytes, (size_t)(end - bytes), err) < 0 ||
        buffer_append(out, object->box, sizeof object->box, err) < 0 ||
        buffer_append(out, object->keypoints, keypoint_bytes((size_t)object->keypoint_count), err) <
            0)
        return -1;
    return buffer_append(out, object->shape.bytes, object->shape.size, err);
}

int object_row_open(struct object_row *row, const void *bytes, size_t size, struct prong_error *err)
{
    struct varint_reader *rest = &row->rest;
    *rest = (struct varint_reader){.at = bytes, .end = (const uint8_t *)bytes + size};
    uint64_t width = varint_get(rest), height = varint_get(rest), has_shapes = varint_get(rest);
    uint64_t keypoints = varint_get(rest), count = varint_get(rest);
    if (rest->has_failed || !width || !height || width > IMAGE_MAX_SIDE ||
        height > IMAGE_MAX_SIDE || width * height > IMAGE_MAX_PIXELS || has_shapes > 1 ||
        keypoints > MAX_KEYPOINTS || count > MAX_IMAGE_OBJECTS || count > size / MIN_OBJECT_BYTES ||
        count * keypoints > MAX_IMAGE_KEYPOINTS)
        return fail_damaged_objects(err);
    row->head = (struct object_row_head){.size = {(int)width, (int)height},
                                         .has_shapes = has_shapes,
                                         .keypoint_count = (int)keypoints,
                                         .count = (int)count};
    return 0;
}

static bool has_valid_numbers(const struct stored_object *object, struct extent size)
{
    const float *box = object->box;
    bool is_valid = box[0] >= 0 && box[0] < box[2] && box[2] <= (float)size.width && box[1] >= 0 &&
                    box[1] < box[3] && box[3] <= (float)size.height;
    for (int i = 0; i < object->keypoint_count * KEYPOINT_VALUES; i++) {
        float value;
        memcpy(&value, (const uint8_t *)object->keypoints + i * sizeof value, sizeof value);
        is_valid &= fabsf(value) <= MAX_COORDINATE;
    }
    return is_valid;
}

int object_row_next(struct object_row *row, struct stored_object *object, struct prong_error *err)
{
    struct varint_reader *rest = &row->rest;
    int32_t label = varint_get_signed(rest);
    uint32_t flags = varint_get(rest), count = varint_get(rest), shape_size = varint_get(rest);
    const uint8_t *box = varint_take(rest, sizeof object->box);
    const uint8_t *keypoints = varint_take(rest, keypoint_bytes(count));
    const uint8_t *shape = varint_take(rest, shape_size);
    if (rest->has_failed || flags >> 1 > SHAPE_RUNS || count > (uint32_t)row->head.keypoint_count)
        return fail_damaged_objects(err);
    *object = (struct stored_object){
        .label = label,
        .is_crowd = flags & 1,
        .keypoint_count = (int)count,
        .keypoints = keypoints,
        .shape = {.kind = (enum shape_kind)(flags >> 1), .bytes = shape, .size = shape_size}};
    memcpy(object->box, box, sizeof object->box);
    return has_valid_numbers(object, row->head.size) ? 0 : fail_damaged_objects(err);
}
