#include "io/decode/orientation.h"

#include "src/base/numbers.h"

/* A transposed strip takes a whole cache line from each stored row. */
enum { STRIP_ROWS = BUFFER_ALIGNMENT };

static int select_region(struct image_source *source, struct region region, struct prong_error *err)
{
    struct turned_source *turned = (struct turned_source *)source;
    struct region stored = region;
    if (turned->transposes)
        stored = (struct region){region.top, region.left, region.height, region.width};
    if (turned->mirrors_x)
        stored.left = turned->stored->size.width - stored.left - stored.width;
    if (turned->mirrors_y)
        stored.top = turned->stored->size.height - stored.top - stored.height;
    turned->next_row = 0;
    if (image_read_region(turned->stored, stored, &turned->region_memory, &turned->region, err) < 0)
        return -1;
    struct extent strip = {region.width, MIN(region.height, STRIP_ROWS)};
    return planes_allocate(&turned->strip, &turned->strip_memory, strip, source->channels, err);
}

static int next_strip(struct image_source *source, struct planes *strip, struct prong_error *err)
{
    (void)err;
    struct turned_source *turned = (struct turned_source *)source;
    const struct planes *in = &turned->region;
    ptrdiff_t corner = (turned->mirrors_x ? in->width - 1 : 0) +
                       (turned->mirrors_y ? (in->height - 1) * in->stride : 0);
    ptrdiff_t step_x = turned->mirrors_x ? -1 : 1;
    ptrdiff_t step_y = turned->mirrors_y ? -in->stride : in->stride;
    ptrdiff_t across = turned->transposes ? step_y : step_x;
    ptrdiff_t down = turned->transposes ? step_x : step_y;

    *strip = turned->strip;
    int rows = turned->transposes ? in->width : in->height, width = strip->width;
    strip->height = MIN(rows - turned->next_row, STRIP_ROWS);
    for (int c = 0; c < strip->channels; c++)
        for (int y = 0; y < strip->height; y++) {
            const uint8_t *from = in->plane[c] + corner + (turned->next_row + y) * down;
            uint8_t *to = strip->plane[c] + y * strip->stride;
            for (int x = 0; x < width; x++)
                to[x] = from[x * across];
        }
    turned->next_row += strip->height;
    return 0;
}

struct image_source *turned_source_open(struct turned_source *turned, struct image_source *stored,
                                        int orientation)
{
    if (orientation <= ORIENTATION_UPRIGHT)
        return stored;
    turned->stored = stored;
    turned->transposes = orientation >= 5;
    turned->mirrors_x = orientation == 2 || orientation == 3 || orientation >= 7;
    turned->mirrors_y =
        orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
    struct extent size = stored->size;
    if (turned->transposes)
        size = (struct extent){size.height, size.width};
    turned->source = (struct image_source){.size = size,
                                           .channels = stored->channels,
                                           .select = select_region,
                                           .next_strip = next_strip};
    return &turned->source;
}

void turned_source_free(struct turned_source *turned)
{
    buffer_free(&turned->region_memory);
    buffer_free(&turned->strip_memory);
}
