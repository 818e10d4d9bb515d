#include "io/dataset/source/coco_shape.h"

#include "io/decode/decoder.h"

#include <math.h>
#include <string.h>

enum { MAX_SHAPE_BYTES = 64 << 20 };

int coco_read_coordinate(struct json_stream *json, double *value, struct prong_error *err)
{
    if (json_stream_number(json, value, err) < 0)
        return -1;
    return fabs(*value) <= MAX_COORDINATE ? 0 : fail_with(err, "%g is no coordinate", *value);
}

int coco_read_whole(struct json_stream *json, int64_t min, int64_t max, int64_t *value,
                    struct prong_error *err)
{
    double number;
    if (json_stream_number(json, &number, err) < 0)
        return -1;
    if (!(number >= (double)min && number <= (double)max) || number != floor(number))
        return fail_with(err, "%.15g is not a whole number from %lld to %lld", number,
                         (long long)min, (long long)max);
    *value = (int64_t)number;
    return 0;
}

static int add_bytes(struct buffer *out, const uint8_t *bytes, size_t size, struct prong_error *err)
{
    if (out->size + size > MAX_SHAPE_BYTES)
        return fail_with(err, "it takes more than the limit of %d bytes", MAX_SHAPE_BYTES);
    return buffer_append(out, bytes, size, err);
}

static int add_count(struct buffer *out, uint32_t count, struct prong_error *err)
{
    uint8_t bytes[MAX_VARINT_BYTES];
    return add_bytes(out, bytes, (size_t)(varint_put(bytes, count) - bytes), err);
}

/* For a stream that is in the polygon's list, and has been told that an item is next. */
static int read_polygon(struct coco_shape *shape, struct json_stream *json, struct prong_error *err)
{
    int32_t before[2] = {0, 0};
    uint32_t count = 0;
    int has_next = 1;
    for (shape->vertices.size = 0; has_next > 0; has_next = json_stream_next_item(json, err)) {
        double coordinate;
        uint8_t bytes[MAX_VARINT_BYTES];
        if (coco_read_coordinate(json, &coordinate, err) < 0)
            return -1;
        int32_t step = (int32_t)(POLYGON_SCALE * coordinate + 0.5);
        uint8_t *end = varint_put_signed(bytes, step - before[count % 2]);
        before[count++ % 2] = step;
        if (add_bytes(&shape->vertices, bytes, (size_t)(end - bytes), err) < 0)
            return -1;
    }
    if (has_next < 0)
        return -1;
    if (count % 2)
        return fail_with(err, "a polygon has %u numbers, which are not pairs of x and y", count);
    shape->kind = SHAPE_POLYGONS;
    if (add_count(&shape->bytes, count / 2, err) < 0)
        return -1;
    return add_bytes(&shape->bytes, shape->vertices.data, shape->vertices.size, err);
}

static int read_polygons(struct coco_shape *shape, struct json_stream *json,
                         struct prong_error *err)
{
    int result = json_stream_enter(json, TOKEN_ARRAY, err);
    while (result >= 0 && (result = json_stream_next_item(json, err)) > 0) {
        if (json_stream_peek(json, err) == TOKEN_NUMBER)
            return fail_with(err, "it is a list of numbers; put each polygon in a list of its own");
        result = json_stream_enter(json, TOKEN_ARRAY, err);
        if (result == 0 && (result = json_stream_next_item(json, err)) > 0)
            result = read_polygon(shape, json, err);
    }
    return result;
}

static int add_run(struct coco_shape *shape, int64_t length, int64_t *total,
                   struct prong_error *err)
{
    if (length < 0 || length > IMAGE_MAX_PIXELS)
        return fail_with(err, "its counts have a run of %lld pixels", (long long)length);
    *total += length;
    return add_count(&shape->bytes, (uint32_t)length, err);
}

/* A count is a signed number, five bits to a character from the lowest up. From the fourth on, it
 * is a difference from the count two before. */
