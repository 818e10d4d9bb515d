/* torch's conv2d with the user's weights, on the stored values. src/pixel/convolve does the
 * work. */
#include "src/recipe/convolution_settings.h"
#include "src/recipe/op.h"

#include <math.h>

struct arguments {
    struct convolution_settings settings;
    struct convolution *convolution;
    struct step step;
};

static double largest_input(const struct chain *chain)
{
    if (chain->convolution_count)
        return chain->convolution[chain->convolution_count - 1]->largest_output;
    double largest = chain->normalizes ? 0 : 1;
    for (int c = 0; chain->normalizes && c < chain->channels; c++) {
        largest = MAX(largest, MAX(fabs(chain->mean[c]), fabs(1 - chain->mean[c])) / chain->std[c]);
        for (const struct patch *patch = chain->erasure;
             patch < chain->erasure + chain->erasure_count; patch++)
            largest = MAX(largest, fabsf(patch->value[c]) + patch->sigma * MAX_NOISE);
    }
    return largest;
}

static int prepare(void *arguments, struct chain *chain, struct prong_error *err)
{
    struct arguments *args = arguments;
    if (chain->stores_uint8)
        return fail_with(
            err,
            "its results do not fit in uint8; set output.dtype to float32, float16 or bfloat16");
    if (chain->size.width == 0)
        return fail_with(err, "needs images of one size; crop or resize before it");
    if (chain->convolution_count == MAX_CONVOLUTIONS)
        return fail_with(err, "a recipe may convolve %d times", MAX_CONVOLUTIONS);
    if (chain->convolution_count == 0) {
        chain->pixel_size = chain->size;
        chain->pixel_channels = chain->channels;
    }
    args->convolution =
        convolution_load(&args->settings, chain->files, chain->channels, largest_input(chain), err);
    if (!args->convolution || convolution_resize(args->convolution, &chain->size, err) < 0)
        return -1;
    const struct convolution_shape *shape = &args->convolution->shape;
    chain->convolution[chain->convolution_count++] = args->convolution;
    chain->channels = shape->out_channels;
    args->step = (struct step){
        .kind = STEP_STORE,
        .size = chain->size,
        .channels = chain->channels,
        .call = {.fn = "convolve",
                 .args = args->settings.bias ? "weights=$, stride=[#, #], padding=[#, #, #, #], "
                                               "dilation=[#, #], groups=#, precision=$, bias=$"
                                             : "weights=$, stride=[#, #], padding=[#, #, #, #], "
                                               "dilation=[#, #], groups=#, precision=$",
                 .number = {shape->y.stride, shape->x.stride, shape->x.before, shape->y.before,
                            shape->x.after, shape->y.after, shape->y.dilation, shape->x.dilation,
                            shape->groups},
                 .word = {args->settings.weights, precision_names[shape->precision],
                          args->settings.bias}}};
    return 0;
}

static void release(void *arguments)
{
    convolution_free(((struct arguments *)arguments)->convolution);
}

const struct op_type op_convolve = {
    OP("convolve", CLASS_STORE, convolution_fields, convolution_defaults),
    .state_size = sizeof(struct arguments), .prepare = prepare, .release = release,
    .prepared_step = offsetof(struct arguments, step)};
