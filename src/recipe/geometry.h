/* The steps of torchvision's pad, affine and rotate, which several ops draw. */
#ifndef PRONG_RECIPE_GEOMETRY_H
#define PRONG_RECIPE_GEOMETRY_H

#include "src/config/fields.h"
#include "src/recipe/step.h"

/* `sides` are left, top, right and bottom. */
struct step pad_step(struct extent image, const int sides[4], enum padding_mode mode,
                     const struct numbers *fill);

/* Angles are in degrees. */
struct affine {
    double angle, translate[2], scale, shear[2];
    struct numbers center; /* the image's centre if not given */
    enum filter filter;
    struct numbers fill;
};

void add_affine(struct steps *steps, const struct affine *affine);

/* Uses only the angle, centre, filter and fill of `affine`. */
void add_rotate(struct steps *steps, const struct affine *affine, bool expands);

/* The angle that shears by `factor` pixels for each pixel. */
double shear_degrees(double factor);

#endif
