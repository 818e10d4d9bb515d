#include "src/recipe/instance_masks.h"

#include <string.h>

enum { TILE = 32 };

/* [first, end) on each axis. */
struct bounds {
    int first[2], end[2];
};

static const struct bounds no_bounds = {{INT32_MAX, INT32_MAX}, {0, 0}};

static bool is_empty(struct bounds bounds)
{
    return bounds.first[0] >= bounds.end[0] || bounds.first[1] >= bounds.end[1];
}

static struct bounds bounds_of(struct region region)
{
    return (struct bounds){{region.left, region.top},
                           {region.left + region.width, region.top + region.height}};
}

static struct bounds intersection(struct bounds a, struct bounds b)
{
    return (struct bounds){{MAX(a.first[0], b.first[0]), MAX(a.first[1], b.first[1])},
                           {MIN(a.end[0], b.end[0]), MIN(a.end[1], b.end[1])}};
}

static struct bounds hull(struct bounds a, struct bounds b)
{
    return (struct bounds){{MIN(a.first[0], b.first[0]), MIN(a.first[1], b.first[1])},
                           {MAX(a.end[0], b.end[0]), MAX(a.end[1], b.end[1])}};
}

/* Packed rows for a part of the result that holds all of one instance. */
struct canvas {
    uint8_t *bits;
    size_t stride;
    int left, top;     /* `left` is a multiple of 8 */
    struct bounds set; /* of the bits that are 1, in the result */
};

static int canvas_open(struct canvas *canvas, struct bounds part, struct buffer *memory,
                       struct prong_error *err)
{
    *canvas =
        (struct canvas){.left = part.first[0] / 8 * 8, .top = part.first[1], .set = no_bounds};
    if (is_empty(part))
        return 0;
    canvas->stride = (size_t)DIVIDE_UP(part.end[0] - canvas->left, 8);
    size_t bytes = canvas->stride * (size_t)(part.end[1] - part.first[1]);
    if (buffer_reserve(memory, bytes, err) < 0)
        return -1;
    canvas->bits = memset(memory->data, 0, bytes);
    return 0;
}

static uint8_t *canvas_row(const struct canvas *canvas, int y)
{
    return canvas->bits + (size_t)(y - canvas->top) * canvas->stride;
}

/* Sets the bits of `run`'s first row. */
static void canvas_set(struct canvas *canvas, struct bounds run)
{
    uint8_t *row = canvas_row(canvas, run.first[1]);
    int first = run.first[0] - canvas->left, last = run.end[0] - 1 - canvas->left;
    uint8_t head = 0xFF >> first % 8, tail = (uint8_t)(0xFF << (7 - last % 8));
    if (first / 8 == last / 8) {
        row[first / 8] |= head & tail;
    } else {
        row[first / 8] |= head;
        memset(row + first / 8 + 1, 0xFF, (size_t)(last / 8 - first / 8 - 1));
        row[last / 8] |= tail;
    }
    canvas->set = hull(canvas->set, run);
}

/* Keeps only the bytes around the bits that are set, so that the result does not depend on the
 * region in which the dataset drew the instance. */
static int canvas_append(const struct canvas *canvas, struct target_maker *maker,
                         struct prong_error *err)
{
    struct region rectangle = {0};
    const struct bounds *set = &canvas->set;
    if (!is_empty(*set)) {
        int left = set->first[0] / 8 * 8;
        rectangle =
            (struct region){left, set->first[1], set->end[0] - left, set->end[1] - set->first[1]};
    }
    size_t start = maker->bits.size, stride = (size_t)DIVIDE_UP(rectangle.width, 8);
    if (buffer_append(&maker->rectangles, &rectangle, sizeof rectangle, err) < 0 ||
        buffer_append(&maker->bits, NULL, rectangle_bytes(rectangle), err) < 0)
        return -1;
    for (int y = 0; y < rectangle.height; y++)
        memcpy(maker->bits.data + start + (size_t)y * stride,
               canvas_row(canvas, rectangle.top + y) + (rectangle.left - canvas->left) / 8, stride);
    return 0;
}

/* Without warps, each axis's indices rise or fall throughout, so a run of the source is a run of
 * the result. `edge[axis][i]` is where the result passes from the source's pixel i - 1 to i, which
 * count from the region that is shown. */
struct edges {
    int32_t *edge[2];
    int origin[2];
};

static void find_axis_edges(const int32_t *index, int count, int origin, int length, int32_t *edge)
{
    int first = 0, end = count;
    while (index[first] < 0)
        first++;
    while (index[end - 1] < 0)
        end--;
    bool falls = index[first] > index[end - 1];
    for (int i = 0, passed = 0; i <= length; i++) {
        while (passed < end - first &&
               index[falls ? end - 1 - passed : first + passed] < origin + i)
            passed++;
        edge[i] = falls ? end - passed : first + passed;
    }
}

static int find_edges(struct edges *edges, const struct mask_map *map, struct buffer *memory,
                      struct prong_error *err)
{
    struct region shown = map->source;
    size_t count = (size_t)shown.width + (size_t)shown.height + 2;
    if (buffer_reserve(memory, count * sizeof(int32_t), err) < 0)
        return -1;
    int32_t *x = (int32_t *)memory->data, *y = x + shown.width + 1;
    *edges = (struct edges){{x, y}, {shown.left, shown.top}};
    find_axis_edges(map->index[0], map->size.width, shown.left, shown.width, x);
    find_axis_edges(map->index[1], map->size.height, shown.top, shown.height, y);
    return 0;
}

