#include "src/recipe/narrow.h"

#include "src/recipe/fold.h"

/* Bicubic reads two pixels away, and nearest's 16.16 fixed point drifts by less than two. */
enum { WARP_MARGIN = 3 };

/* Nearer to 0, a divisor would magnify rounding errors beyond that margin. */
#define MIN_DIVISOR 1e-4

static int clamp_to_side(double position, int side)
{
    return (int)CLAMP(position, 0, side - 1);
}

/* A perspective takes a rectangle to the hull of its corners, unless the horizon crosses it. */
static bool crosses_horizon(const struct warp *warp, struct region wanted)
{
    int above = 0, below = 0;
    for (int corner = 0; corner < 4; corner++) {
        double divisor = warp_divisor(warp, wanted.left + corner % 2 * (wanted.width - 1),
                                      wanted.top + corner / 2 * (wanted.height - 1));
        above += divisor > MIN_DIVISOR;
        below += divisor < -MIN_DIVISOR;
    }
    return above < 4 && below < 4;
}

/* The third row of an affine matrix is zeros, so it divides by 1. */
static struct region narrow_warp(struct warp *warp, struct region wanted)
{
    warp->out = wanted;
    if (crosses_horizon(warp, wanted))
        return warp->in = (struct region){0, 0, warp->whole.width, warp->whole.height};
    struct warp_point min = warp_projected_point(warp, wanted.left, wanted.top), max = min;
    for (int corner = 1; corner < 4; corner++) {
        struct warp_point point =
            warp_projected_point(warp, wanted.left + corner % 2 * (wanted.width - 1),
                                 wanted.top + corner / 2 * (wanted.height - 1));
        min = (struct warp_point){.x = MIN(min.x, point.x), .y = MIN(min.y, point.y)};
        max = (struct warp_point){.x = MAX(max.x, point.x), .y = MAX(max.y, point.y)};
    }
    int left = clamp_to_side(min.x - WARP_MARGIN, warp->whole.width);
    int top = clamp_to_side(min.y - WARP_MARGIN, warp->whole.height);
    warp->in =
        (struct region){left, top, clamp_to_side(max.x + WARP_MARGIN, warp->whole.width) + 1 - left,
                        clamp_to_side(max.y + WARP_MARGIN, warp->whole.height) + 1 - top};
    return warp->in;
}

/* A stencil treats the edge of its input as the image's edge. Where it is not, only the halo comes
 * out wrong, and that is not kept. */
static struct region add_halo(struct region wanted, struct extent halo, struct extent image)
{
    int left = MAX(wanted.left - halo.width, 0), top = MAX(wanted.top - halo.height, 0);
    int right = MIN(wanted.left + wanted.width + halo.width, image.width);
    int bottom = MIN(wanted.top + wanted.height + halo.height, image.height);
    return (struct region){left, top, right - left, bottom - top};
}

struct region stage_narrow(struct stage *stage, struct region wanted)
{
    enum op_class op_class = stage_traits[stage->kind].op_class;
    struct region needed = {0, 0, stage->in.width, stage->in.height};
    stage->keep = (struct region){0, 0, wanted.width, wanted.height};
    if (stage->kind == STAGE_PASS) {
        needed = fold_narrow(&stage->pass, wanted);
    } else if (stage->kind == STAGE_WARP) {
        needed = narrow_warp(&stage->warp, wanted);
    } else {
        if (!(op_class & (CLASS_STATISTIC | CLASS_GEOMETRY)))
            needed = add_halo(wanted, stage_halo(stage), stage->in);
        stage->keep.left = wanted.left - needed.left;
        stage->keep.top = wanted.top - needed.top;
    }
    if (op_class == CLASS_PAINT) {
        stage->patch.box.left -= needed.left;
        stage->patch.box.top -= needed.top;
    }
    stage->in = (struct extent){needed.width, needed.height};
    return needed;
}

int stages_strip_rows(const struct stage *stages, int *count, size_t strip_bytes)
{
    enum { LOCAL_CLASSES = CLASS_TABLE | CLASS_MIX | CLASS_PAINT | CLASS_STENCIL };
    int length = 0, halo = 0;
    for (; length < *count && stage_traits[stages[length].kind].op_class & LOCAL_CLASSES; length++)
        halo += stage_halo(&stages[length]).height;
    *count = MAX(length, 1);
    if (halo == 0 || strip_bytes == 0)
        return 0;
    /* Each strip computes its halos again, so it is at least twice as tall as they are. */
    int rows = MAX((int)(strip_bytes / RGB_CHANNELS / (size_t)stages->in.width), 4 * halo);
    int height = stages[length - 1].keep.height, strips = DIVIDE_UP(height, rows);
    return strips > 1 ? DIVIDE_UP(height, strips) : 0;
}
