/* The steps of torchvision's colour and tone functions, which several ops draw. They have one form,
 * so that a table can hold them: those that have no argument ignore it. */
#ifndef PRONG_RECIPE_ADJUST_H
#define PRONG_RECIPE_ADJUST_H

#include "src/recipe/step.h"

enum { LARGEST_FACTOR = 1000000 };

typedef void adjustment(struct steps *steps, double amount);

adjustment add_brightness, add_contrast, add_saturation, add_sharpness, add_hue;
adjustment add_solarize, add_posterize, add_invert, add_equalize, add_autocontrast;

/* Adds a STAGE_TABLE in which each level becomes map(level, amount). `args` names the amount. */
void add_table(struct steps *steps, const char *fn, const char *args, double amount,
               int (*map)(int level, double amount));

#endif
