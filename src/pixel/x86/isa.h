/* All x86 kernels, for the instruction set that the including file is compiled for. */
#ifndef PRONG_PIXEL_X86_ISA_H
#define PRONG_PIXEL_X86_ISA_H

#include "src/pixel/isas.h"
#include "src/pixel/stencil_stages.h"
#include "src/pixel/warp_stage.h"
#include "src/pixel/x86/color.h"
#include "src/pixel/x86/map_values.h"
#include "src/pixel/x86/resize.h"
#include "src/pixel/x86/tiles.h"

static void fill(uint8_t *out, uint8_t value, size_t count)
{
    const vec values = V(set1_epi8)((char)value);
    if (count < VEC_BYTES) {
        memset(out, value, count);
        return;
    }
    for (size_t i = 0; i < count; i += VEC_BYTES)
        store_and_prefetch(out + MIN(i, count - VEC_BYTES), values);
}

static void add_x86(struct kernels *kernels)
{
    add_portable(kernels);
    add_point_stages(kernels);
    add_stencil_stages(kernels);
    kernels->stage[STAGE_WARP] = warp_image;
    kernels->fill = fill;
    kernels->map_values = map_values;
    kernels->prepare_taps = prepare_taps;
    kernels->resize_across = resize_across;
    kernels->resize_down = resize_down;
    kernels->decode_tiles = decode_tiles;
    kernels->transform_tiles = transform_tiles;
    kernels->upsample_row = upsample_row;
    kernels->ycc_to_rgb = ycc_to_rgb;
}

#endif
