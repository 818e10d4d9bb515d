/* The steps of torchvision's resize, pad, affine and rotate, which several ops draw. */
#ifndef PRONG_RECIPE_GEOMETRY_H
#define PRONG_RECIPE_GEOMETRY_H

#include "src/config/fields.h"
#include "src/recipe/step.h"

void add_resize(struct steps *steps, struct extent size, enum filter filter);

/* `sides` are left, top, right and bottom. */
struct step pad_step(struct extent image, const int sides[4], enum padding_mode mode,
                     const struct numbers *fill);

/* From one, two or four widths. */
static inline void read_padding(int sides[4], const struct numbers *padding)
{
    for (int i = 0; i < 4; i++)
        sides[i] = (int)numbers_at(padding, i);
}

/* For sides that may be negative, and then cut pixels off. `add_pad` needs `check_pad` to pass. */
int check_pad(struct extent image, const int sides[4], enum padding_mode mode,
              struct prong_error *err);
int pad_max_steps(const int sides[4], enum padding_mode mode);
void add_pad(struct steps *steps, const int sides[4], enum padding_mode mode,
             const struct numbers *fill);

/* Angles are in degrees. */
struct affine {
    double angle, translate[2], scale, shear[2];
    struct numbers center; /* the image's centre if not given */
    enum filter filter;
    struct numbers fill;
};

/* The inverse of a rotation, a scale and a shear about `center`, and a shift. It rounds as
 * torchvision's does. */
void affine_matrix(double m[6], const struct affine *affine, struct warp_point center);

void add_affine(struct steps *steps, const struct affine *affine);

/* Uses only the angle, centre, filter and fill of `affine`. */
void add_rotate(struct steps *steps, const struct affine *affine, bool expands);

/* The angle that shears by `factor` pixels for each pixel. */
double shear_degrees(double factor);

#endif
