/* The store: flips, a last table, normalisation, erasing, convolutions, cast and layout. */
#include "src/pixel/convolve/convolution.h"
#include "src/render/parts.h"

#include <string.h>

/* Interleaving goes through all channels for this many pixels at a time. */
enum { PIXELS_IN_CACHE = 64 };

/* Dense values of any type, in either layout. */
struct values {
    uint8_t *first;
    enum dtype dtype;
    enum layout layout;
    struct extent size;
    int channels;
};

static size_t pixels_in(struct extent size)
{
    return (size_t)size.width * (size_t)size.height;
}

static void write_planar(const struct kernels *kernels, const struct values *out,
                         const struct planes *image, const uint8_t *pixel_table,
                         const uint32_t *table)
{
    size_t pixels = pixels_in(out->size), bytes = dtype_bytes[out->dtype];
    for (int c = 0; c < out->channels; c++) {
        uint8_t *to = out->first + (size_t)c * pixels * bytes;
        const uint8_t *from = image->plane[c % image->channels];
        if (out->dtype != DTYPE_UINT8)
            kernels->look_up(to, bytes, from, pixels, table + (size_t)c * PIXEL_VALUES, 1);
        else if (pixel_table)
            kernels->map_values(to, from, pixels, pixel_table);
        else
            memcpy(to, from, pixels);
    }
}

static int write_pixels(struct renderer *renderer, const struct values *out,
                        const struct planes *image, const struct view_plan *plan,
                        const uint32_t *table, struct prong_error *err)
{
    const struct kernels *kernels = renderer->kernels;
    const uint8_t *pixel_table = plan->has_table ? plan->table : NULL;
    uint32_t combined[RGB_CHANNELS * PIXEL_VALUES];
    if (pixel_table && out->dtype != DTYPE_UINT8) {
        for (size_t i = 0; i < COUNT_OF(combined); i++)
            combined[i] = table[i - i % PIXEL_VALUES + pixel_table[i % PIXEL_VALUES]];
        table = combined;
    }
    if (out->layout == LAYOUT_NCHW || out->channels == 1) {
        write_planar(kernels, out, image, pixel_table, table);
        return 0;
    }
    size_t pixels = pixels_in(out->size), count = RGB_CHANNELS * pixels;
    bool converts = out->dtype != DTYPE_UINT8;
    if ((converts || pixel_table) && buffer_reserve(&renderer->scratch, count, err) < 0)
        return -1;
    uint8_t *merged = converts || pixel_table ? renderer->scratch.data : out->first;
    kernels->merge_rgb(merged, image->plane[0], image->plane[1 % image->channels],
                       image->plane[2 % image->channels], pixels);
    if (converts)
        kernels->look_up(out->first, dtype_bytes[out->dtype], merged, count, table, RGB_CHANNELS);
    else if (pixel_table)
        kernels->map_values(out->first, merged, count, pixel_table);
    return 0;
}

/* Writes to consecutive pixels of one channel. */
static void write_floats(const struct kernels *kernels, const struct values *out, int channel,
                         size_t pixel, const float *from, size_t count)
{
    bool is_planar = out->layout == LAYOUT_NCHW, to_bfloat = out->dtype == DTYPE_BFLOAT16;
    size_t stride = is_planar ? 1 : (size_t)out->channels;
    size_t first = pixel * stride + (size_t)channel * (is_planar ? pixels_in(out->size) : 1);
    if (out->dtype == DTYPE_FLOAT32) {
        for (size_t i = 0; i < count; i++)
            ((float *)out->first)[first + i * stride] = from[i];
        return;
    }
    uint16_t *halves = (uint16_t *)out->first + first, run[PIXELS_IN_CACHE];
    if (is_planar)
        kernels->cast_floats_to_16(halves, from, count, to_bfloat);
    for (size_t done = 0; !is_planar && done < count; done += PIXELS_IN_CACHE) {
        size_t length = MIN(count - done, PIXELS_IN_CACHE);
        kernels->cast_floats_to_16(run, from + done, length, to_bfloat);
        for (size_t i = 0; i < length; i++)
            halves[(done + i) * stride] = run[i];
    }
}

