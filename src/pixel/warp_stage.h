/* The warp, as loops that compilers vectorise. Gathers are slow, so the input is first packed with
 * a pixel in each word and a margin: a row of an output's window is then one plain load. */
#ifndef PRONG_PIXEL_WARP_STAGE_H
#define PRONG_PIXEL_WARP_STAGE_H

#include "src/pixel/isas.h"
#include "src/pixel/point_stages.h"
#include "src/pixel/portable.h"

enum { WARP_RUN = 256, WARP_GROUP = 16, WARP_BORDER = 2, MAX_WARP_TAPS = 4 };

/* Consecutive outputs of one row. */
struct __attribute__((aligned(64))) warp_run {
    int32_t offset[WARP_RUN]; /* of the input at or before the point */
    int32_t is_covered[WARP_RUN];
    double across[WARP_RUN], down[WARP_RUN];
    uint32_t window[MAX_WARP_TAPS][MAX_WARP_TAPS * WARP_RUN];
    uint32_t packed[WARP_RUN];
};

/* Returns a pointer to the first pixel, inside the border. */
static const uint32_t *pack_input(uint32_t *packed, struct planes in)
{
    ptrdiff_t stride = in.width + 2 * WARP_BORDER;
    for (int c = in.channels; c < RGB_CHANNELS; c++)
        in.plane[c] = in.plane[0];
    for (int y = -WARP_BORDER; y < in.height + WARP_BORDER; y++) {
        size_t first = (size_t)(CLAMP(y, 0, in.height - 1) * in.stride);
        uint32_t *row = packed + (y + WARP_BORDER) * stride + WARP_BORDER;
        NO_OVERLAP
        for (size_t x = 0; x < (size_t)in.width; x++) {
            struct rgb pixel = pixel_at(in, first + x);
            row[x] = (uint32_t)(pixel.red | pixel.green << 8 | pixel.blue << 16);
        }
        row[-2] = row[-1] = row[0];
        row[in.width + 1] = row[in.width] = row[in.width - 1];
    }
    return packed + WARP_BORDER * stride + WARP_BORDER;
}

ALWAYS_INLINE void locate_points(struct warp_run *run, const struct warp *shared, int left, int y,
                                 int count, bool projects)
{
    const struct warp warp = *shared;
    double half = warp.filter == FILTER_NEAREST ? 0 : 0.5;
    for (int i = 0; i < count; i++) {
        struct warp_point point =
            projects ? warp_projected_point(&warp, left + i, y) : warp_point(&warp, left + i, y);
        int is_covered = warp_covers(&warp, point);
        double across = is_covered ? point.x - half : 0, down = is_covered ? point.y - half : 0;
        double column = __builtin_floor(across), row = __builtin_floor(down);
        int x_in = (int)column - warp.in.left, y_in = (int)row - warp.in.top;
        run->across[i] = across - column;
        run->down[i] = down - row;
        run->is_covered[i] = is_covered;
        run->offset[i] = CLAMP(y_in, -1, warp.in.height - 1) * (warp.in.width + 2 * WARP_BORDER) +
                         CLAMP(x_in, -1, warp.in.width - 1);
    }
}

static void locate_filtered(struct warp_run *run, const struct warp *warp, int left, int y,
                            int count)
{
    if (warp->mode == WARP_PERSPECTIVE)
        locate_points(run, warp, left, y, count, true);
    else
        locate_points(run, warp, left, y, count, false);
}

static void locate_fixed(struct warp_run *run, const struct warp *shared, int left, int y,
                         int count)
{
    const struct warp warp = *shared;
    for (int i = 0; i < count; i++) {
        int column = warp_fixed_point(&warp, 0, left + i, y),
            row = warp_fixed_point(&warp, 1, left + i, y);
        int x_in = column - warp.in.left, y_in = row - warp.in.top;
        run->is_covered[i] = ((unsigned)column < (unsigned)warp.whole.width) &
                             ((unsigned)row < (unsigned)warp.whole.height);
        run->offset[i] = CLAMP(y_in, 0, warp.in.height - 1) * (warp.in.width + 2 * WARP_BORDER) +
                         CLAMP(x_in, 0, warp.in.width - 1);
    }
}

ALWAYS_INLINE double filter_four(int taps, double a, double b, double c, double d, double fraction)
{
    return taps == 1   ? a
           : taps == 2 ? warp_linear(a, b, fraction)
                       : warp_cubic(a, b, c, d, fraction);
}

/* `warp_cubic` with its sums in integers, which are twice as many to a vector. */
ALWAYS_INLINE double filter_row(const uint32_t *row, int taps, int shift, double fraction)
{
    int32_t a = (int32_t)(row[0] >> shift & 255);
    if (taps == 1)
        return a;
    int32_t b = (int32_t)(row[1] >> shift & 255);
    if (taps == 2)
        return a + (b - a) * fraction;
    int32_t c = (int32_t)(row[2] >> shift & 255), d = (int32_t)(row[3] >> shift & 255);
    return b +
           fraction * ((c - a) + fraction * ((2 * (a - b) + c - d) + fraction * (b - a - c + d)));
}

