/* The steps of torchvision's colour and tone functions, which several ops draw. All have one
 * signature, so that a table can hold them. Those that take no amount ignore it. */
#ifndef PRONG_RECIPE_ADJUST_H
#define PRONG_RECIPE_ADJUST_H

#include "src/recipe/step.h"

enum { MAX_FACTOR = 1000000 };

typedef void adjustment(struct steps *steps, double amount);

adjustment add_brightness, add_contrast, add_saturation, add_sharpness, add_hue;
adjustment add_solarize, add_posterize, add_invert, add_equalize, add_autocontrast;
/* Pillow's ImageFilter.GaussianBlur, of a radius. */
adjustment add_pillow_blur;

/* Adds a STAGE_TABLE in which each pixel value becomes map(value, amount). `args` names the
 * amount. */
void add_table(struct steps *steps, const char *fn, const char *args, double amount,
               int (*map)(int value, double amount));

#endif
