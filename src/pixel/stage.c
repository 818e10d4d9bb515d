#include "src/pixel/stage.h"

const struct stage_traits stage_traits[STAGE_KIND_COUNT] = {
    [STAGE_PASS] = {.name = "resize", .op_class = CLASS_GEOMETRY},
    [STAGE_WARP] = {.name = "warp", .op_class = CLASS_GEOMETRY},
    [STAGE_TABLE] = {.name = "table", .op_class = CLASS_TABLE},
    [STAGE_GREY] = {.name = "grey", .op_class = CLASS_MIX},
    [STAGE_SATURATION] = {.name = "saturation", .op_class = CLASS_MIX},
    [STAGE_HUE] = {.name = "hue", .op_class = CLASS_MIX},
    [STAGE_NOISE] = {.name = "noise", .op_class = CLASS_PAINT},
    [STAGE_ERASE] = {.name = "erase", .op_class = CLASS_PAINT},
    [STAGE_SHARPNESS] = {.name = "sharpness", .op_class = CLASS_STENCIL},
    [STAGE_GAUSSIAN] = {.name = "gaussian", .op_class = CLASS_STENCIL},
    [STAGE_BOX_BLUR] = {.name = "box blur", .op_class = CLASS_STENCIL},
    [STAGE_CONTRAST] = {.name = "contrast", .op_class = CLASS_STATISTIC},
    [STAGE_AUTOCONTRAST] = {.name = "autocontrast", .op_class = CLASS_STATISTIC},
    [STAGE_EQUALIZE] = {.name = "equalize", .op_class = CLASS_STATISTIC},
    [STAGE_PERMUTE] = {.name = "permute", .op_class = CLASS_MIX},
    [STAGE_GRID] = {.name = "grid", .op_class = CLASS_GEOMETRY},
    /* As with geometry, no step may move past it. */
    [STAGE_BRANCH] = {.name = "branch", .op_class = CLASS_GEOMETRY},
    [STAGE_TENSOR_SATURATION] = {.name = "saturation", .op_class = CLASS_MIX},
    [STAGE_TENSOR_SHARPNESS] = {.name = "sharpness", .op_class = CLASS_STENCIL},
    [STAGE_TENSOR_CONTRAST] = {.name = "contrast", .op_class = CLASS_STATISTIC},
    [STAGE_TENSOR_AUTOCONTRAST] = {.name = "autocontrast", .op_class = CLASS_STATISTIC},
};

struct extent stage_halo(const struct stage *stage)
{
    if (stage->kind == STAGE_GAUSSIAN)
        return (struct extent){stage->gaussian.x.radius, stage->gaussian.y.radius};
    int halo = stage->kind == STAGE_BOX_BLUR ? BOX_PASSES * (stage->box_blur.radius + 1)
                                             : stage_traits[stage->kind].op_class == CLASS_STENCIL;
    return (struct extent){halo, halo};
}

static bool is_colored(const uint8_t *fill)
{
    return fill[0] != fill[1] || fill[0] != fill[2];
}

bool stage_adds_color(const struct stage *stage)
{
    const struct patch *patch = &stage->patch;
    if (stage_traits[stage->kind].op_class == CLASS_PAINT)
        return patch->channels > 1 && (patch->sigma != 0 || patch->value[0] != patch->value[1] ||
                                       patch->value[0] != patch->value[2]);
    if (stage->kind == STAGE_PASS)
        return is_colored(stage->pass.fill);
    if (stage->kind == STAGE_GRID)
        return is_colored(stage->grid.fill);
    /* Any of its chains may. */
    if (stage->kind == STAGE_BRANCH)
        return true;
    return stage->kind == STAGE_WARP && is_colored(stage->warp.fill);
}

bool pass_only_crops_and_flips(const struct pass *pass)
{
    return !axis_resizes(&pass->x) && !axis_resizes(&pass->y) && !axis_pads(&pass->x) &&
           !axis_pads(&pass->y);
}
