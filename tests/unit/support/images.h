/* Making and comparing images in tests. */
#ifndef PRONG_TESTS_UNIT_SUPPORT_IMAGES_H
#define PRONG_TESTS_UNIT_SUPPORT_IMAGES_H

#include "tests/unit/support/rng.h"

/* Lays an image out in `memory`, and fills all of that, its slack too, with `rng_pixels`. */
struct planes random_image(struct rng *rng, struct buffer *memory, struct extent size,
                           int channels);

/* Grey gives its one plane for any channel. */
static inline uint8_t *pixel_at(const struct planes *image, int channel, int x, int y)
{
    return image->plane[image->channels == 1 ? 0 : channel] + y * image->stride + x;
}

/* Fails at the first pixel that differs, naming the isa and the case. */
void expect_same_image(const struct planes *actual, const struct planes *expected, const char *isa,
                       const char *description);

#endif
