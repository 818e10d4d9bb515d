/* Chroma upsampling and colour conversion, for AVX2 and AVX-512. */
#ifndef PRONG_PIXEL_X86_COLOR_H
#define PRONG_PIXEL_X86_COLOR_H

#include "src/pixel/x86/vector.h"

ALWAYS_INLINE vec thrice_plus(vec a, vec b)
{
    return V(add_epi16)(V(add_epi16)(a, a), V(add_epi16)(a, b));
}

static void upsample_row(uint8_t *out, const uint8_t *near, const uint8_t *far, int count,
                         bool vertical)
{
    vec even_bias = V(set1_epi16)((int16_t)upsample_bias(vertical, 0));
    vec odd_bias = V(set1_epi16)((int16_t)upsample_bias(vertical, 1));
    for (ptrdiff_t x = 0; x < count; x += VEC_BYTES / 2) {
        vec columns[3];
        UNROLL
        for (int i = 0; i < 3; i++)
            columns[i] =
                thrice_plus(load_bytes_as_16(near + x + i - 1), load_bytes_as_16(far + x + i - 1));
        vec even = thrice_plus(columns[1], V(add_epi16)(columns[0], even_bias));
        vec odd = thrice_plus(columns[1], V(add_epi16)(columns[2], odd_bias));
        odd = V_BITS(and)(V(slli_epi16)(odd, 4), V(set1_epi16)(-256));
        store(out + 2 * x, V_BITS(or)(V(srli_epi16)(even, 4), odd));
    }
}

/* `chroma` holds signed bytes of Cb and Cr in turn. */
ALWAYS_INLINE vec mix_chroma(vec chroma, int cb_factor, int cr_factor)
{
    return V(maddubs_epi16)(V(set1_epi16)((int16_t)(cr_factor << 8 | cb_factor)), chroma);
}

/* `ycc_to_rgb_pixel` in 16 bits. The factors for red and blue are a quarter of libjpeg's, rounded
 * so that all 256 inputs give the same result. Those for green, 11277 and 23401, are exactly half
 * of libjpeg's, and are applied a byte at a time. */
ALWAYS_INLINE void convert_half(vec luma, vec chroma, vec rgb[RGB_CHANNELS])
{
    vec fine = V(sub_epi16)(mix_chroma(chroma, 11277 % 256, 23401 % 256), V(set1_epi16)(1));
    vec green = V(add_epi16)(mix_chroma(chroma, 11277 / 256, 23401 / 256), V(srai_epi16)(fine, 8));
    rgb[0] = V(add_epi16)(luma, V(mulhrs_epi16)(mix_chroma(chroma, 0, 2), V(set1_epi16)(22970)));
    rgb[1] = V(sub_epi16)(luma, V(mulhrs_epi16)(green, V(set1_epi16)(256)));
    rgb[2] = V(add_epi16)(luma, V(mulhrs_epi16)(mix_chroma(chroma, 2, 0), V(set1_epi16)(29033)));
}

static void ycc_to_rgb(const struct planes *image)
{
    const vec zero = V_BITS(setzero)(), centre = V(set1_epi8)(-128);
    const struct planes planes = *image;
    for (int y = 0; y < planes.height; y++)
        for (ptrdiff_t i = y * planes.stride; i < y * planes.stride + planes.width;
             i += VEC_BYTES) {
            vec luma = load(planes.plane[0] + i);
            vec cb = V_BITS(xor)(load(planes.plane[1] + i), centre);
            vec cr = V_BITS(xor)(load(planes.plane[2] + i), centre);
            vec low[RGB_CHANNELS], high[RGB_CHANNELS];
            convert_half(V(unpacklo_epi8)(luma, zero), V(unpacklo_epi8)(cb, cr), low);
            convert_half(V(unpackhi_epi8)(luma, zero), V(unpackhi_epi8)(cb, cr), high);
            UNROLL
            for (int c = 0; c < RGB_CHANNELS; c++)
                store(planes.plane[c] + i, V(packus_epi16)(low[c], high[c]));
        }
}

#endif
