/* Pillow's affine and perspective warps, for every device, down to the order of its floating-point
 * operations. */
#ifndef PRONG_PIXEL_WARP_H
#define PRONG_PIXEL_WARP_H

#include "src/base/image.h"
#include "src/pixel/pass.h"

/* Pillow has four ways to find the input of an output, which round differently. */
enum warp_mode {
    WARP_FILTERED, /* bilinear and bicubic: by `warp_point` */
    WARP_FIXED,    /* nearest: by `warp_fixed_point` */
    WARP_SUMMED,   /* nearest, where it only scales or 16.16 bits overflow: `warp_summed_point` */
    WARP_PERSPECTIVE, /* any filter: by `warp_projected_point` */
};

struct warp {
    /* Maps a point of the whole output to one of the whole input: a 2 x 3 matrix, by rows.
     * A perspective has a third row, which ends in 1. */
    double matrix[8];
    int32_t fixed[6]; /* two rows in 16.16 fixed point, from pixel indices */
    enum warp_mode mode;
    enum filter filter;
    struct extent whole; /* of the input; points outside it get `fill` */
    struct region in;    /* the part of the input that the stage is given */
    struct region out;   /* the part of the output that it makes */
    uint8_t fill[4];
};

struct warp_point {
    double x, y;
};

/* In the five functions below, (x, y) is a pixel of the whole output. */

ANY_DEVICE struct warp_point warp_point(const struct warp *warp, int x, int y)
{
    const double *m = warp->matrix;
    struct warp_point point = {.x = m[0] * (x + 0.5) + m[1] * (y + 0.5) + m[2],
                               .y = m[3] * (x + 0.5) + m[4] * (y + 0.5) + m[5]};
    return point;
}

ANY_DEVICE double warp_divisor(const struct warp *warp, int x, int y)
{
    return warp->matrix[6] * (x + 0.5) + warp->matrix[7] * (y + 0.5) + 1;
}

ANY_DEVICE struct warp_point warp_projected_point(const struct warp *warp, int x, int y)
{
    struct warp_point point = warp_point(warp, x, y);
    point.x /= warp_divisor(warp, x, y);
    point.y /= warp_divisor(warp, x, y);
    return point;
}

/* The input's column for an `axis` of 0, and its row for 1. */
ANY_DEVICE int32_t warp_fixed_point(const struct warp *warp, int axis, int x, int y)
{
    const int32_t *m = axis ? warp->fixed + 3 : warp->fixed;
    return (int32_t)((uint32_t)m[0] * (uint32_t)x + (uint32_t)m[1] * (uint32_t)y +
                     (uint32_t)m[2]) >>
           16;
}

ANY_DEVICE struct warp_point warp_summed_point(const struct warp *warp, int x, int y)
{
    const double *m = warp->matrix;
    struct warp_point point = {.x = m[2] + m[1] * 0.5 + m[0] * 0.5,
                               .y = m[5] + m[4] * 0.5 + m[3] * 0.5};
    for (int i = 0; i < y; i++) {
        point.x += m[1];
        point.y += m[4];
    }
    for (int i = 0; i < x; i++) {
        point.x += m[0];
        point.y += m[3];
    }
    return point;
}

ANY_DEVICE int warp_covers(const struct warp *warp, struct warp_point point)
{
    return (point.x >= 0) & (point.x < warp->whole.width) & (point.y >= 0) &
           (point.y < warp->whole.height);
}

/* Samples the part `warp->in` of a plane, at a point that the warp covers. */
ANY_DEVICE uint8_t warp_nearest_at(const struct warp *warp, const uint8_t *plane, ptrdiff_t stride,
                                   struct warp_point point)
{
    int x = (int)point.x - warp->in.left, y = (int)point.y - warp->in.top;
    return plane[CLAMP(y, 0, warp->in.height - 1) * stride + CLAMP(x, 0, warp->in.width - 1)];
}

ANY_DEVICE double warp_linear(double a, double b, double fraction)
{
    return a + (b - a) * fraction;
}

/* Between b and c. */
ANY_DEVICE double warp_cubic(double a, double b, double c, double d, double fraction)
{
    return b +
           fraction * ((c - a) + fraction * ((2 * (a - b) + c - d) + fraction * (b - a - c + d)));
}

/* The same, filtered. Edges repeat. */
ANY_DEVICE uint8_t warp_filter_at(const struct warp *warp, const uint8_t *plane, ptrdiff_t stride,
                                  struct warp_point point)
{
    double left = __builtin_floor(point.x - 0.5), top = __builtin_floor(point.y - 0.5);
    double across = point.x - 0.5 - left, down = point.y - 0.5 - top, rows[4] = {0};
    int x = (int)left - warp->in.left, y = (int)top - warp->in.top, last = warp->in.width - 1;
    int is_cubic = warp->filter == FILTER_BICUBIC;
    for (int i = 0; i < 4; i++) {
        if (!is_cubic && (i == 0 || i == 3))
            continue;
        const uint8_t *row = plane + CLAMP(y + i - 1, 0, warp->in.height - 1) * stride;
        double b = row[CLAMP(x, 0, last)], c = row[CLAMP(x + 1, 0, last)];
        rows[i] = is_cubic ? warp_cubic(row[CLAMP(x - 1, 0, last)], b, c,
                                        row[CLAMP(x + 2, 0, last)], across)
                           : warp_linear(b, c, across);
    }
    int value = (int)(is_cubic ? warp_cubic(rows[0], rows[1], rows[2], rows[3], down)
                               : warp_linear(rows[1], rows[2], down));
    return (uint8_t)CLAMP(value, 0, 255);
}

#endif
