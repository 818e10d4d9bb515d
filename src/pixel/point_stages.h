/* The stages that read no neighbours, as loops that compilers vectorise. Each isa's source includes
 * this file, and so compiles them with its own flags. */
#ifndef PRONG_PIXEL_POINT_STAGES_H
#define PRONG_PIXEL_POINT_STAGES_H

#include "src/pixel/plane_loops.h"

#include <string.h>

enum { HUE_RUN = 1024 };

static void apply_table(const struct stage_work *work)
{
    for (int c = 0; c < work->in.channels; c++)
        work->kernels->map_values(work->out.plane[c], work->in.plane[c], pixels_of(&work->in),
                                  work->stage->table);
}

static void make_grey(const struct stage_work *work)
{
    const struct planes in = work->in;
    uint8_t *out = work->out.plane[0];
    NO_OVERLAP
    for (size_t i = 0; i < pixels_of(&in); i++)
        out[i] = (uint8_t)grey_of(pixel_at(in, i));
}

static void saturate(const struct stage_work *work)
{
    const struct planes in = work->in, out = work->out;
    float factor = work->stage->factor;
    NO_OVERLAP
    for (size_t i = 0; i < pixels_of(&in); i++) {
        struct rgb pixel = pixel_at(in, i);
        int32_t grey = grey_of(pixel);
        out.plane[0][i] = (uint8_t)blend_values(grey, pixel.red, factor);
        out.plane[1][i] = (uint8_t)blend_values(grey, pixel.green, factor);
        out.plane[2][i] = (uint8_t)blend_values(grey, pixel.blue, factor);
    }
}

/* `shift_hue_of` for `count` pixels from `first`, with a loop for each of its parts. */
static void shift_hue_run(struct planes out, struct planes in, size_t first, size_t count,
                          uint8_t shift)
{
    _Alignas(64) uint8_t max[HUE_RUN], range[HUE_RUN], hue[HUE_RUN], saturation[HUE_RUN],
        low[HUE_RUN], middle[HUE_RUN], sector[HUE_RUN];
    _Alignas(64) int8_t sixth[HUE_RUN];
    _Alignas(64) int16_t offset[HUE_RUN];
    for (size_t i = 0; i < count; i++) {
        struct hue_ratio ratio = hue_ratio_of(
            (struct rgb8){in.plane[0][first + i], in.plane[1][first + i], in.plane[2][first + i]});
        max[i] = ratio.max;
        range[i] = ratio.range;
        sixth[i] = ratio.sixth;
        offset[i] = ratio.offset;
    }
    for (size_t i = 0; i < count; i++) {
        struct hue_ratio ratio = {max[i], range[i], sixth[i], offset[i]};
        hue[i] = (uint8_t)(hue_of(ratio) + shift);
        saturation[i] = saturation_of(ratio);
    }
    for (size_t i = 0; i < count; i++) {
        struct hue_levels levels = hue_levels_of(hue[i], saturation[i], max[i]);
        low[i] = levels.low;
        middle[i] = levels.middle;
        sector[i] = levels.sector;
    }
    NO_OVERLAP
    for (size_t i = 0; i < count; i++) {
        struct rgb8 pixel =
            rgb_of_levels((struct hue_levels){low[i], middle[i], sector[i]}, max[i]);
        out.plane[0][first + i] = pixel.red;
        out.plane[1][first + i] = pixel.green;
        out.plane[2][first + i] = pixel.blue;
    }
}

static void shift_hue(const struct stage_work *work)
{
    size_t pixels = pixels_of(&work->in);
    for (size_t first = 0; first < pixels; first += HUE_RUN)
        shift_hue_run(work->out, work->in, first, MIN(pixels - first, HUE_RUN),
                      (uint8_t)work->stage->hue_shift);
}

static void patch_row(float *out, const struct patch *patch, int channel, int x, int y, int count)
{
    uint32_t seed = patch->seed, first = patch_index(patch, channel, x, y);
    float value = patch->value[channel], sigma = patch->sigma;
    for (int i = 0; sigma == 0 && i < count; i++)
        out[i] = value;
    for (int i = 0; sigma != 0 && i < count; i++)
        out[i] = value + noise_at(seed, first + (uint32_t)i) * sigma;
}

