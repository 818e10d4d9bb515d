/* Looks bytes up in a table of 256, with x86 shuffles. */
#ifndef PRONG_PIXEL_X86_MAP_VALUES_H
#define PRONG_PIXEL_X86_MAP_VALUES_H

#include "src/pixel/x86/vector.h"

#ifdef ICELAKE

enum { TABLE_PARTS = 4 };

ALWAYS_INLINE vec table_part(const uint8_t *table, ptrdiff_t part)
{
    return load(table + part * VEC_BYTES);
}

ALWAYS_INLINE vec map_vector(const vec *parts, vec values)
{
    return _mm512_mask_blend_epi8(_mm512_movepi8_mask(values),
                                  _mm512_permutex2var_epi8(parts[0], values, parts[1]),
                                  _mm512_permutex2var_epi8(parts[2], values, parts[3]));
}

#else

enum { TABLE_PARTS = 16 };

/* Sixteen entries in every 128 bits, XORed with the sixteen before them in the same half of the
 * table. */
ALWAYS_INLINE vec table_part(const uint8_t *table, ptrdiff_t part)
{
    static const int32_t same_place[4] = {0};
    vec entries = load_apart(table + 16 * part, same_place, 1);
    return part % 8 ? V_BITS(xor)(entries, load_apart(table + 16 * (part - 1), same_place, 1))
                    : entries;
}

/* A shuffle gives 0 for a negative index, so the parts after the one that holds a value drop out,
 * and the XOR of the others is its entry. */
ALWAYS_INLINE vec map_vector(const vec *parts, vec values)
{
    vec mapped = V_BITS(setzero)(), low = values, high = V_BITS(xor)(values, V(set1_epi8)(-128));
    UNROLL
    for (int part = 0; part < 8; part++) {
        mapped = V_BITS(xor)(mapped, V_BITS(xor)(V(shuffle_epi8)(parts[part], low),
                                                 V(shuffle_epi8)(parts[part + 8], high)));
        low = V(subs_epi8)(low, V(set1_epi8)(16));
        high = V(subs_epi8)(high, V(set1_epi8)(16));
    }
    return mapped;
}

#endif

static void map_values(uint8_t *out, const uint8_t *in, size_t count, const uint8_t *table)
{
    vec parts[TABLE_PARTS];
    for (int part = 0; part < TABLE_PARTS; part++)
        parts[part] = table_part(table, part);
    size_t i = 0;
    for (; i + VEC_BYTES <= count; i += VEC_BYTES)
        store(out + i, map_vector(parts, load(in + i)));
    for (; i < count; i++)
        out[i] = table[in[i]];
}

#endif
