#include "io/decode/orientation.h"

#include "src/base/numbers.h"

/* A transposed strip takes a whole cache line from each stored row. */
enum { STRIP_ROWS = BUFFER_ALIGNMENT };

static int select_region(struct image_source *source, struct region region, struct prong_error *err)
{
    struct oriented_source *oriented = (struct oriented_source *)source;
    struct region stored = region;
    if (oriented->transposes)
        stored = (struct region){region.top, region.left, region.height, region.width};
    if (oriented->mirrors_x)
        stored.left = oriented->stored->size.width - stored.left - stored.width;
    if (oriented->mirrors_y)
        stored.top = oriented->stored->size.height - stored.top - stored.height;
    oriented->next_row = 0;
    if (image_read_region(oriented->stored, stored, &oriented->region_memory, &oriented->region,
                          err) < 0)
        return -1;
    struct extent strip = {region.width, MIN(region.height, STRIP_ROWS)};
    return planes_allocate(&oriented->strip, &oriented->strip_memory, strip, source->channels, err);
}

static int next_strip(struct image_source *source, struct planes *strip, struct prong_error *err)
{
    (void)err;
    struct oriented_source *oriented = (struct oriented_source *)source;
    const struct planes *in = &oriented->region;
    ptrdiff_t corner = (oriented->mirrors_x ? in->width - 1 : 0) +
                       (oriented->mirrors_y ? (in->height - 1) * in->stride : 0);
    ptrdiff_t stride_x = oriented->mirrors_x ? -1 : 1;
    ptrdiff_t stride_y = oriented->mirrors_y ? -in->stride : in->stride;
    ptrdiff_t across = oriented->transposes ? stride_y : stride_x;
    ptrdiff_t down = oriented->transposes ? stride_x : stride_y;

    *strip = oriented->strip;
    int rows = oriented->transposes ? in->width : in->height, width = strip->width;
    strip->height = MIN(rows - oriented->next_row, STRIP_ROWS);
    for (int c = 0; c < strip->channels; c++)
        for (int y = 0; y < strip->height; y++) {
            const uint8_t *from = in->plane[c] + corner + (oriented->next_row + y) * down;
            uint8_t *to = strip->plane[c] + y * strip->stride;
            for (int x = 0; x < width; x++)
                to[x] = from[x * across];
        }
    oriented->next_row += strip->height;
    return 0;
}

struct image_source *oriented_source_open(struct oriented_source *oriented,
                                          struct image_source *stored, int orientation)
{
    if (orientation <= ORIENTATION_UPRIGHT)
        return stored;
    oriented->stored = stored;
    oriented->transposes = orientation >= 5;
    oriented->mirrors_x = orientation == 2 || orientation == 3 || orientation >= 7;
    oriented->mirrors_y =
        orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
    struct extent size = stored->size;
    if (oriented->transposes)
        size = (struct extent){size.height, size.width};
    oriented->source = (struct image_source){.size = size,
                                             .channels = stored->channels,
                                             .select = select_region,
                                             .next_strip = next_strip};
    return &oriented->source;
}

void oriented_source_free(struct oriented_source *oriented)
{
    buffer_free(&oriented->region_memory);
    buffer_free(&oriented->strip_memory);
}
