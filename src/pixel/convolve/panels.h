/* The weights as the CPU's vector kernels read them. A panel has the first word of each of some
 * output channels, then the second of each, and so on. Each group starts a new panel. */
#ifndef PRONG_PIXEL_CONVOLVE_PANELS_H
#define PRONG_PIXEL_CONVOLVE_PANELS_H

#include "src/base/error.h"
#include "src/pixel/convolve/arithmetic.h"

#include <stddef.h>

enum { PANEL_CHANNELS = 8, PREFETCHED_WORDS = 512 };

struct panels {
    /* Indexed by the number of taps in a word: one float, or two int8 weights in 16 bits each, or
     * four in 8. Kernel rows are padded with zeros to whole words. */
    uint32_t *words[5];
    int32_t *weight_sums; /* of each output channel, for int8 */
};

/* The index of a channel's first word, where each channel has `terms` words. */
static inline ptrdiff_t panel_start(const struct convolution_shape *shape, ptrdiff_t terms,
                                    int channel)
{
    int in_group = shape->out_channels / shape->groups;
    int place = channel / in_group * ROUND_UP(in_group, PANEL_CHANNELS) + channel % in_group;
    return (place - place % PANEL_CHANNELS) * terms + place % PANEL_CHANNELS;
}

struct convolution;

/* `panels` starts as zeros. Free it after a failure too. */
int panels_make(struct panels *panels, const struct convolution *convolution,
                struct prong_error *err);
void panels_free(struct panels *panels);

#endif
