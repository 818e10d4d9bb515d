#include "tests/unit/support/dice.h"

#include "src/base/numbers.h"

#include <string.h>

/* SplitMix64. */
static uint64_t roll_bits(struct dice *dice)
{
    uint64_t bits = dice->state += 0x9E3779B97F4A7C15;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
    return bits ^ bits >> 31;
}

int roll(struct dice *dice, int least, int most)
{
    return least + (int)(roll_bits(dice) % ((uint64_t)(most - least) + 1));
}

int roll_edgy(struct dice *dice, int least, int most)
{
    int choice = roll(dice, 0, 3);
    return choice == 0 ? least : choice == 1 ? most : roll(dice, least, most);
}

void roll_bytes(struct dice *dice, void *bytes, size_t size)
{
    for (size_t done = 0; done < size; done += sizeof(uint64_t)) {
        uint64_t bits = roll_bits(dice);
        memcpy((uint8_t *)bytes + done, &bits, MIN(size - done, sizeof bits));
    }
}

void roll_pixels(struct dice *dice, uint8_t *pixels, size_t count)
{
    roll_bytes(dice, pixels, count);
    if (roll(dice, 0, 2) == 0)
        for (size_t i = 0; i < count; i++)
            pixels[i] = pixels[i] & 1 ? 255 : 0;
}

struct region roll_region(struct dice *dice, struct extent image)
{
    struct region region;
    region.width = roll_edgy(dice, 1, image.width);
    region.height = roll_edgy(dice, 1, image.height);
    region.left = roll_edgy(dice, 0, image.width - region.width);
    region.top = roll_edgy(dice, 0, image.height - region.height);
    return region;
}
