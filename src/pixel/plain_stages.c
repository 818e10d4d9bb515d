/* The stages in plain C, one pixel at a time: what every other isa and device must match. */
#include "src/pixel/isas.h"
#include "src/pixel/point_stages.h"

static void sharpen(const struct stage_work *work)
{
    const struct planes *in = &work->in;
    for (int c = 0; c < in->channels; c++)
        for (int y = 0; y < in->height; y++)
            for (int x = 0; x < in->width; x++) {
                const uint8_t *pixel = in->plane[c] + y * in->stride + x;
                bool is_border = x == 0 || y == 0 || x == in->width - 1 || y == in->height - 1;
                work->out.plane[c][y * in->stride + x] =
                    is_border ? *pixel : sharpen_at(pixel, in->stride, work->stage->factor);
            }
}

static void blur_gaussian(const struct stage_work *work)
{
    const struct planes *in = &work->in;
    const struct gaussian *gaussian = &work->stage->gaussian;
    uint16_t *line = (uint16_t *)work->scratch;
    for (int c = 0; c < in->channels; c++)
        for (int y = 0; y < in->height; y++) {
            for (int x = 0; x < in->width; x++)
                line[x] =
                    gaussian_down_at(&gaussian->y, in->plane[c] + x, in->stride, y, in->height);
            for (int x = 0; x < in->width; x++)
                work->out.plane[c][y * in->stride + x] =
                    gaussian_across_at(&gaussian->x, line, x, in->width);
        }
}

static void blur_boxes(const struct stage_work *work)
{
    const struct planes *in = &work->in;
    struct box_blur box = work->stage->box_blur;
    for (int c = 0; c < in->channels; c++) {
        const uint8_t *from = in->plane[c];
        for (int pass = 0; pass < 2 * BOX_PASSES; pass++) {
            uint8_t *to = pass % 2 ? work->out.plane[c] : work->scratch;
            for (int y = 0; y < in->height; y++)
                for (int x = 0; x < in->width; x++)
                    to[y * in->stride + x] =
                        pass < BOX_PASSES ? box_at(box, from + y * in->stride, 1, x, in->width)
                                          : box_at(box, from + x, in->stride, y, in->height);
            from = to;
        }
    }
}

static void warp_pixel(const struct stage_work *work, ptrdiff_t offset, struct warp_point point)
{
    const struct warp *warp = &work->stage->warp;
    const struct planes *in = &work->in;
    for (int c = 0; c < in->channels; c++) {
        uint8_t *out = work->out.plane[c] + offset;
        if (!warp_covers(warp, point))
            *out = warp->fill[c];
        else if (warp->filter != FILTER_NEAREST)
            *out = warp_filter_at(warp, in->plane[c], in->stride, point);
        else
            *out = warp_nearest_at(warp, in->plane[c], in->stride, point);
    }
}

void plain_warp(const struct stage_work *work)
{
    const struct warp *warp = &work->stage->warp;
    struct region out = warp->out;
    for (int y = out.top; y < out.top + out.height; y++) {
        struct warp_point point = {0};
        for (int x = out.left; x < out.left + out.width; x++) {
            if (warp->mode == WARP_FILTERED)
                point = warp_point(warp, x, y);
            else if (warp->mode == WARP_PERSPECTIVE)
                point = warp_projected_point(warp, x, y);
            else if (warp->mode == WARP_FIXED)
                point = (struct warp_point){.x = warp_fixed_point(warp, 0, x, y),
                                            .y = warp_fixed_point(warp, 1, x, y)};
            else if (x == out.left)
                point = warp_summed_point(warp, x, y);
            else
                point = (struct warp_point){.x = point.x + warp->matrix[0],
                                            .y = point.y + warp->matrix[3]};
            warp_pixel(work, (y - out.top) * work->out.stride + x - out.left, point);
        }
    }
}

static void map_values(uint8_t *out, const uint8_t *in, size_t count, const uint8_t *table)
{
    for (size_t i = 0; i < count; i++)
        out[i] = table[in[i]];
}

void kernels_add_plain_stages(struct kernels *kernels)
{
    add_point_stages(kernels);
    kernels->map_values = map_values;
    kernels->stage[STAGE_WARP] = plain_warp;
    kernels->stage[STAGE_SHARPNESS] = sharpen;
    kernels->stage[STAGE_GAUSSIAN] = blur_gaussian;
    kernels->stage[STAGE_BOX_BLUR] = blur_boxes;
}
