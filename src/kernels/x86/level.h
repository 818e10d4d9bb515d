/* All x86 kernels, for the instruction set that the including file is compiled for. */
#ifndef PRONG_KERNELS_X86_LEVEL_H
#define PRONG_KERNELS_X86_LEVEL_H

#include "src/kernels/levels.h"
#include "src/kernels/stencil_stages.h"
#include "src/kernels/warp_stage.h"
#include "src/kernels/x86/color.h"
#include "src/kernels/x86/levels_map.h"
#include "src/kernels/x86/resize.h"
#include "src/kernels/x86/tiles.h"

static void add_x86(struct kernels *kernels)
{
    add_portable(kernels);
    add_point_stages(kernels);
    add_stencil_stages(kernels);
    kernels->stage[STAGE_WARP] = warp_image;
    kernels->map_levels = map_levels;
    kernels->resize_across = resize_across;
    kernels->resize_down = resize_down;
    kernels->decode_tiles = decode_tiles;
    kernels->transform_tiles = transform_tiles;
    kernels->upsample_row = upsample_row;
    kernels->ycc_to_rgb = ycc_to_rgb;
}

#endif
