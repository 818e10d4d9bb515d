#include "src/base/image.h"

#include "src/base/numbers.h"

#include <string.h>

int planes_allocate(struct planes *planes, struct buffer *buffer, struct extent size, int channels,
                    struct prong_error *err)
{
    size_t stride = ROUND_UP((size_t)size.width, BUFFER_ALIGNMENT);
    size_t plane_bytes = stride * (size_t)size.height;
    if (buffer_reserve(buffer, plane_bytes * (size_t)channels, err) < 0)
        return -1;
    *planes = (struct planes){{NULL}, (ptrdiff_t)stride, size.width, size.height, channels};
    for (int c = 0; c < channels; c++)
        planes->plane[c] = buffer->data + plane_bytes * (size_t)c;
    return 0;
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
    *memory = (struct memory_source){
        {{planes.width, planes.height}, planes.channels, memory_select, memory_next_strip}, planes};
    return &memory->source;
}

int image_read_region(struct image_source *source, struct region region, struct buffer *buffer,
                      struct planes *planes, struct prong_error *err)
{
    struct extent size = {region.width, region.height};
    if (planes_allocate(planes, buffer, size, source->channels, err) < 0 ||
        source->select(source, region, err) < 0)
        return -1;
    struct planes strip;
    for (int top = 0; top < region.height; top += strip.height) {
        if (source->next_strip(source, &strip, err) < 0)
            return -1;
        for (int c = 0; c < planes->channels; c++)
            for (int y = 0; y < strip.height; y++)
                memcpy(planes->plane[c] + (top + y) * planes->stride,
                       strip.plane[c] + y * strip.stride, (size_t)region.width);
    }
    return 0;
}
