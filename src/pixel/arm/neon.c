#include "src/pixel/arm/color.h"
#include "src/pixel/arm/map_values.h"
#include "src/pixel/arm/resize.h"
#include "src/pixel/arm/tiles.h"
#include "src/pixel/isas.h"
#include "src/pixel/stencil_stages.h"
#include "src/pixel/warp_stage.h"

void kernels_add_neon(struct kernels *kernels)
{
    add_portable(kernels);
    add_point_stages(kernels);
    add_stencil_stages(kernels);
    kernels->stage[STAGE_WARP] = warp_image;
    kernels->map_values = map_values;
    kernels->resize_across = resize_across;
    kernels->resize_down = resize_down;
    kernels->decode_tiles = decode_tiles;
    kernels->transform_tiles = transform_tiles;
    kernels->upsample_row = upsample_row;
    kernels->ycc_to_rgb = ycc_to_rgb;
}