ALWAYS_INLINE uint32_t filter_channel(const struct warp_run *run, ptrdiff_t i, int taps_x,
                                      int taps_y, int shift)
{
    double rows[MAX_WARP_TAPS] = {0};
#pragma GCC unroll 4
    for (int r = 0; r < taps_y; r++)
        rows[r] = filter_row(&run->window[r][i * taps_x], taps_x, shift, run->across[i]);
    int32_t value = (int32_t)filter_four(taps_y, rows[0], rows[1], rows[2], rows[3], run->down[i]);
    return (uint32_t)CLAMP(value, 0, 255) << shift;
}

ALWAYS_INLINE void filter_run(struct warp_run *restrict run, const uint32_t *restrict image,
                              ptrdiff_t stride, int first, int end, int taps_x, int taps_y)
{
    image -= (taps_y == 4) * stride + (taps_x == 4);
    for (ptrdiff_t group = first; group < end; group += WARP_GROUP)
        for (ptrdiff_t i = group; i < group + WARP_GROUP; i++)
#pragma GCC unroll 4
            for (int r = 0; r < taps_y; r++)
                memcpy(taps_x * taps_y == 1 ? &run->packed[i] : &run->window[r][i * taps_x],
                       image + run->offset[i] + r * stride, (size_t)taps_x * sizeof *image);
    for (ptrdiff_t i = first; taps_x * taps_y > 1 && i < end; i++)
        run->packed[i] = filter_channel(run, i, taps_x, taps_y, 0) |
                         filter_channel(run, i, taps_x, taps_y, 8) |
                         filter_channel(run, i, taps_x, taps_y, 16);
}

/* A shear or a shift often falls on whole pixels along one axis, and then only the other is
 * filtered. */
static void filter_covered(struct warp_run *run, const struct warp *warp, const uint32_t *image,
                           int count)
{
    const double *m = warp->matrix;
    bool is_affine = warp->mode != WARP_PERSPECTIVE;
    bool keeps_columns = is_affine && m[0] == 1 && m[1] == 0 && m[2] == __builtin_floor(m[2]);
    bool keeps_rows = is_affine && m[4] == 1 && m[3] == 0 && m[5] == __builtin_floor(m[5]);
    ptrdiff_t stride = warp->in.width + 2 * WARP_BORDER;
    int first = 0, end = count;
    while (first < end && !run->is_covered[first])
        first++;
    while (first < end && !run->is_covered[end - 1])
        end--;
    if (first == end)
        return;
    first -= first % WARP_GROUP;
    end = ROUND_UP(end, WARP_GROUP);
    bool is_cubic = warp->filter == FILTER_BICUBIC;
    if (warp->filter == FILTER_NEAREST)
        filter_run(run, image, stride, first, end, 1, 1);
    else if (keeps_rows && is_cubic)
        filter_run(run, image, stride, first, end, 4, 1);
    else if (keeps_rows)
        filter_run(run, image, stride, first, end, 2, 1);
    else if (keeps_columns && is_cubic)
        filter_run(run, image, stride, first, end, 1, 4);
    else if (keeps_columns)
        filter_run(run, image, stride, first, end, 1, 2);
    else if (is_cubic)
        filter_run(run, image, stride, first, end, 4, 4);
    else
        filter_run(run, image, stride, first, end, 2, 2);
}

static void unpack_run(struct planes out, ptrdiff_t offset, const struct warp_run *run,
                       const uint8_t *fill, int count)
{
    uint32_t outside = (uint32_t)(fill[0] | fill[1] << 8 | fill[2] << 16);
    NO_OVERLAP
    for (ptrdiff_t i = 0; i < count; i++) {
        uint32_t inside = run->packed[i], pixel = run->is_covered[i] ? inside : outside;
        out.plane[0][offset + i] = (uint8_t)pixel;
        out.plane[1][offset + i] = (uint8_t)(pixel >> 8);
        out.plane[2][offset + i] = (uint8_t)(pixel >> 16);
    }
}

static void warp_image(const struct stage_work *work)
{
    const struct warp *warp = &work->stage->warp;
    if (warp->mode == WARP_SUMMED) {
        plain_warp(work);
        return;
    }
    struct warp_run run;
    memset(run.packed, 0, sizeof run.packed);
    const uint32_t *image = pack_input((uint32_t *)work->scratch, work->in);
    for (int y = 0; y < warp->out.height; y++)
        for (int x = 0; x < warp->out.width; x += WARP_RUN) {
            int count = MIN(warp->out.width - x, WARP_RUN);
            (warp->mode == WARP_FIXED ? locate_fixed : locate_filtered)(
                &run, warp, warp->out.left + x, warp->out.top + y, ROUND_UP(count, WARP_GROUP));
            filter_covered(&run, warp, image, count);
            unpack_run(work->out, y * work->out.stride + x, &run, warp->fill, count);
        }
}

#endif
