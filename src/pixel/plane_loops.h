/* What the CPU kernels of several stages share. */
#ifndef PRONG_PIXEL_PLANE_LOOPS_H
#define PRONG_PIXEL_PLANE_LOOPS_H

#include "src/pixel/kernels.h"

/* A stage's input and output never overlap, which compilers cannot see through so many pointers. */
#if defined(PRONG_SANITIZED)
#define NO_OVERLAP /* checked loops are not vectorised, and trying takes Clang minutes */
#elif defined(__clang__)
#define NO_OVERLAP _Pragma("clang loop vectorize(assume_safety)")
#else
#define NO_OVERLAP _Pragma("GCC ivdep")
#endif

static inline size_t pixels_of(const struct planes *image)
{
    return (size_t)image->width * (size_t)image->height;
}

static inline struct rgb pixel_at(struct planes image, size_t i)
{
    return (struct rgb){
        .red = image.plane[0][i], .green = image.plane[1][i], .blue = image.plane[2][i]};
}

struct value_range {
    uint8_t min, max;
};

static inline struct value_range range_of_plane(const struct planes *image, int channel)
{
    const uint8_t *in = image->plane[channel];
    uint8_t min = 255, max = 0;
    for (size_t i = 0, pixels = pixels_of(image); i < pixels; i++) {
        uint8_t value = in[i];
        min = value < min ? value : min;
        max = value > max ? value : max;
    }
    return (struct value_range){.min = min, .max = max};
}

/* Looks each pixel value of the kept rows up in the table made from a statistic, and then in the
 * stage's. */
static inline void map_plane(const struct stage_work *work, int channel, const uint8_t *first_table)
{
    struct region keep = work->stage->keep;
    ptrdiff_t first = keep.top * work->in.stride;
    uint8_t combined[PIXEL_VALUES];
    work->kernels->map_values(combined, first_table, PIXEL_VALUES, work->stage->table);
    work->kernels->map_values(work->out.plane[channel] + first, work->in.plane[channel] + first,
                              (size_t)(keep.height * work->in.stride), combined);
}

#endif
