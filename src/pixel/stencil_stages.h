/* The stencils, as loops that compilers vectorise. A plane is given a margin and then treated as
 * one long row, so no vector is wasted at the end of a short one. */
#ifndef PRONG_PIXEL_STENCIL_STAGES_H
#define PRONG_PIXEL_STENCIL_STAGES_H

#include "src/pixel/point_stages.h"
#include "src/pixel/portable.h"

/* Values are filtered this many at a time, so that their sums stay in the L1 cache. */
enum { STENCIL_RUN = 1024 };

static void sharpen(const struct stage_work *work)
{
    ptrdiff_t width = work->in.width, pixels = (ptrdiff_t)pixels_of(&work->in);
    float factor = work->stage->factor;
    for (int c = 0; c < work->in.channels; c++) {
        const uint8_t *in = work->in.plane[c];
        uint8_t *out = work->out.plane[c];
        NO_OVERLAP
        for (ptrdiff_t i = width + 1; i < pixels - width - 1; i++)
            out[i] = sharpen_at(in + i, width, factor);
        for (ptrdiff_t row = width; row < pixels; row += width) {
            out[row - 1] = in[row - 1];
            out[row] = in[row];
        }
        memcpy(out, in, (size_t)width);
        memcpy(out + pixels - width, in + pixels - width, (size_t)width);
    }
}

static void copy_rows(uint8_t *out, ptrdiff_t out_stride, const uint8_t *in, ptrdiff_t in_stride,
                      const struct planes *size)
{
    for (int y = 0; y < size->height; y++)
        memcpy(out + y * out_stride, in + y * in_stride, (size_t)size->width);
}

static void gaussian_down(uint16_t *restrict sums, const uint8_t *restrict in, ptrdiff_t stride,
                          ptrdiff_t count, const struct gaussian_axis *axis)
{
    uint16_t bias = gaussian_bias(axis), center = axis->weight[0];
    for (ptrdiff_t i = 0; i < count; i++)
        sums[i] = bias + gaussian_term((uint16_t)(in[i] << (GAUSSIAN_FRACTION_BITS + 1)), center);
    for (int k = 1; k <= axis->radius; k++) {
        const uint8_t *above = in - k * stride, *below = in + k * stride;
        uint16_t weight = axis->weight[k];
        for (ptrdiff_t i = 0; i < count; i++)
            sums[i] +=
                gaussian_term((uint16_t)((above[i] + below[i]) << GAUSSIAN_FRACTION_BITS), weight);
    }
}

static void gaussian_across(uint8_t *restrict out, const uint16_t *restrict in,
                            const struct gaussian_axis *axis)
{
    uint16_t sums[STENCIL_RUN], bias = gaussian_bias(axis), center = axis->weight[0];
    for (ptrdiff_t i = 0; i < STENCIL_RUN; i++)
        sums[i] = bias + gaussian_term((uint16_t)(2 * in[i]), center);
    for (int k = 1; k <= axis->radius; k++) {
        uint16_t weight = axis->weight[k];
        for (ptrdiff_t i = 0; i < STENCIL_RUN; i++)
            sums[i] += gaussian_term((uint16_t)(in[i - k] + in[i + k]), weight);
    }
    for (ptrdiff_t i = 0; i < STENCIL_RUN; i++)
        out[i] = gaussian_round(sums[i]);
}

static void blur_gaussian(const struct stage_work *work)
{
    enum { RUN_MARGIN = ROUND_UP(2 * MAX_GAUSSIAN_RADIUS, 64) };
    const struct planes *in = &work->in;
    const struct gaussian *gaussian = &work->stage->gaussian;
    int across = gaussian->x.radius, down = gaussian->y.radius, last = in->width - 1;
    ptrdiff_t stride = in->width + 2 * across;
    uint8_t *blurred = work->scratch;
    uint8_t *padded = blurred + ROUND_UP(stride * in->height, STENCIL_RUN) + down * stride;
    uint16_t sums[STENCIL_RUN + RUN_MARGIN] __attribute__((aligned(64)));
    for (int c = 0; c < in->channels; c++) {
        for (int y = -down; y < in->height + down; y++) {
            const uint8_t *from = in->plane[c] + reflect_within(y, in->height) * in->stride;
            uint8_t *row = padded + y * stride + across;
            memcpy(row, from, (size_t)in->width);
            for (int k = 1; k <= across; k++) {
                row[-k] = from[k];
                row[last + k] = from[last - k];
            }
        }
        for (ptrdiff_t first = 0; first < stride * in->height; first += STENCIL_RUN) {
            gaussian_down(sums, padded + first, stride, STENCIL_RUN + ROUND_UP(2 * across, 64),
                          &gaussian->y);
            gaussian_across(blurred + first, sums + across, &gaussian->x);
        }
        copy_rows(work->out.plane[c], in->stride, blurred, stride, in);
    }
}