static int read_compressed(struct coco_shape *shape, const struct buffer *text, int64_t *total,
                           struct prong_error *err)
{
    enum { DIGIT_BITS = 5, SIGN = 16, CONTINUES = 32, MAX_SHIFT = 40 };
    int64_t before[2] = {0, 0};
    for (size_t at = 0, index = 0; at < text->size; index++) {
        int64_t count = 0;
        int shift = 0, digit = CONTINUES;
        for (; digit & CONTINUES; shift += DIGIT_BITS) {
            digit = text->data[at++] - '0';
            if (digit < 0 || digit >= 2 * CONTINUES || shift > MAX_SHIFT)
                return fail_with(err, "its counts are not a run-length code as pycocotools "
                                      "writes one");
            count |= (int64_t)(digit % CONTINUES) << shift;
        }
        count -= digit & SIGN ? (int64_t)1 << shift : 0;
        before[index % 2] = count + (index > 2 ? before[index % 2] : 0);
        if (add_run(shape, before[index % 2], total, err) < 0)
            return -1;
    }
    return 0;
}

static int read_counts(struct coco_shape *shape, struct json_stream *json, int64_t *total,
                       struct prong_error *err)
{
    int result = json_stream_peek(json, err);
    shape->bytes.size = 0;
    *total = 0;
    if (result == TOKEN_STRING)
        return json_stream_string(json, err) < 0 ? -1
                                                 : read_compressed(shape, &json->text, total, err);
    if (result >= 0)
        result = json_stream_enter(json, TOKEN_ARRAY, err);
    while (result >= 0 && (result = json_stream_next_item(json, err)) > 0) {
        int64_t length;
        result = coco_read_whole(json, 0, IMAGE_MAX_PIXELS, &length, err);
        if (result == 0)
            result = add_run(shape, length, total, err);
    }
    return result;
}

static int read_size(struct extent *size, struct json_stream *json, struct prong_error *err)
{
    int64_t sides[2];
    int count = 0, result = json_stream_enter(json, TOKEN_ARRAY, err);
    while (result >= 0 && (result = json_stream_next_item(json, err)) > 0 && count < 2)
        result = coco_read_whole(json, 1, IMAGE_MAX_SIDE, &sides[count++], err);
    if (result != 0 || count != 2)
        return result < 0 ? -1 : fail_with(err, "its size is not [height, width]");
    *size = (struct extent){.width = (int)sides[1], .height = (int)sides[0]};
    return 0;
}

static int read_runs(struct coco_shape *shape, struct json_stream *json, struct prong_error *err)
{
    int64_t total = -1;
    bool is_empty = true;
    int result = json_stream_enter(json, TOKEN_OBJECT, err);
    while (result >= 0 && (result = json_stream_next_key(json, err)) > 0) {
        const char *key = (const char *)json->text.data;
        is_empty = false;
        result = strcmp(key, "counts") == 0 ? read_counts(shape, json, &total, err)
                 : strcmp(key, "size") == 0 ? read_size(&shape->size, json, err)
                                            : json_stream_skip(json, err);
    }
    if (result < 0)
        return -1;
    if (is_empty)
        return 0;
    if (total < 0 || !shape->size.width)
        return fail_with(err, "a run-length code needs its \"counts\" and its \"size\"");
    if (total != (int64_t)shape->size.width * shape->size.height)
        return fail_with(err, "its counts add up to %lld pixels, but its size is %d x %d",
                         (long long)total, shape->size.width, shape->size.height);
    shape->kind = SHAPE_RUNS;
    return 0;
}

int coco_shape_read(struct coco_shape *shape, struct json_stream *json, struct prong_error *err)
{
    shape->kind = SHAPE_NONE;
    shape->size = (struct extent){0};
    shape->bytes.size = 0;
    int kind = json_stream_peek(json, err);
    if (kind < 0 || kind == TOKEN_NULL)
        return kind < 0 ? -1 : json_stream_skip(json, err);
    if (kind == TOKEN_STRING) {
        if (json_stream_string(json, err) < 0)
            return -1;
        return json->text.size ? fail_with(err, "it is a string; write a list of polygons, or an "
                                                "object with \"counts\" and \"size\"")
                               : 0;
    }
    return kind == TOKEN_OBJECT ? read_runs(shape, json, err) : read_polygons(shape, json, err);
}

void coco_shape_free(struct coco_shape *shape)
{
    buffer_free(&shape->bytes);
    buffer_free(&shape->vertices);
}