static void apply_patch(const struct stage_work *work)
{
    const struct patch *patch = &work->stage->patch;
    const struct planes *in = &work->in;
    struct region box = patch->box;
    int left = MAX(box.left, 0), count = MIN(box.left + box.width, in->width) - left;
    int32_t keep_mask = work->stage->kind == STAGE_NOISE ? 0xFF : 0, clips = patch->clips;
    float *values = (float *)work->scratch;
    for (int c = 0; c < in->channels; c++) {
        memcpy(work->out.plane[c], in->plane[c], pixels_of(in));
        for (int y = MAX(box.top, 0); count > 0 && y < MIN(box.top + box.height, in->height); y++) {
            uint8_t *row = work->out.plane[c] + y * in->stride + left;
            patch_row(values, patch, c, left, y, count);
            NO_OVERLAP
            for (int i = 0; i < count; i++)
                row[i] = add_to_value(row[i] & keep_mask, values[i], clips);
        }
    }
}

static void adjust_contrast(const struct stage_work *work)
{
    enum { SUMMED_IN_32_BITS = 1 << 20 };
    struct planes in = work->in;
    for (int c = in.channels; c < RGB_CHANNELS; c++)
        in.plane[c] = in.plane[0];
    size_t pixels = pixels_of(&in);
    uint64_t sum = 0;
    for (size_t first = 0; first < pixels; first += SUMMED_IN_32_BITS) {
        uint32_t part = 0;
        for (size_t i = first, end = MIN(first + SUMMED_IN_32_BITS, pixels); i < end; i++)
            part += (uint32_t)grey_of(pixel_at(in, i));
        sum += part;
    }
    uint8_t table[PIXEL_VALUES];
    int32_t mean = mean_value(sum, pixels);
    for (int value = 0; value < PIXEL_VALUES; value++)
        table[value] = (uint8_t)blend_values(mean, value, work->stage->factor);
    for (int c = 0; c < in.channels; c++)
        map_plane(work, c, table);
}

static void autocontrast(const struct stage_work *work)
{
    for (int c = 0; c < work->in.channels; c++) {
        struct value_range range = range_of_plane(&work->in, c);
        uint8_t table[PIXEL_VALUES];
        for (int value = 0; value < PIXEL_VALUES; value++)
            table[value] = (uint8_t)autocontrast_value(value, range.min, range.max);
        map_plane(work, c, table);
    }
}

/* Counts into several histograms, because neighbours are often equal, and increments of one counter
 * wait for each other. */
static void count_values(uint32_t counts[PIXEL_VALUES], const uint8_t *in, size_t pixels)
{
    enum { HISTOGRAMS = 8 };
    uint32_t partial[HISTOGRAMS][PIXEL_VALUES] = {{0}};
    size_t i = 0;
    for (; i + HISTOGRAMS <= pixels; i += HISTOGRAMS)
        for (size_t h = 0; h < HISTOGRAMS; h++)
            partial[h][in[i + h]]++;
    for (; i < pixels; i++)
        partial[0][in[i]]++;
    for (int value = 0; value < PIXEL_VALUES; value++) {
        counts[value] = 0;
        for (int h = 0; h < HISTOGRAMS; h++)
            counts[value] += partial[h][value];
    }
}

static void equalize(const struct stage_work *work)
{
    size_t pixels = pixels_of(&work->in);
    for (int c = 0; c < work->in.channels; c++) {
        uint32_t counts[PIXEL_VALUES], below = 0;
        uint8_t table[PIXEL_VALUES];
        count_values(counts, work->in.plane[c], pixels);
        int highest = PIXEL_VALUES - 1;
        while (highest > 0 && counts[highest] == 0)
            highest--;
        for (int value = 0; value < PIXEL_VALUES; below += counts[value++])
            table[value] = (uint8_t)equalize_value(value, below, counts[highest], (uint32_t)pixels);
        map_plane(work, c, table);
    }
}

static void reverse(uint8_t *restrict out, const uint8_t *restrict in, size_t count)
{
    for (size_t i = 0; i < count; i++)
        out[i] = in[count - 1 - i];
}

static void add_point_stages(struct kernels *kernels)
{
    kernels->reverse = reverse;
    kernels->patch_row = patch_row;
    kernels->stage[STAGE_TABLE] = apply_table;
    kernels->stage[STAGE_GREY] = make_grey;
    kernels->stage[STAGE_SATURATION] = saturate;
    kernels->stage[STAGE_HUE] = shift_hue;
    kernels->stage[STAGE_NOISE] = kernels->stage[STAGE_ERASE] = apply_patch;
    kernels->stage[STAGE_CONTRAST] = adjust_contrast;
    kernels->stage[STAGE_AUTOCONTRAST] = autocontrast;
    kernels->stage[STAGE_EQUALIZE] = equalize;
}

#endif
