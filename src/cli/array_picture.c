#include "src/cli/array_picture.h"

#include "src/cli/overlay.h"

#include <stdlib.h>

enum { DEFAULT_MAPS = 4 };

static int read_channels(struct chosen_channels *chosen, const char *text, int channels,
                         struct prong_error *err)
{
    chosen->count = 0;
    for (const char *at = text;;) {
        char *end;
        long long channel = strtoll(at, &end, 10);
        if (end == at || (*end && *end != ',') || chosen->count == MAX_MAPS)
            return fail_with(err, "--channels must be up to %d numbers such as 0,3,7, not '%s'",
                             MAX_MAPS, text);
        if (channel < 0 || channel >= channels)
            return fail_with(err, "--channels names %lld, and the recipe gives channels 0 to %d",
                             channel, channels - 1);
        chosen->channel[chosen->count++] = (int)channel;
        if (!*end)
            return 0;
        at = end + 1;
    }
}

int array_choice_read(struct array_choice *choice, const struct store *store, const char *channels,
                      int64_t slice, struct prong_error *err)
{
    if (!store->is_array && channels)
        return fail_with(err, "--channels is for arrays, and these samples are 8-bit images");
    if (slice >= 0 && !store->depth)
        return fail_with(err, "--slice is for volumes, and these samples are 2-D");
    if (slice >= store->depth)
        return fail_with(err, "--slice is %lld, and the recipe gives slices 0 to %d",
                         (long long)slice, store->depth - 1);
    choice->slice = slice < 0 ? store->depth / 2 : (int)slice;
    for (int view = 0; store->is_array && view < store->view_count; view++) {
        struct chosen_channels *chosen = &choice->view[view];
        int count = store->view[view].channels;
        for (chosen->count = 0; chosen->count < MIN(count, DEFAULT_MAPS); chosen->count++)
            chosen->channel[chosen->count] = chosen->count;
        if (channels && count == store->view->channels &&
            read_channels(chosen, channels, count, err) < 0)
            return -1;
    }
    return 0;
}

struct extent array_picture_size(const struct store *store, const struct array_choice *choice,
                                 int view)
{
    return grid_size(choice->view[view].count, store->view[view].size);
}

void array_picture_draw(struct canvas canvas, const struct store *store,
                        const struct array_choice *choice, int view, const uint8_t *sample)
{
    const struct chosen_channels *chosen = &choice->view[view];
    struct extent size = store->view[view].size;
    size_t slice_start = (size_t)choice->slice * (size_t)size.height * (size_t)size.width;
    for (int map = 0; map < chosen->count; map++) {
        struct canvas cell = grid_cell(canvas, chosen->count, size, map);
        picture_draw_map(cell, store, &store->view[view], sample, chosen->channel[map],
                         choice->slice);
        if (view == 0 && store->mask_bytes)
            overlay_mask(cell, size, sample + store->mask_offset + slice_start * sizeof(uint16_t));
    }
}
