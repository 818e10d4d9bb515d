/* torch.nn.functional.conv2d with fixed weights, from planes of floats to planes of floats. A
 * convolution does not change once it is made, so threads share it. */
#ifndef PRONG_PIXEL_CONVOLVE_CONVOLUTION_H
#define PRONG_PIXEL_CONVOLVE_CONVOLUTION_H

#include "src/pixel/convolve/arithmetic.h"
#include "src/pixel/convolve/panels.h"
#include "src/pixel/kernels.h"

enum { MAX_CONVOLVED_CHANNELS = 1 << 16, MAX_CONVOLVED_SIDE = 1 << 14 };

extern const char *const precision_names[];

struct convolution {
    struct convolution_shape shape;
    /* A row of `convolution_terms` for each output channel. int8 has `int8_weights` and `scales`,
     * and the others have `weights`, already rounded to the precision. */
    float *weights;
    int8_t *int8_weights;
    /* One for each output channel. `bias` is zeros where none was given. */
    float *scales, *bias;
    /* No output is larger in magnitude. */
    double largest_output;
    /* Of all the members above, which together decide the output. */
    uint64_t hash;
    struct panels panels;
};

/* Copies the weights, which must be finite. `bias` may be NULL. It sets the shape's
 * `int8_per_unit`, and int8 clamps larger inputs to `largest_input`. */
struct convolution *convolution_make(struct convolution_shape shape, const float *weights,
                                     const float *bias, double largest_input,
                                     struct prong_error *err);

/* Accepts NULL. */
void convolution_free(struct convolution *convolution);

/* Turns `size` from the input's into the output's. Fails if the kernel does not fit. */
int convolution_resize(const struct convolution *convolution, struct extent *size,
                       struct prong_error *err);

/* `in` and `out` are dense planes, one after the other, and need only a float's alignment. Nothing
 * outside them is read or written. `size` is the input's, and has passed `convolution_resize`. */
int convolution_apply(const struct convolution *convolution, const struct kernels *kernels,
                      const float *in, struct extent size, float *out, struct buffer *scratch,
                      struct prong_error *err);

#endif
