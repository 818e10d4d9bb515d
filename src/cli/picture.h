/* Draws one stored view of a sample as RGB pixels, for prong preview. */
#ifndef PRONG_CLI_PICTURE_H
#define PRONG_CLI_PICTURE_H

#include "src/engine/sampler.h"

/* Between the views of a sample, and between the feature maps of a view. */
enum { PICTURE_GAP = 2 };

enum { MAX_MAPS = 64 };

/* The part of an interleaved RGB image that starts at the pixel `origin`. */
struct canvas {
    uint8_t *origin;
    size_t stride;
};

static inline struct canvas canvas_at(struct canvas canvas, int64_t x, int64_t y)
{
    canvas.origin += (size_t)y * canvas.stride + (size_t)x * RGB_CHANNELS;
    return canvas;
}

/* A grid of `maps` pictures of one size, which is about square. */
struct extent grid_size(int maps, struct extent size);
struct canvas grid_cell(struct canvas canvas, int maps, struct extent size, int map);

/* Draws one slice of a channel in grey, from black at its minimum to white at its maximum. NaN and
 * infinities are magenta. */
void picture_draw_map(struct canvas canvas, const struct store *store,
                      const struct view_store *view, const uint8_t *sample, int channel, int slice);

/* For a view whose pixels, or feature maps, have the size `size`. */
struct extent picture_size(const struct pipeline *pipeline, int view, struct extent size);

/* Draws a view of `sample`, which the sampler has just rendered. Normalisation is undone, and
 * erasing that is left to the reader is applied. The channels of a convolution become a grid of
 * grey maps, each stretched from black to white. */
void picture_draw(struct canvas canvas, const struct sampler *sampler, int view,
                  const uint8_t *sample);

#endif
