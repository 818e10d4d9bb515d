/* A sample's targets, as `prong explain` shows them. */
#include "src/recipe/targets.h"

/* Writes a mask, row after row, as a list of [value, count]. */
struct run_writer {
    FILE *stream;
    int value;
    int64_t count;
    bool has_written;
};

static void end_run(struct run_writer *runs)
{
    fprintf(runs->stream, "%s[%d, %lld]", runs->has_written ? ", " : "[", runs->value,
            (long long)runs->count);
    runs->has_written = true;
    runs->count = 0;
}

static void add_pixels(struct run_writer *runs, int value, int64_t count)
{
    if (count == 0)
        return;
    if (runs->count && value != runs->value)
        end_run(runs);
    runs->value = value;
    runs->count += count;
}

static void end_mask(struct run_writer *runs)
{
    end_run(runs);
    putc(']', runs->stream);
}

static void write_instance(FILE *stream, struct extent size, struct region rectangle,
                           const uint8_t *bits)
{
    struct run_writer runs = {.stream = stream};
    add_pixels(&runs, 0, (int64_t)rectangle.top * size.width);
    for (int y = 0; y < rectangle.height; y++, bits += DIVIDE_UP(rectangle.width, 8)) {
        add_pixels(&runs, 0, rectangle.left);
        for (int x = 0; x < rectangle.width; x++)
            add_pixels(&runs, bits[x / 8] >> (7 - x % 8) & 1, 1);
        add_pixels(&runs, 0, size.width - rectangle.left - rectangle.width);
    }
    add_pixels(&runs, 0, (int64_t)(size.height - rectangle.top - rectangle.height) * size.width);
    end_mask(&runs);
}

/* A list of `rows` lists. Nine digits read back as the same float32. */
static void write_rows(FILE *stream, const float *values, size_t rows, size_t columns)
{
    putc('[', stream);
    for (size_t row = 0; row < rows; row++) {
        fputs(row ? ", [" : "[", stream);
        for (size_t column = 0; column < columns; column++)
            fprintf(stream, "%s%.9g", column ? ", " : "", (double)*values++);
        putc(']', stream);
    }
    putc(']', stream);
}

static void write_objects(FILE *stream, const struct objects *objects, struct extent size)
{
    size_t count = objects->count, points = objects->keypoint_count;
    fputs(", \"boxes\": ", stream);
    write_rows(stream, objects->boxes, count, 4);
    fputs(", \"box_labels\": [", stream);
    for (size_t i = 0; i < count; i++)
        fprintf(stream, "%s%lld", i ? ", " : "", (long long)objects->labels[i]);
    fputs("], \"crowds\": [", stream);
    for (size_t i = 0; i < count; i++)
        fprintf(stream, "%s%s", i ? ", " : "", objects->crowd[i] ? "true" : "false");
    if (objects->keypoints)
        fputs("], \"keypoints\": [", stream);
    for (size_t i = 0; objects->keypoints && i < count; i++) {
        fputs(i ? ", " : "", stream);
        write_rows(stream, objects->keypoints + i * points * 3, points, 3);
    }
    if (objects->rectangles)
        fputs("], \"instance_masks\": [", stream);
    const uint8_t *bits = objects->bits;
    for (size_t i = 0; objects->rectangles && i < count; i++) {
        fputs(i ? ", " : "", stream);
        write_instance(stream, size, objects->rectangles[i], bits);
        bits += rectangle_bytes(objects->rectangles[i]);
    }
    putc(']', stream);
}

static int explain_objects(FILE *stream, struct target_maker *maker, const struct steps *steps,
                           struct buffer *blob, struct prong_error *err)
{
    struct objects objects;
    struct target_kinds kinds = steps->input.targets->kinds;
    if (targets_make_objects(maker, steps, blob, err) < 0 ||
        objects_view(&objects, blob->data, blob->size, kinds, steps->size, err) < 0)
        return -1;
    write_objects(stream, &objects, steps->size);
    return 0;
}

static int explain_mask(FILE *stream, struct target_maker *maker, const struct steps *steps,
                        struct buffer *mask, struct prong_error *err)
{
    size_t pixels = (size_t)steps->size.width * (size_t)steps->size.height;
    if (buffer_reserve(mask, pixels * sizeof(uint16_t), err) < 0 ||
        targets_make_mask(maker, steps, mask->data, err) < 0)
        return -1;
    fputs(", \"masks\": ", stream);
    struct run_writer runs = {.stream = stream};
    for (size_t i = 0; i < pixels; i++)
        add_pixels(&runs, ((const uint16_t *)mask->data)[i], 1);
    end_mask(&runs);
    return 0;
}

int targets_write_json(FILE *stream, const struct steps *steps, struct prong_error *err)
{
    struct target_kinds kinds = steps->input.targets->kinds;
    struct target_maker maker = {0};
    struct buffer memory = {0};
    int result = kinds.boxes ? explain_objects(stream, &maker, steps, &memory, err) : 0;
    if (result == 0 && kinds.mask)
        result = explain_mask(stream, &maker, steps, &memory, err);
    buffer_free(&memory);
    target_maker_free(&maker);
    return result;
}
