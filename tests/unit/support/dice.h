/* Seeded inputs for tests. Roll once in each statement where the result must be the same on every
 * compiler: C leaves the order of arguments open. */
#ifndef PRONG_TESTS_DICE_H
#define PRONG_TESTS_DICE_H

#include "src/base/image.h"

struct dice {
    uint64_t state;
};

/* From `least` to `most`, both included. */
int roll(struct dice *dice, int least, int most);

/* The same, but one of the two ends half of the time. */
int roll_edgy(struct dice *dice, int least, int most);

void roll_bytes(struct dice *dice, void *bytes, size_t size);

/* Noise, or only 0 and 255, which drives filters past the range of a pixel. */
void roll_pixels(struct dice *dice, uint8_t *pixels, size_t count);

/* A region of the image that often touches its edges. */
struct region roll_region(struct dice *dice, struct extent image);

#endif
