/* The stages that follow torchvision's kernels for tensors. Every isa uses these. All but the grid
 * stand only between two branch stages, and so get three planes. */
#include "src/pixel/displacement.h"
#include "src/pixel/isas.h"
#include "src/pixel/plane_loops.h"

#include <string.h>

static void sample_grid(const struct stage_work *work)
{
    const struct sampling_grid grid = work->stage->grid;
    const struct planes in = work->in, out = work->out;
    const struct region keep = work->stage->keep;
    float *field = (float *)work->scratch;
    if (grid.blur)
        displacement_fill(&grid, field);
    for (int y = keep.top; y < keep.top + keep.height; y++)
        for (int x = keep.left; x < keep.left + keep.width; x++) {
            size_t i = (size_t)(y * in.stride + x);
            struct grid_taps across =
                grid_taps_at(&grid, 0,
                             grid.blur ? grid_identity_at(x, in.width) + field[i]
                                       : grid_affine_at(&grid, 0, x, y));
            struct grid_taps down =
                grid_taps_at(&grid, 1,
                             grid.blur ? grid_identity_at(y, in.height) + field[pixels_of(&in) + i]
                                       : grid_affine_at(&grid, 1, x, y));
            float coverage = grid_coverage(across, down);
            for (int c = 0; c < in.channels; c++)
                out.plane[c][i] =
                    grid_value(&grid, c, in.plane[c], in.stride, across, down, coverage);
        }
}

static void saturate(const struct stage_work *work)
{
    const struct planes in = work->in, out = work->out;
    const struct blend blend = stage_blend(work->stage);
    NO_OVERLAP
    for (size_t i = 0; i < pixels_of(&in); i++) {
        struct rgb pixel = tensor_saturate(pixel_at(in, i), blend);
        out.plane[0][i] = (uint8_t)pixel.red;
        out.plane[1][i] = (uint8_t)pixel.green;
        out.plane[2][i] = (uint8_t)pixel.blue;
    }
}

static void adjust_contrast(const struct stage_work *work)
{
    const struct planes in = work->in;
    size_t pixels = pixels_of(&in);
    uint64_t sum = 0;
    for (size_t i = 0; work->stage->has_one_channel && i < pixels; i++)
        sum += in.plane[0][i];
    for (size_t i = 0; !work->stage->has_one_channel && i < pixels; i++)
        sum += (uint32_t)tensor_grey_of(pixel_at(in, i));
    uint8_t table[PIXEL_VALUES];
    for (int value = 0; value < PIXEL_VALUES; value++)
        table[value] =
            (uint8_t)tensor_contrast_value(value, sum, (uint32_t)pixels, stage_blend(work->stage));
    for (int c = 0; c < in.channels; c++)
        map_plane(work, c, table);
}

static void autocontrast(const struct stage_work *work)
{
    for (int c = 0; c < work->in.channels; c++) {
        struct value_range range = range_of_plane(&work->in, c);
        uint8_t table[PIXEL_VALUES];
        for (int value = 0; value < PIXEL_VALUES; value++)
            table[value] = (uint8_t)tensor_autocontrast_value(value, range.min, range.max);
        map_plane(work, c, table);
    }
}

static void sharpen(const struct stage_work *work)
{
    const struct planes in = work->in;
    const struct blend blend = stage_blend(work->stage);
    for (int c = 0; c < in.channels; c++) {
        memcpy(work->out.plane[c], in.plane[c], pixels_of(&in));
        for (int y = 1; y < in.height - 1; y++) {
            const uint8_t *row = in.plane[c] + y * in.stride;
            uint8_t *out = work->out.plane[c] + y * in.stride;
            NO_OVERLAP
            for (int x = 1; x < in.width - 1; x++)
                out[x] = (uint8_t)tensor_sharpen(smooth_at(row + x, in.stride), row[x], blend);
        }
    }
}

/* The scratch holds the sums, and then the saved image. */
static void add_branch(const struct stage_work *work)
{
    const struct branch branch = work->stage->branch;
    size_t pixels = pixels_of(&work->in);
    for (size_t c = 0; c < RGB_CHANNELS; c++) {
        float *sums = (float *)work->scratch + c * pixels;
        uint8_t *saved = work->scratch + (RGB_CHANNELS * sizeof(float) + c) * pixels;
        const uint8_t *in = work->in.plane[c];
        uint8_t *out = work->out.plane[c];
        if (branch.is_first) {
            memset(sums, 0, pixels * sizeof *sums);
            memcpy(saved, in, pixels);
        }
        NO_OVERLAP
        for (size_t i = 0; i < pixels; i++)
            sums[i] = branch_sum(branch, sums[i], in[i]);
        if (!branch.is_last) {
            memcpy(out, saved, pixels);
            continue;
        }
        NO_OVERLAP
        for (size_t i = 0; i < pixels; i++)
            out[i] = (uint8_t)truncate_value(sums[i]);
    }
}

void kernels_add_tensor_stages(struct kernels *kernels)
{
    kernels->stage[STAGE_GRID] = sample_grid;
    kernels->stage[STAGE_BRANCH] = add_branch;
    kernels->stage[STAGE_TENSOR_SATURATION] = saturate;
    kernels->stage[STAGE_TENSOR_CONTRAST] = adjust_contrast;
    kernels->stage[STAGE_TENSOR_AUTOCONTRAST] = autocontrast;
    kernels->stage[STAGE_TENSOR_SHARPNESS] = sharpen;
}
