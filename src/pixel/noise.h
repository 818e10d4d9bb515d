/* Noise and erasing, for every device. docs/output.md defines the noise, which the reader makes
 * too. It uses only operations whose rounding IEEE 754 defines exactly. */
#ifndef PRONG_PIXEL_NOISE_H
#define PRONG_PIXEL_NOISE_H

#include "src/base/image.h"
#include "src/base/numbers.h"

#include <math.h>

/* No noise is larger in magnitude. */
#define MAX_NOISE 5.8f

/* A box in which channel c gets value[c] + sigma * noise. */
struct patch {
    struct region box; /* may go outside the image; 0 high where nothing is erased */
    int32_t channels;  /* 1 gives all planes the same */
    uint32_t seed;
    float value[RGB_CHANNELS], sigma;
    int32_t clips; /* whether added noise stops at 0 and 255, or wraps */
};

/* The finaliser of MurmurHash3. */
ANY_DEVICE uint32_t scramble(uint32_t bits)
{
    bits = (bits ^ bits >> 16) * 0x85EBCA6Bu;
    bits = (bits ^ bits >> 13) * 0xC2B2AE35u;
    return bits ^ bits >> 16;
}

/* In (0, 1). */
ANY_DEVICE float unit_of_bits(uint32_t bits)
{
    return ((float)(int32_t)(bits >> 9) + 0.5f) * (1.0f / 8388608);
}

ANY_DEVICE float log_of_unit(float unit)
{
    int32_t bits;
    __builtin_memcpy(&bits, &unit, sizeof bits);
    /* Leaves a mantissa between the square roots of 1/2 and of 2. */
    int32_t exponent = (bits - 0x3F3504F3) >> 23;
    bits -= exponent * (1 << 23);
    __builtin_memcpy(&unit, &bits, sizeof bits);
    float z = (unit - 1.0f) / (unit + 1.0f), zz = z * z;
    float series = 2.0f + zz * (2.0f / 3 + zz * (2.0f / 5 + zz * (2.0f / 7 + zz * (2.0f / 9))));
    return z * series + (float)exponent * 0.69314718f;
}

ANY_DEVICE float cos_of_turn(float turn)
{
    float x = (__builtin_fabsf(turn - 0.5f) * 4.0f - 1.0f) * 1.57079633f, xx = x * x;
    float tail = -1.0f / 5040 + xx * (1.0f / 362880 - xx * (1.0f / 39916800));
    return x * (1.0f + xx * (-1.0f / 6 + xx * (1.0f / 120 + xx * tail)));
}

/* A standard normal, by Box and Muller. */
ANY_DEVICE float noise_at(uint32_t seed, uint32_t index)
{
    uint32_t first = scramble(scramble(index) ^ seed), second = scramble(first + 0x9E3779B9u);
    /* hipcc makes the builtin an instruction that may be off by one bit. */
    return sqrtf(-2.0f * log_of_unit(unit_of_bits(first))) * cos_of_turn(unit_of_bits(second));
}

ANY_DEVICE uint32_t patch_index(const struct patch *patch, int channel, int x, int y)
{
    uint32_t plane = patch->channels == 1 ? 0 : (uint32_t)channel;
    uint32_t row = plane * (uint32_t)patch->box.height + (uint32_t)(y - patch->box.top);
    return row * (uint32_t)patch->box.width + (uint32_t)(x - patch->box.left);
}

ANY_DEVICE float patch_value(const struct patch *patch, int channel, int x, int y)
{
    if (patch->sigma == 0)
        return patch->value[channel];
    return patch->value[channel] +
           noise_at(patch->seed, patch_index(patch, channel, x, y)) * patch->sigma;
}

/* STAGE_NOISE adds a patch's value to the pixel value. STAGE_ERASE adds it to 0, and wraps. */
ANY_DEVICE uint8_t add_to_value(int32_t value, float addend, int32_t clips)
{
    int32_t sum = value + (int32_t)addend;
    return (uint8_t)(clips ? CLAMP(sum, 0, 255) : sum);
}

#endif
