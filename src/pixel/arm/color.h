/* Chroma upsampling and colour conversion, in NEON. */
#ifndef PRONG_PIXEL_ARM_COLOR_H
#define PRONG_PIXEL_ARM_COLOR_H

#include "src/pixel/arm/vector.h"

ALWAYS_INLINE uint16x8_t mix_rows(const uint8_t *near, const uint8_t *far)
{
    return vmlal_u8(vmovl_u8(vld1_u8(far)), vld1_u8(near), vdup_n_u8(3));
}

static void upsample_row(uint8_t *out, const uint8_t *near, const uint8_t *far, int count,
                         bool vertical)
{
    uint16x8_t even_bias = vdupq_n_u16((uint16_t)upsample_bias(vertical, 0));
    uint16x8_t odd_bias = vdupq_n_u16((uint16_t)upsample_bias(vertical, 1));
    uint16x8_t left = mix_rows(near - 1, far - 1);
    for (ptrdiff_t x = 0; x < count; x += 8) {
        uint16x8_t next = mix_rows(near + x + 7, far + x + 7);
        uint16x8_t middle = vextq_u16(left, next, 1), right = vextq_u16(left, next, 2);
        uint8x8x2_t pixels = {{vshrn_n_u16(vmlaq_n_u16(vaddq_u16(left, even_bias), middle, 3), 4),
                               vshrn_n_u16(vmlaq_n_u16(vaddq_u16(right, odd_bias), middle, 3), 4)}};
        vst2_u8(out + 2 * x, pixels);
        left = next;
    }
}

ALWAYS_INLINE int16x8_t centre_chroma(uint8x8_t chroma)
{
    return vreinterpretq_s16_u16(vsubl_u8(chroma, vdup_n_u8(128)));
}

ALWAYS_INLINE uint8x8_t add_to_luma(uint8x8_t luma, int16x8_t change)
{
    return vqmovun_s16(vreinterpretq_s16_u16(vaddw_u8(vreinterpretq_u16_s16(change), luma)));
}

/* `ycc_to_rgb_pixel` in 16 bits. The factors for red and blue are a quarter of libjpeg's, rounded
 * so that all 256 inputs give the same result. Those for green are exactly half of libjpeg's. */
ALWAYS_INLINE void convert_half(uint8x8_t luma, uint8x8_t blue, uint8x8_t red,
                                uint8x8_t rgb[RGB_CHANNELS])
{
    int16x8_t cb = centre_chroma(blue), cr = centre_chroma(red);
    int32x4_t low = vmlal_n_s16(vmull_n_s16(vget_low_s16(cb), -11277), vget_low_s16(cr), -23401);
    int32x4_t high = vmlal_high_n_s16(vmull_high_n_s16(cb, -11277), cr, -23401);
    rgb[0] = add_to_luma(luma, vqrdmulhq_n_s16(vaddq_s16(cr, cr), 22970));
    rgb[1] = add_to_luma(luma, vrshrn_high_n_s32(vrshrn_n_s32(low, 15), high, 15));
    rgb[2] = add_to_luma(luma, vqrdmulhq_n_s16(vaddq_s16(cb, cb), 29033));
}

static void ycc_to_rgb(const struct planes *image)
{
    const struct planes planes = *image;
    for (int y = 0; y < planes.height; y++)
        for (ptrdiff_t i = y * planes.stride; i < y * planes.stride + planes.width;
             i += VEC_BYTES) {
            uint8x16_t luma = vld1q_u8(planes.plane[0] + i);
            uint8x16_t cb = vld1q_u8(planes.plane[1] + i), cr = vld1q_u8(planes.plane[2] + i);
            uint8x8_t low[RGB_CHANNELS], high[RGB_CHANNELS];
            convert_half(vget_low_u8(luma), vget_low_u8(cb), vget_low_u8(cr), low);
            convert_half(vget_high_u8(luma), vget_high_u8(cb), vget_high_u8(cr), high);
            UNROLL
            for (int c = 0; c < RGB_CHANNELS; c++)
                vst1q_u8(planes.plane[c] + i, vcombine_u8(low[c], high[c]));
        }
}

#endif
