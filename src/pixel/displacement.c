#include "src/pixel/displacement.h"

#include <string.h>

float displacement_at(const struct sampling_grid *grid, int axis, int x, int y)
{
    const struct field_blur *blur = &grid->blur[axis];
    int height = grid->size.height;
    float sum = 0;
    for (int k = 0; k <= blur->radius; k++)
        sum +=
            blur->down[k] * (field_across_at(grid, blur, axis, x, reflect_within(y - k, height)) +
                             field_across_at(grid, blur, axis, x, reflect_within(y + k, height)));
    return field_scale(grid, axis, sum);
}

/* The field, one component that is blurred only across, and a row of noise with its margins. */
size_t displacement_floats(struct extent size)
{
    return (3 * (size_t)size.height + 1) * (size_t)size.width + 2 * (size_t)MAX_FIELD_RADIUS;
}

static void add_pairs(float *restrict sums, const float *before, const float *after, float weight,
                      int count)
{
    for (int i = 0; i < count; i++)
        sums[i] += weight * (before[i] + after[i]);
}

static void blur_across(float *out, float *noise, const struct sampling_grid *grid, int axis, int y)
{
    const struct field_blur *blur = &grid->blur[axis];
    const struct sampling_grid copy = *grid;
    int width = grid->size.width;
    for (int x = 0; x < width; x++)
        noise[x] = field_noise_at(&copy, axis, x, y);
    for (int k = 1; k <= blur->radius; k++) {
        noise[-k] = noise[k];
        noise[width - 1 + k] = noise[width - 1 - k];
    }
    memset(out, 0, (size_t)width * sizeof *out);
    for (int k = 0; k <= blur->radius; k++)
        add_pairs(out, noise - k, noise + k, blur->across[k], width);
}

static void blur_down(float *out, const float *in, const struct sampling_grid *grid, int axis,
                      int y)
{
    const struct field_blur *blur = &grid->blur[axis];
    const struct sampling_grid copy = *grid;
    int width = grid->size.width, height = grid->size.height;
    memset(out, 0, (size_t)width * sizeof *out);
    for (int k = 0; k <= blur->radius; k++)
        add_pairs(out, in + (ptrdiff_t)reflect_within(y - k, height) * width,
                  in + (ptrdiff_t)reflect_within(y + k, height) * width, blur->down[k], width);
    for (int x = 0; x < width; x++)
        out[x] = field_scale(&copy, axis, out[x]);
}

void displacement_fill(const struct sampling_grid *grid, float *room)
{
    ptrdiff_t width = grid->size.width, pixels = width * grid->size.height;
    float *across = room + 2 * pixels, *noise = across + pixels + MAX_FIELD_RADIUS;
    for (int axis = 0; axis < 2; axis++) {
        for (int y = 0; y < grid->size.height; y++)
            blur_across(across + y * width, noise, grid, axis, y);
        for (int y = 0; y < grid->size.height; y++)
            blur_down(room + axis * pixels + y * width, across, grid, axis, y);
    }
}
