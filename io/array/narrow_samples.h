/* Samples of a PNG or TIFF that do not fill a whole type. */
#ifndef PRONG_IO_ARRAY_NARROW_SAMPLES_H
#define PRONG_IO_ARRAY_NARROW_SAMPLES_H

#include "src/base/buffer.h"

/* Widens rows of `count` samples of fewer than 16 bits, each of which starts on a byte, to uint8
 * or, above 8 bits, to uint16. The values stay as they are. */
static inline int narrow_samples_widen(const uint8_t *in, size_t rows, size_t count, size_t bits,
                                       struct buffer *out, struct prong_error *err)
{
    if (buffer_reserve(out, rows * count * (bits > 8 ? 2 : 1), err) < 0)
        return -1;
    for (size_t y = 0, index = 0; y < rows; y++) {
        uint32_t held = 0;
        for (size_t x = 0, held_bits = 0; x < count; x++, index++) {
            for (; held_bits < bits; held_bits += 8)
                held = held << 8 | *in++;
            held_bits -= bits;
            uint32_t value = held >> held_bits & ((1U << bits) - 1);
            if (bits > 8)
                ((uint16_t *)out->data)[index] = (uint16_t)value;
            else
                out->data[index] = (uint8_t)value;
        }
    }
    return 0;
}

#endif
