#include "src/recipe/convolution_settings.h"

#include "src/recipe/npy.h"

#include <stdlib.h>
#include <strings.h>

#define AT(member) offsetof(struct convolution_settings, member)

const struct convolution_settings convolution_defaults = {
    .stride = {.count = 1, .value = {1}}, .dilation = {.count = 1, .value = {1}}, .groups = 1};

const struct field convolution_fields[] = {
    {.name = "weights", .type = FIELD_TEXT, .offset = AT(weights), .required = true},
    {.name = "bias", .type = FIELD_TEXT, .offset = AT(bias)},
    {.name = "stride",
     .type = FIELD_INTEGERS,
     .offset = AT(stride),
     .min = 1,
     .max = MAX_CONVOLVED_SIDE,
     .counts = COUNTS(1, 2, 2)},
    {.name = "padding", .type = FIELD_NODE, .offset = AT(padding)},
    {.name = "dilation",
     .type = FIELD_INTEGERS,
     .offset = AT(dilation),
     .min = 1,
     .max = MAX_CONVOLVED_SIDE,
     .counts = COUNTS(1, 2, 2)},
    {.name = "groups",
     .type = FIELD_INTEGER,
     .offset = AT(groups),
     .min = 1,
     .max = MAX_CONVOLVED_CHANNELS},
    {.name = "precision",
     .type = FIELD_CHOICE,
     .offset = AT(precision),
     .choices = precision_names},
    {.name = "input_range",
     .type = FIELD_NUMBER,
     .offset = AT(input_range),
     .min = 1e-20,
     .max = 1e20},
    {0},
};

static int read_array(struct attachments *files, const char *name, struct npy_array *array,
                      struct prong_error *err)
{
    struct attachment file;
    if (attachments_get(files, name, &file, err) < 0)
        return -1;
    return npy_parse(file.bytes, file.size, array, err) < 0 ? fail_in(err, "%s", name) : 0;
}

static bool is_word(const struct node *node, const char *word)
{
    return node && node->text && strcasecmp(node->text, word) == 0;
}

static int read_padding(const struct node *node, struct convolution_shape *shape,
                        struct prong_error *err)
{
    static const struct field field = {.name = "padding",
                                       .type = FIELD_INTEGERS,
                                       .max = MAX_CONVOLVED_SIDE,
                                       .counts = COUNTS(1, 2, 2)};
    struct numbers padding = {0};
    bool is_same = is_word(node, "same");
    if (is_same && (shape->x.stride > 1 || shape->y.stride > 1))
        return fail_with(err, "padding 'same' needs a stride of 1; give the padding as a number");
    if (node && !is_same && !is_word(node, "valid") && field_read(&field, node, &padding, err) < 0)
        return fail_with(err,
                         "padding must be same, valid, a whole number from 0 to %d, or two of "
                         "those as [height, width]",
                         MAX_CONVOLVED_SIDE);
    struct convolution_axis *axes[] = {&shape->y, &shape->x};
    for (int i = 0; i < 2; i++) {
        int total =
            is_same ? convolution_dilated_kernel(axes[i]) - 1 : 2 * (int)numbers_at(&padding, i);
        axes[i]->before = total / 2;
        axes[i]->after = total - total / 2;
    }
    return 0;
}

static int check_weights(const struct convolution_settings *settings,
                         const struct npy_array *weights, int in_channels, struct prong_error *err)
{
    char text[256];
    const char *name = settings->weights, *shape = npy_shape_text(weights, text, sizeof text);
    int groups = (int)settings->groups;
    if (in_channels % groups != 0)
        return fail_with(err, "groups must divide the input's %d channels, and %d does not",
                         in_channels, groups);
    if (weights->dimensions != 4 || weights->shape[1] != in_channels / groups)
        return fail_with(err,
                         "%s has the shape %s; with %d input channels and groups: %d it must be "
                         "[output channels, %d, height, width]",
                         name, shape, in_channels, groups, in_channels / groups);
    if (weights->shape[0] % groups != 0)
        return fail_with(err, "groups must divide the %lld output channels of %s, and %d does not",
                         (long long)weights->shape[0], name, groups);
    if (weights->shape[0] > MAX_CONVOLVED_CHANNELS ||
        MAX(weights->shape[2], weights->shape[3]) > MAX_CONVOLVED_SIDE)
        return fail_with(err, "%s has the shape %s; the limits are %d channels and a side of %d",
                         name, shape, MAX_CONVOLVED_CHANNELS, MAX_CONVOLVED_SIDE);
    return 0;
}

static int read_bias(const struct convolution_settings *settings, struct attachments *files,
                     int64_t out_channels, struct npy_array *bias, struct prong_error *err)
{
    char text[256];
    if (!settings->bias)
        return 0;
    if (read_array(files, settings->bias, bias, err) < 0)
        return -1;
    if (bias->dimensions != 1 || bias->shape[0] != out_channels)
        return fail_with(err, "%s has the shape %s; it must be [%lld], one for each output channel",
                         settings->bias, npy_shape_text(bias, text, sizeof text),
                         (long long)out_channels);
    return 0;
}

static struct convolution_axis axis_of(const struct convolution_settings *settings,
                                       const struct npy_array *weights, int index)
{
    return (struct convolution_axis){.kernel = (int)weights->shape[2 + index],
                                     .stride = (int)numbers_at(&settings->stride, index),
                                     .dilation = (int)numbers_at(&settings->dilation, index)};
}

struct convolution *convolution_load(const struct convolution_settings *settings,
                                     struct attachments *files, int in_channels,
                                     double largest_input, struct prong_error *err)
{
    struct convolution *convolution = NULL;
    struct npy_array weights = {0}, bias = {0};
    if (settings->input_range > 0 && settings->precision != PRECISION_INT8) {
        (void)fail_with(err, "input_range is for precision int8; remove it");
        return NULL;
    }
    if (read_array(files, settings->weights, &weights, err) == 0 &&
        check_weights(settings, &weights, in_channels, err) == 0 &&
        read_bias(settings, files, weights.shape[0], &bias, err) == 0) {
        struct convolution_shape shape = {.x = axis_of(settings, &weights, 1),
                                          .y = axis_of(settings, &weights, 0),
                                          .in_channels = in_channels,
                                          .out_channels = (int)weights.shape[0],
                                          .groups = (int)settings->groups,
                                          .precision = settings->precision};
        double range = settings->input_range > 0 ? settings->input_range : largest_input;
        if (read_padding(settings->padding, &shape, err) == 0)
            convolution = convolution_make(shape, weights.values, bias.values, range, err);
    }
    free(weights.values);
    free(bias.values);
    return convolution;
}
