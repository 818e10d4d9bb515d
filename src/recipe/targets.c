#include "src/recipe/targets.h"

#include "src/recipe/instance_masks.h"
#include "src/recipe/move_objects.h"

#include <string.h>

void target_maker_free(struct target_maker *maker)
{
    struct buffer *buffers[] = {&maker->objects, &maker->rectangles, &maker->bits, &maker->map,
                                &maker->inverse, &maker->values,     &maker->rows};
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        buffer_free(buffers[i]);
}

int targets_make_objects(struct target_maker *maker, const struct steps *steps, struct buffer *blob,
                         struct prong_error *err)
{
    struct source_targets *source = steps->input.targets;
    struct moves moves;
    struct moved_objects moved;
    if (moves_of_steps(&moves, steps, err) < 0 ||
        move_objects(&moved, &moves, source, &maker->objects, err) < 0)
        return -1;
    struct objects objects = {.count = (size_t)moved.count,
                              .labels = moved.labels,
                              .boxes = moved.boxes,
                              .keypoints = moved.keypoints,
                              .crowd = moved.crowd};
    if (source->kinds.instance_masks && moved.count) {
        struct mask_map map;
        if (mask_map_make(&map, &moves, &maker->map, err) < 0 ||
            instance_masks_make(maker, &map, source, moved.index, moved.count, err) < 0)
            return -1;
        objects.rectangles = (const struct region *)maker->rectangles.data;
        objects.bits = maker->bits.data;
        objects.bit_bytes = maker->bits.size;
    }
    return objects_append(blob, &objects, source->kinds, err);
}

/* The decoded part of a semantic mask. */
struct mask_source {
    const struct moves *moves;
    const uint16_t *values;
    struct region region;
};

static uint16_t value_at(const struct mask_source *source, int32_t x, int32_t y)
{
    if (x < 0 || y < 0)
        return mask_map_fill(source->moves, MIN(x, y));
    return source->values[(ptrdiff_t)(y - source->region.top) * source->region.width + x -
                          source->region.left];
}

static void write_each_pixel(const struct mask_source *source, const struct mask_map *map,
                             uint16_t *row, uint8_t *out)
{
    size_t width = (size_t)map->size.width;
    for (size_t start = 0; start < width * (size_t)map->size.height; start += width) {
        for (size_t i = 0; i < width; i++)
            row[i] = value_at(source, map->index[0][start + i], map->index[1][start + i]);
        memcpy(out + start * sizeof *row, row, width * sizeof *row);
    }
}

static void write_rows(const struct mask_source *source, const struct mask_map *map,
                       uint16_t *restrict row, uint8_t *out)
{
    const int32_t *x = map->index[0], *y = map->index[1];
    /* Between two rows of the source, only the columns [first, end) change, unless a reflection
     * has repeated an earlier padding. */
    int width = map->size.width, first = 0, end = width, left = source->region.left;
    while (first < end && x[first] < 0)
        first++;
    while (first < end && x[end - 1] < 0)
        end--;
    bool has_no_gaps = first < end;
    for (int i = first; i < end; i++)
        has_no_gaps &= x[i] >= 0;
    size_t bytes = (size_t)width * sizeof *row;
    for (int r = 0; r < map->size.height; r++, out += bytes) {
        bool is_new = r == 0 || y[r] != y[r - 1];
        if (is_new && has_no_gaps && r > 0 && y[r] >= 0 && y[r - 1] >= 0) {
            const uint16_t *values =
                source->values + (ptrdiff_t)(y[r] - source->region.top) * source->region.width;
#pragma GCC unroll 8
            for (int i = first; i < end; i++)
                row[i] = values[x[i] - left];
        } else if (is_new) {
            for (int i = 0; i < width; i++)
                row[i] = value_at(source, x[i], y[r]);
        }
        memcpy(out, row, bytes);
    }
}

int targets_make_mask(struct target_maker *maker, const struct steps *steps, void *out,
                      struct prong_error *err)
{
    struct moves moves;
    struct mask_map map;
    if (moves_of_steps(&moves, steps, err) < 0 || mask_map_make(&map, &moves, &maker->map, err) < 0)
        return -1;
    size_t pixels = (size_t)map.source.width * (size_t)map.source.height;
    if (buffer_reserve(&maker->values, pixels * sizeof(uint16_t), err) < 0 ||
        buffer_reserve(&maker->rows, (size_t)map.size.width * sizeof(uint16_t), err) < 0)
        return -1;
    struct source_targets *targets = steps->input.targets;
    uint16_t *values = (uint16_t *)maker->values.data, *row = (uint16_t *)maker->rows.data;
    if (pixels && targets->decode_mask(targets, map.source, values, err) < 0)
        return -1;
    struct mask_source source = {&moves, values, map.source};
    if (map.has_each_pixel)
        write_each_pixel(&source, &map, row, out);
    else
        write_rows(&source, &map, row, out);
    return 0;
}
