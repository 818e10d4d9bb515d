/* Both kinds of shape come down to the rows at which each column changes between 0 and 1. These are
 * marked in the mask, and then each row is XORed into the next, which vectorises.
 *
 * pycocotools walks every edge of a polygon in steps of a fifth of a pixel, and keeps the steps
 * that pass the middle of a column. Here only those steps are computed, with the same rounding. */
#include "io/dataset/instance_mask.h"

#include "src/base/numbers.h"

#include <stdlib.h>
#include <string.h>

/* The middle of column c lies between steps POLYGON_SCALE * c + MIDDLE and the next. */
enum { MIDDLE = POLYGON_SCALE / 2, MAX_STEP = POLYGON_SCALE * MAX_COORDINATE, ROW_ALIGNMENT = 16 };

struct vertex {
    int x, y;
};

/* Right and bottom are exclusive. */
struct bounds {
    int left, top, right, bottom;
};

struct canvas {
    struct bounds bounds;
    uint8_t *pixels;
    ptrdiff_t stride;
};

static bool is_empty(struct bounds bounds)
{
    return bounds.left >= bounds.right || bounds.top >= bounds.bottom;
}

static struct bounds join(struct bounds a, struct bounds b)
{
    if (is_empty(a) || is_empty(b))
        return is_empty(b) ? a : b;
    return (struct bounds){MIN(a.left, b.left), MIN(a.top, b.top), MAX(a.right, b.right),
                           MAX(a.bottom, b.bottom)};
}

static struct bounds intersect(struct bounds a, struct bounds b)
{
    struct bounds both = {MAX(a.left, b.left), MAX(a.top, b.top), MIN(a.right, b.right),
                          MIN(a.bottom, b.bottom)};
    return is_empty(both) ? (struct bounds){0} : both;
}

static int begin_canvas(struct canvas *canvas, struct bounds bounds, struct buffer *memory,
                        struct prong_error *err)
{
    ptrdiff_t stride = ROUND_UP((ptrdiff_t)(bounds.right - bounds.left), ROW_ALIGNMENT);
    size_t bytes = (size_t)stride * (size_t)(bounds.bottom - bounds.top);
    if (buffer_reserve(memory, bytes + 1, err) < 0)
        return -1;
    memset(memory->data, 0, bytes);
    *canvas = (struct canvas){.bounds = bounds, .pixels = memory->data, .stride = stride};
    return 0;
}

static uint8_t *pixel_at(const struct canvas *canvas, int x, int y)
{
    return canvas->pixels + (y - canvas->bounds.top) * canvas->stride + (x - canvas->bounds.left);
}

static void mark(const struct canvas *canvas, int x, int y)
{
    if (y < canvas->bounds.bottom && x >= canvas->bounds.left && x < canvas->bounds.right)
        *pixel_at(canvas, x, MAX(y, canvas->bounds.top)) ^= 1;
}

static void xor_row(uint8_t *restrict row, const uint8_t *restrict above, ptrdiff_t stride)
{
    for (ptrdiff_t x = 0; x < stride; x += ROW_ALIGNMENT)
        for (int i = 0; i < ROW_ALIGNMENT; i++)
            row[x + i] ^= above[x + i];
}

static void fill_between_marks(const struct canvas *canvas)
{
    uint8_t *row = canvas->pixels;
    for (int y = canvas->bounds.top + 1; y < canvas->bounds.bottom; y++, row += canvas->stride)
        xor_row(row + canvas->stride, row, canvas->stride);
}

/* The first column or row whose middle lies after a step, from 0 to `limit`. */
static int pixel_after(int step, int limit)
{
    return step <= MIDDLE ? 0 : MIN((step + MIDDLE) / POLYGON_SCALE, limit);
}

static int along(int start, double slope, int steps)
{
    return (int)(start + slope * steps + 0.5);
}

/* For an edge that runs down from `start`: the last step before it passes between x and x + 1. */
static int step_before_crossing(struct vertex start, double slope, int length, int x)
{
    double estimate = (x + 0.5 - start.x) / slope;
    int step = (int)CLAMP(estimate, 0, length - 1);
    bool starts_left = slope > 0;
    while (step > 0 && (along(start.x, slope, step) <= x) != starts_left)
        step--;
    while (step < length - 1 && (along(start.x, slope, step + 1) <= x) == starts_left)
        step++;
    return step;
}

static void mark_edge(const struct canvas *canvas, struct vertex a, struct vertex b)
{
    int first = MAX(pixel_after(MIN(a.x, b.x), canvas->bounds.right), canvas->bounds.left);
    int end = pixel_after(MAX(a.x, b.x), canvas->bounds.right);
    if (first >= end)
        return;
    bool is_steep = abs(b.y - a.y) > abs(b.x - a.x);
    bool is_reversed = is_steep ? a.y > b.y : a.x > b.x;
    struct vertex start = is_reversed ? b : a, stop = is_reversed ? a : b;
    int dx = stop.x - start.x, dy = stop.y - start.y;
    double slope = is_steep ? (double)dx / dy : (double)dy / dx;
    for (int column = first; column < end; column++) {
        int x = POLYGON_SCALE * column + MIDDLE;
        int y = is_steep ? start.y + step_before_crossing(start, slope, dy, x)
                         : along(start.y, slope, x - start.x + (dy < 0));
        mark(canvas, column, pixel_after(y, canvas->bounds.bottom));
    }
}

static struct vertex next_vertex(struct varint_reader *reader, struct vertex before)
{
    int64_t x = (int64_t)before.x + varint_get_signed(reader);
    int64_t y = (int64_t)before.y + varint_get_signed(reader);
    if (llabs(x) <= MAX_STEP && llabs(y) <= MAX_STEP)
        return (struct vertex){(int)x, (int)y};
    reader->has_failed = true;
    return before;
}

