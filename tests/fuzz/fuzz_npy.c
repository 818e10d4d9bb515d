/* .npy files. An input is four bytes of settings, and the file. Weights that are accepted must then
 * give finite outputs within their stated range, and the same ones for every isa. */
#include "src/recipe/convolution_settings.h"
#include "src/recipe/npy.h"
#include "tests/fuzz/fuzz.h"

#include <math.h>

enum { SETTINGS_BYTES = 4, SIDE = 6, MAX_PRODUCTS = 30000 };

static void convolve(const struct convolution *convolution)
{
    static float in[RGB_CHANNELS * SIDE * SIDE], plain[MAX_PRODUCTS], fast[MAX_PRODUCTS];
    static struct buffer scratch;
    struct prong_error err = {0};
    struct extent size = {SIDE, SIDE}, out = size;
    if (convolution_resize(convolution, &out, &err) < 0) {
        require_message(&err);
        return;
    }
    size_t count = (size_t)convolution->shape.out_channels * out.width * out.height;
    if (count * convolution_terms(&convolution->shape) > MAX_PRODUCTS)
        return;
    for (size_t i = 0; i < COUNT_OF(in); i++)
        in[i] = (float)(i * 37 % 19) / 9 - 1;
    for (int isa = 0; isa < kernels_isa_count(); isa++) {
        struct kernels kernels;
        kernels_select(&kernels, isa);
        require(convolution_apply(convolution, &kernels, in, size, isa ? fast : plain, &scratch,
                                  &err) == 0);
        for (size_t i = 0; i < count; i++)
            require(isa ? bits_of_float(fast[i]) == bits_of_float(plain[i])
                        : fabsf(plain[i]) <= convolution->largest_output + 1e-37);
    }
}

static void load(const uint8_t *choices, const uint8_t *file, uint64_t size)
{
    struct prong_error err = {0};
    struct attachments files = {.is_closed = true};
    require(buffer_append(&files.bundle, &size, sizeof size, &err) == 0 &&
            buffer_append(&files.bundle, "w", 2, &err) == 0 &&
            buffer_append(&files.bundle, file, size, &err) == 0);
    char paddings[][6] = {"0", "2", "same", "valid"};
    struct node padding = {
        .kind = NODE_SCALAR, .text = paddings[choices[0] >> 2 & 3], .origin = "job"};
    struct convolution_settings settings = {.weights = "w",
                                            .stride = {.count = 1, .value = {1 + choices[1] % 4}},
                                            .dilation = {.count = 1, .value = {1 + choices[2] % 4}},
                                            .padding = &padding,
                                            .groups = 1 + choices[3] % 3,
                                            .precision = (enum precision)(choices[0] & 3)};
    struct convolution *convolution = convolution_load(&settings, &files, RGB_CHANNELS, 1, &err);
    if (convolution)
        convolve(convolution);
    else
        require_message(&err);
    convolution_free(convolution);
    attachments_free(&files);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct prong_error err = {0};
    struct npy_array array;
    if (size < SETTINGS_BYTES)
        return 0;
    /* Straight from the input, where a read past the end is caught. */
    if (npy_parse(data + SETTINGS_BYTES, size - SETTINGS_BYTES, &array, &err) < 0) {
        require_message(&err);
        return 0;
    }
    for (size_t i = 0; i < array.count; i++)
        require(isfinite(array.values[i]));
    free(array.values);
    load(data, data + SETTINGS_BYTES, size - SETTINGS_BYTES);
    return 0;
}
