#include "src/base/image.h"

#include "src/base/numbers.h"

#include <string.h>

/* Kernels count the pixels of a plane, and its margins, in 32 bits. */
enum { MAX_WORKING_PIXELS = 1 << 28 };

int planes_allocate(struct planes *planes, struct buffer *buffer, struct extent size, int channels,
                    struct prong_error *err)
{
    size_t stride = ROUND_UP((size_t)size.width, BUFFER_ALIGNMENT);
    size_t plane_bytes = stride * (size_t)size.height;
    if (buffer_reserve(buffer, plane_bytes * (size_t)channels, err) < 0)
        return -1;
    *planes = (struct planes){.stride = (ptrdiff_t)stride,
                              .width = size.width,
                              .height = size.height,
                              .channels = channels};
    for (int c = 0; c < channels; c++)
        planes->plane[c] = buffer->data + plane_bytes * (size_t)c;
    return 0;
}

int planes_allocate_dense(struct planes *planes, struct buffer *buffer, struct extent size,
                          struct prong_error *err)
{
    size_t pixels = (size_t)size.width * (size_t)size.height;
    if (pixels > MAX_WORKING_PIXELS)
        return fail_with(err, "an op would work on %d x %d pixels; crop or shrink before it",
                         size.width, size.height);
    size_t plane_bytes = ROUND_UP(pixels, BUFFER_ALIGNMENT);
    if (buffer_reserve(buffer, RGB_CHANNELS * plane_bytes, err) < 0)
        return -1;
    *planes = planes_without_gaps(buffer->data, size);
    for (size_t c = 1; c < RGB_CHANNELS; c++)
        planes->plane[c] = buffer->data + c * plane_bytes;
    return 0;
}

void planes_add_color(struct planes *planes)
{
    for (; planes->channels < RGB_CHANNELS; planes->channels++)
        memcpy(planes->plane[planes->channels], planes->plane[0],
               (size_t)(planes->stride * planes->height));
}

static int memory_select(struct image_source *source, struct region region, struct prong_error *err)
{
    (void)err;
    struct memory_source *memory = (struct memory_source *)source;
    memory->planes = planes_crop(memory->planes, region);
    return 0;
}

static int memory_next_strip(struct image_source *source, struct planes *strip,
                             struct prong_error *err)
{
    (void)err;
    *strip = ((struct memory_source *)source)->planes;
    return 0;
}

struct image_source *memory_source_open(struct memory_source *memory, struct planes planes)
{
    *memory = (struct memory_source){.source = {.size = {planes.width, planes.height},
                                                .channels = planes.channels,
                                                .select = memory_select,
                                                .next_strip = memory_next_strip},
                                     .planes = planes};
    return &memory->source;
}

int image_read_strips(struct image_source *source, const struct planes *planes,
                      struct prong_error *err)
{
    struct planes strip;
    for (int top = 0; top < planes->height; top += strip.height) {
        if (source->next_strip(source, &strip, err) < 0)
            return -1;
        for (int c = 0; c < planes->channels; c++)
            for (int y = 0; y < strip.height; y++)
                memcpy(planes->plane[c] + (top + y) * planes->stride,
                       strip.plane[c] + y * strip.stride, (size_t)planes->width);
    }
    return 0;
}

int image_read_region(struct image_source *source, struct region region, struct buffer *buffer,
                      struct planes *planes, struct prong_error *err)
{
    struct extent size = {region.width, region.height};
    if (planes_allocate(planes, buffer, size, source->channels, err) < 0 ||
        source->select(source, region, err) < 0)
        return -1;
    return image_read_strips(source, planes, err);
}
