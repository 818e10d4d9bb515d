/* The parameter records that kernels take on every device. A stage turns an image into another.
 * The headers that it includes hold the arithmetic that gives each its meaning. */
#ifndef PRONG_PIXEL_STAGE_H
#define PRONG_PIXEL_STAGE_H

#include "src/base/image.h"
#include "src/pixel/noise.h"
#include "src/pixel/pass.h"
#include "src/pixel/sampling_grid.h"
#include "src/pixel/stencil.h"
#include "src/pixel/warp.h"

/* The plan's fusion rules look only at the class of an op or a stage. */
enum op_class {
    CLASS_GEOMETRY = 1,   /* moves pixels */
    CLASS_TABLE = 2,      /* maps each pixel value through a table */
    CLASS_MIX = 4,        /* mixes the channels of each pixel */
    CLASS_PAINT = 8,      /* changes each pixel according to its position */
    CLASS_STENCIL = 16,   /* reads a pixel's neighbours, symmetrically */
    CLASS_STATISTIC = 32, /* measures the whole image, then applies a table */
    CLASS_STORE = 64,     /* works on the values that are stored */
};

enum stage_kind {
    STAGE_PASS,
    STAGE_WARP,
    STAGE_TABLE,
    STAGE_GREY,
    STAGE_SATURATION,
    STAGE_HUE,
    STAGE_NOISE,
    STAGE_ERASE,
    STAGE_SHARPNESS,
    STAGE_GAUSSIAN,
    STAGE_BOX_BLUR,
    STAGE_CONTRAST,
    STAGE_AUTOCONTRAST,
    STAGE_EQUALIZE,
    STAGE_PERMUTE,
    /* These follow torchvision's kernels for tensors, and not Pillow's. */
    STAGE_GRID,
    STAGE_BRANCH,
    STAGE_TENSOR_SATURATION,
    STAGE_TENSOR_SHARPNESS,
    STAGE_TENSOR_CONTRAST,
    STAGE_TENSOR_AUTOCONTRAST,
    STAGE_KIND_COUNT,
};

struct stage {
    enum stage_kind kind;
    /* The size of the input. Every stage but a pass and a warp treats it as a whole image, and
     * makes one of the same size. */
    struct extent in;
    /* The part of the result that is passed on. A kernel may leave the rest unwritten. */
    struct region keep;
    float factor;         /* of saturation, sharpness and contrast */
    float complement;     /* 1 - factor, for those of a tensor */
    bool has_one_channel; /* for the contrast of a tensor, which then has no grey to compute */
    union {
        struct pass pass;
        struct warp warp;
        uint8_t table[PIXEL_VALUES]; /* for all channels; applied after a statistic */
        int32_t hue_shift;
        struct patch patch; /* noise, erase */
        struct gaussian gaussian;
        struct box_blur box_blur;
        uint8_t permutation[RGB_CHANNELS]; /* the input of each channel */
        struct sampling_grid grid;
        struct branch branch;
    };
};

struct stage_traits {
    const char *name;
    enum op_class op_class;
};

extern const struct stage_traits stage_traits[STAGE_KIND_COUNT];

static inline struct blend stage_blend(const struct stage *stage)
{
    struct blend blend = {.factor = stage->factor, .complement = stage->complement};
    return blend;
}

/* How many pixels on each side a stage reads to make one. Not for geometry or a statistic. */
struct extent stage_halo(const struct stage *stage);

/* Whether the stage may make a grey image coloured. */
bool stage_adds_color(const struct stage *stage);

/* Whether a pass only crops and flips. */
bool pass_only_crops_and_flips(const struct pass *pass);

#endif