static int erase(struct renderer *renderer, const struct values *out, const struct patch *patch,
                 struct prong_error *err)
{
    struct region box = patch->box;
    if (buffer_reserve(&renderer->scratch, (size_t)box.width * sizeof(float), err) < 0)
        return -1;
    float *row = (float *)renderer->scratch.data;
    for (int c = 0; c < out->channels; c++)
        for (int y = box.top; y < box.top + box.height; y++) {
            renderer->kernels->patch_row(row, patch, c, box.left, y, box.width);
            write_floats(renderer->kernels, out, c,
                         (size_t)y * (size_t)out->size.width + (size_t)box.left, row,
                         (size_t)box.width);
        }
    return 0;
}

static int reserve_floats(struct values *values, struct buffer *buffer, struct prong_error *err)
{
    if (buffer_reserve(buffer, pixels_in(values->size) * (size_t)values->channels * sizeof(float),
                       err) < 0)
        return -1;
    values->first = buffer->data;
    return 0;
}

/* `in` is in the first of `renderer->stored`. */
static int convolve(struct renderer *renderer, const struct values *out, struct values in,
                    const struct chain *chain, struct prong_error *err)
{
    renderer_add_time(renderer, WORK_STORE);
    for (int i = 0; i < chain->convolution_count; i++) {
        const struct convolution *convolution = chain->convolution[i];
        struct values next = {.first = out->first,
                              .dtype = DTYPE_FLOAT32,
                              .layout = LAYOUT_NCHW,
                              .size = in.size,
                              .channels = convolution->shape.out_channels};
        bool is_final = i == chain->convolution_count - 1 && out->dtype == next.dtype &&
                        out->layout == next.layout;
        if (convolution_resize(convolution, &next.size, err) < 0 ||
            (!is_final && reserve_floats(&next, &renderer->stored[1 - i % 2], err) < 0) ||
            convolution_apply(convolution, renderer->kernels, (const float *)in.first, in.size,
                              (float *)next.first, &renderer->scratch, err) < 0)
            return -1;
        in = next;
    }
    size_t pixels = pixels_in(in.size), run = out->layout == LAYOUT_NCHW ? pixels : PIXELS_IN_CACHE;
    for (size_t pixel = 0; in.first != out->first && pixel < pixels; pixel += run)
        for (int c = 0; c < in.channels; c++)
            write_floats(renderer->kernels, out, c, pixel,
                         (const float *)in.first + (size_t)c * pixels + pixel,
                         MIN(run, pixels - pixel));
    renderer_add_time(renderer, WORK_CONVOLVE);
    return 0;
}

int render_store(struct renderer *renderer, struct planes image, const struct view_plan *plan,
                 const struct store *store, const struct view_store *view, uint8_t *out,
                 struct prong_error *err)
{
    const struct chain *chain = view->chain;
    struct extent size = {image.width, image.height};
    if (plan->flips_x || plan->flips_y || image.stride != image.width) {
        struct planes in = image;
        if (planes_allocate_other(&image, renderer->result, &in, size, err) < 0)
            return -1;
        planes_copy_flipped(renderer->kernels, &image, &in, plan->flips_x, plan->flips_y);
    }
    bool convolves = chain && chain->convolution_count;
    struct values stored = {.first = out,
                            .dtype = store->dtype,
                            .layout = store->layout,
                            .size = convolves ? view->size : size,
                            .channels = view->channels},
                  first = stored;
    if (convolves) {
        first = (struct values){.first = NULL,
                                .dtype = DTYPE_FLOAT32,
                                .layout = LAYOUT_NCHW,
                                .size = size,
                                .channels = chain->pixel_channels};
        if (reserve_floats(&first, &renderer->stored[0], err) < 0)
            return -1;
    }
    if (write_pixels(renderer, &first, &image, plan, view->table, err) < 0)
        return -1;
    for (int i = 0; chain && i < chain->erasure_count; i++)
        if (plan->erasure[i].box.height && erase(renderer, &first, &plan->erasure[i], err) < 0)
            return -1;
    return convolves ? convolve(renderer, &stored, first, chain, err) : 0;
}