/* Reads one polygon. */
static struct bounds measure_polygon(struct varint_reader *reader, struct extent image)
{
    struct vertex vertex = {0}, min = {MAX_STEP, MAX_STEP}, max = {-MAX_STEP, -MAX_STEP};
    for (uint32_t left = varint_get(reader); left && !reader->has_failed; left--) {
        vertex = next_vertex(reader, vertex);
        min = (struct vertex){MIN(min.x, vertex.x), MIN(min.y, vertex.y)};
        max = (struct vertex){MAX(max.x, vertex.x), MAX(max.y, vertex.y)};
    }
    return (struct bounds){pixel_after(min.x, image.width), pixel_after(min.y, image.height),
                           pixel_after(max.x, image.width), pixel_after(max.y, image.height)};
}

/* The canvas is blank, and the polygon has been measured. */
static void fill_polygon(const struct canvas *canvas, struct varint_reader polygon)
{
    uint32_t count = varint_get(&polygon);
    struct vertex first = next_vertex(&polygon, (struct vertex){0}), vertex = first;
    for (uint32_t i = 1; i <= count; i++) {
        struct vertex next = i < count ? next_vertex(&polygon, vertex) : first;
        mark_edge(canvas, vertex, next);
        vertex = next;
    }
    fill_between_marks(canvas);
}

static void or_row(uint8_t *restrict row, const uint8_t *restrict other, int width)
{
    for (int x = 0; x < width; x++)
        row[x] |= other[x];
}

static int draw_polygons(const struct canvas *canvas, struct varint_reader reader,
                         struct extent image, struct buffer *scratch, struct prong_error *err)
{
    for (bool is_blank = true; reader.at < reader.end;) {
        struct varint_reader polygon = reader;
        struct bounds bounds = intersect(measure_polygon(&reader, image), canvas->bounds);
        struct canvas own = *canvas;
        if (is_empty(bounds))
            continue;
        if (!is_blank && begin_canvas(&own, bounds, scratch, err) < 0)
            return -1;
        fill_polygon(&own, polygon);
        for (int y = bounds.top; !is_blank && y < bounds.bottom; y++)
            or_row(pixel_at(canvas, bounds.left, y), pixel_at(&own, bounds.left, y),
                   bounds.right - bounds.left);
        is_blank = false;
    }
    return 0;
}

/* A run of ones, as positions down the columns. */
struct run {
    uint32_t start, end;
};

static struct run next_run(struct varint_reader *reader, struct run before, struct extent image)
{
    uint64_t start = (uint64_t)before.end + varint_get(reader);
    uint64_t end = start + (reader->at < reader->end ? varint_get(reader) : 0);
    if (end <= (uint64_t)image.width * (uint64_t)image.height)
        return (struct run){(uint32_t)start, (uint32_t)end};
    reader->has_failed = true;
    return before;
}

static struct bounds bounds_of_run(struct run run, uint32_t height)
{
    if (run.start == run.end)
        return (struct bounds){0};
    int left = (int)(run.start / height), last = (int)((run.end - 1) / height);
    if (left < last)
        return (struct bounds){left, 0, last + 1, (int)height};
    int top = (int)(run.start % height);
    return (struct bounds){left, top, last + 1, top + (int)(run.end - run.start)};
}

static void draw_runs(const struct canvas *canvas, struct varint_reader reader, struct extent image)
{
    uint32_t height = (uint32_t)image.height;
    for (struct run run = {0}; reader.at < reader.end;)
        for (run = next_run(&reader, run, image); run.start < run.end;) {
            uint32_t x = run.start / height, y = run.start % height;
            uint32_t length = MIN(run.end - run.start, height - y);
            mark(canvas, (int)x, (int)y);
            mark(canvas, (int)x, (int)(y + length));
            run.start += length;
        }
    fill_between_marks(canvas);
}

int instance_mask_draw(struct instance_mask *mask, struct shape shape, struct extent image,
                       struct region wanted, struct prong_error *err)
{
    struct varint_reader start = {.at = shape.bytes, .end = shape.bytes + shape.size};
    struct varint_reader reader = start;
    struct bounds bounds = {0};
    struct run run = {0};
    while (shape.kind == SHAPE_POLYGONS && reader.at < reader.end && !reader.has_failed)
        bounds = join(bounds, measure_polygon(&reader, image));
    while (shape.kind == SHAPE_RUNS && reader.at < reader.end && !reader.has_failed) {
        run = next_run(&reader, run, image);
        bounds = join(bounds, bounds_of_run(run, (uint32_t)image.height));
    }
    if (reader.has_failed)
        return fail_damaged_objects(err);
    struct canvas canvas;
    bounds = intersect(bounds, (struct bounds){wanted.left, wanted.top, wanted.left + wanted.width,
                                               wanted.top + wanted.height});
    if (begin_canvas(&canvas, bounds, &mask->pixels, err) < 0)
        return -1;
    mask->stride = canvas.stride;
    mask->region = (struct region){bounds.left, bounds.top, bounds.right - bounds.left,
                                   bounds.bottom - bounds.top};
    if (shape.kind == SHAPE_RUNS)
        draw_runs(&canvas, start, image);
    return shape.kind == SHAPE_POLYGONS ? draw_polygons(&canvas, start, image, &mask->polygon, err)
                                        : 0;
}

void instance_mask_free(struct instance_mask *mask)
{
    buffer_free(&mask->pixels);
    buffer_free(&mask->polygon);
}
