/* From the keys of a job, and the files that they name, to a convolution. */
#ifndef PRONG_RECIPE_CONVOLUTION_SETTINGS_H
#define PRONG_RECIPE_CONVOLUTION_SETTINGS_H

#include "src/config/attachments.h"
#include "src/config/fields.h"
#include "src/pixel/convolve/convolution.h"

struct convolution_settings {
    const char *weights, *bias;
    struct numbers stride, dilation;
    const struct node *padding;
    int64_t groups;
    enum precision precision;
    double input_range; /* 0 if not given */
};

extern const struct field convolution_fields[];
extern const struct convolution_settings convolution_defaults;

/* Reads the weights through `files`. No input may be larger in magnitude than `largest_input`. */
struct convolution *convolution_load(const struct convolution_settings *settings,
                                     struct attachments *files, int in_channels,
                                     double largest_input, struct prong_error *err);

#endif