/* The part of the result that shows a part of the source. */
static struct bounds bounds_in_result(const struct edges *edges, struct bounds part)
{
    for (int axis = 0; axis < 2; axis++) {
        int a = edges->edge[axis][part.first[axis] - edges->origin[axis]];
        int b = edges->edge[axis][part.end[axis] - edges->origin[axis]];
        part.first[axis] = MIN(a, b);
        part.end[axis] = MAX(a, b);
    }
    return part;
}

static const uint8_t *pixel_at(const struct instance_pixels *instance, int x, int y)
{
    return instance->pixels + (y - instance->region.top) * instance->stride +
           (x - instance->region.left);
}

static void draw_runs(struct canvas *canvas, const struct edges *edges,
                      const struct instance_pixels *instance, struct bounds part)
{
    int left = part.first[0];
    for (int y = part.first[1]; y < part.end[1]; y++) {
        struct bounds rows =
            bounds_in_result(edges, (struct bounds){{left, y}, {part.end[0], y + 1}});
        if (is_empty(rows))
            continue;
        const uint8_t *row = pixel_at(instance, left, y), *end = row + (part.end[0] - left);
        for (const uint8_t *at = row, *start; (start = memchr(at, 1, (size_t)(end - at)));) {
            at = memchr(start, 0, (size_t)(end - start));
            at = at ? at : end;
            struct bounds run =
                bounds_in_result(edges, (struct bounds){{left + (int)(start - row), y},
                                                        {left + (int)(at - row), y + 1}});
            if (!is_empty(run))
                canvas_set(canvas, run);
        }
        for (int copy = rows.first[1] + 1; copy < rows.end[1]; copy++)
            memcpy(canvas_row(canvas, copy), canvas_row(canvas, rows.first[1]), canvas->stride);
    }
}

/* With warps, the bounds in the source of each tile of the result spare an instance the tiles that
 * cannot show it. */
struct tiles {
    struct bounds *shown;
    int across, down;
};

static int find_tiles(struct tiles *tiles, const struct mask_map *map, struct buffer *memory,
                      struct prong_error *err)
{
    tiles->across = DIVIDE_UP(map->size.width, TILE);
    tiles->down = DIVIDE_UP(map->size.height, TILE);
    size_t count = (size_t)tiles->across * (size_t)tiles->down;
    if (buffer_reserve(memory, count * sizeof(struct bounds), err) < 0)
        return -1;
    tiles->shown = (struct bounds *)memory->data;
    for (size_t i = 0; i < count; i++)
        tiles->shown[i] = no_bounds;
    const int32_t *x = map->index[0], *y = map->index[1];
    for (int row = 0; row < map->size.height; row++)
        for (int column = 0; column < map->size.width; column++, x++, y++) {
            struct bounds *shown = &tiles->shown[row / TILE * tiles->across + column / TILE];
            if (*x >= 0 && *y >= 0)
                *shown = hull(*shown, (struct bounds){{*x, *y}, {*x + 1, *y + 1}});
        }
    return 0;
}

static struct bounds tiles_showing(const struct tiles *tiles, struct extent size,
                                   struct bounds part)
{
    struct bounds found = no_bounds;
    for (int i = 0; i < tiles->across * tiles->down; i++) {
        struct region tile = {i % tiles->across * TILE, i / tiles->across * TILE, TILE, TILE};
        if (!is_empty(intersection(tiles->shown[i], part)))
            found = hull(found, bounds_of(tile));
    }
    return intersection(found, (struct bounds){.end = {size.width, size.height}});
}

static void draw_pixels(struct canvas *canvas, const struct mask_map *map, struct bounds result,
                        const struct instance_pixels *instance, struct bounds part)
{
    for (int row = result.first[1]; row < result.end[1]; row++) {
        ptrdiff_t start = (ptrdiff_t)row * map->size.width;
        const int32_t *x = map->index[0] + start, *y = map->index[1] + start;
        for (int column = result.first[0], first = column; column <= result.end[0]; column++) {
            if (column < result.end[0] && x[column] >= part.first[0] && x[column] < part.end[0] &&
                y[column] >= part.first[1] && y[column] < part.end[1] &&
                *pixel_at(instance, x[column], y[column]))
                continue;
            if (first < column)
                canvas_set(canvas, (struct bounds){{first, row}, {column, row + 1}});
            first = column + 1;
        }
    }
}

int instance_masks_make(struct target_maker *maker, const struct mask_map *map,
                        struct source_targets *source, const int *index, int count,
                        struct prong_error *err)
{
    maker->rectangles.size = maker->bits.size = 0;
    if (map->source.width == 0)
        return buffer_append(&maker->rectangles, NULL, (size_t)count * sizeof(struct region), err);
    struct edges edges = {0};
    struct tiles tiles = {0};
    if ((map->has_each_pixel ? find_tiles(&tiles, map, &maker->inverse, err)
                             : find_edges(&edges, map, &maker->inverse, err)) < 0)
        return -1;
    for (int i = 0; i < count; i++) {
        struct instance_pixels instance;
        if (source->draw_instance(source, index[i], map->source, &instance, err) < 0)
            return -1;
        struct bounds part = intersection(bounds_of(instance.region), bounds_of(map->source));
        struct bounds result = is_empty(part)        ? no_bounds
                               : map->has_each_pixel ? tiles_showing(&tiles, map->size, part)
                                                     : bounds_in_result(&edges, part);
        struct canvas canvas;
        if (canvas_open(&canvas, result, &maker->rows, err) < 0)
            return -1;
        if (canvas.bits && map->has_each_pixel)
            draw_pixels(&canvas, map, result, &instance, part);
        else if (canvas.bits)
            draw_runs(&canvas, &edges, &instance, part);
        if (canvas_append(&canvas, maker, err) < 0)
            return -1;
    }
    return 0;
}
