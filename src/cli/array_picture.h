/* Draws a sample of the float path for prong preview: one slice of each view, as a grid of grey
 * maps with one for each chosen channel. */
#ifndef PRONG_CLI_ARRAY_PICTURE_H
#define PRONG_CLI_ARRAY_PICTURE_H

#include "src/cli/picture.h"

struct array_choice {
    int slice;
    struct chosen_channels {
        int count, channel[MAX_MAPS];
    } view[MAX_ARRAY_VIEWS];
};

/* Checks the options against the store, which may be of images. `channels` is a list such as "0,3",
 * or NULL, and `slice` is -1 for the middle one. */
int array_choice_read(struct array_choice *choice, const struct store *store, const char *channels,
                      int64_t slice, struct prong_error *err);

struct extent array_picture_size(const struct store *store, const struct array_choice *choice,
                                 int view);

/* Any mask tints the maps of the first view. */
void array_picture_draw(struct canvas canvas, const struct store *store,
                        const struct array_choice *choice, int view, const uint8_t *sample);

#endif