ALWAYS_INLINE void box_pass_within(uint8_t *restrict out, const uint8_t *restrict in,
                                   ptrdiff_t count, ptrdiff_t stride, struct box_blur box,
                                   int radius)
{
    for (ptrdiff_t i = 0; i < count; i++) {
        uint16_t within = radius ? (uint16_t)(in[i - stride] + in[i] + in[i + stride]) : in[i];
        out[i] = box_round(
            box, within, (uint16_t)(in[i - (radius + 1) * stride] + in[i + (radius + 1) * stride]));
    }
}

static void box_pass(uint8_t *restrict out, const uint8_t *restrict in, ptrdiff_t count,
                     ptrdiff_t stride, struct box_blur box)
{
    if (box.radius == 0)
        box_pass_within(out, in, count, stride, box, 0);
    if (box.radius == 1)
        box_pass_within(out, in, count, stride, box, 1);
    ptrdiff_t edge = (box.radius + 1) * stride;
    for (ptrdiff_t first = 0; box.radius > 1 && first < count; first += STENCIL_RUN) {
        uint16_t within[STENCIL_RUN] = {0};
        const uint8_t *run = in + first;
        ptrdiff_t length = MIN(count - first, STENCIL_RUN);
        for (int k = -box.radius; k <= box.radius; k++)
            for (ptrdiff_t i = 0; i < length; i++)
                within[i] += run[i + k * stride];
        for (ptrdiff_t i = 0; i < length; i++)
            out[first + i] = box_round(box, within[i], (uint16_t)(run[i - edge] + run[i + edge]));
    }
}

static void repeat_sides(uint8_t *image, ptrdiff_t stride, const struct planes *size, int margin)
{
    ptrdiff_t last = size->width - 1, end = size->height * stride;
    for (int k = 1; k <= margin; k++)
        for (ptrdiff_t row = 0; row < end; row += stride) {
            image[row - k] = image[row];
            image[row + last + k] = image[row + last];
        }
}

static void repeat_ends(uint8_t *image, ptrdiff_t stride, const struct planes *size, int margin)
{
    uint8_t *last = image + (size->height - 1) * stride;
    for (int k = 1; k <= margin; k++) {
        memcpy(image - k * stride, image, (size_t)size->width);
        memcpy(last + k * stride, last, (size_t)size->width);
    }
}

static void blur_boxes(const struct stage_work *work)
{
    const struct planes *in = &work->in;
    struct box_blur box = work->stage->box_blur;
    int margin = box.radius + 1;
    ptrdiff_t stride = in->width + 2 * margin, count = ROUND_UP(stride * in->height, 64);
    ptrdiff_t border = ROUND_UP(stride * margin + margin, 64);
    uint8_t *image[2] = {work->scratch + border, work->scratch + count + 3 * border};
    for (int c = 0; c < in->channels; c++) {
        copy_rows(image[0], stride, in->plane[c], in->stride, in);
        for (int pass = 0; pass < 2 * BOX_PASSES; pass++) {
            (pass < BOX_PASSES ? repeat_sides : repeat_ends)(image[pass % 2], stride, in, margin);
            box_pass(image[1 - pass % 2], image[pass % 2], count, pass < BOX_PASSES ? 1 : stride,
                     box);
        }
        copy_rows(work->out.plane[c], in->stride, image[0], stride, in);
    }
}

static void add_stencil_stages(struct kernels *kernels)
{
    kernels->stage[STAGE_SHARPNESS] = sharpen;
    kernels->stage[STAGE_GAUSSIAN] = blur_gaussian;
    kernels->stage[STAGE_BOX_BLUR] = blur_boxes;
}

#endif
