#include "src/pixel/stage.h"

const struct stage_traits stage_traits[STAGE_KIND_COUNT] = {
    [STAGE_PASS] = {"resize", CLASS_GEOMETRY},
    [STAGE_WARP] = {"warp", CLASS_GEOMETRY},
    [STAGE_TABLE] = {"table", CLASS_TABLE},
    [STAGE_GREY] = {"grey", CLASS_MIX},
    [STAGE_SATURATION] = {"saturation", CLASS_MIX},
    [STAGE_HUE] = {"hue", CLASS_MIX},
    [STAGE_NOISE] = {"noise", CLASS_PAINT},
    [STAGE_ERASE] = {"erase", CLASS_PAINT},
    [STAGE_SHARPNESS] = {"sharpness", CLASS_STENCIL},
    [STAGE_GAUSSIAN] = {"gaussian", CLASS_STENCIL},
    [STAGE_BOX_BLUR] = {"box blur", CLASS_STENCIL},
    [STAGE_CONTRAST] = {"contrast", CLASS_STATISTIC},
    [STAGE_AUTOCONTRAST] = {"autocontrast", CLASS_STATISTIC},
    [STAGE_EQUALIZE] = {"equalize", CLASS_STATISTIC},
};

struct extent stage_reach(const struct stage *stage)
{
    if (stage->kind == STAGE_GAUSSIAN)
        return (struct extent){stage->gaussian.x.radius, stage->gaussian.y.radius};
    int reach = stage->kind == STAGE_BOX_BLUR ? BOX_PASSES * (stage->box_blur.radius + 1)
                                              : stage->kind == STAGE_SHARPNESS;
    return (struct extent){reach, reach};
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
    return stage->kind == STAGE_WARP && is_colored(stage->warp.fill);
}

bool pass_only_moves(const struct pass *pass)
{
    return !axis_resizes(&pass->x) && !axis_resizes(&pass->y) && !axis_pads(&pass->x) &&
           !axis_pads(&pass->y);
}
