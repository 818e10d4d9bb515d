/* `convolution_apply` for each instruction set. All give the same bytes. */
#ifndef PRONG_PIXEL_CONVOLVE_ISAS_H
#define PRONG_PIXEL_CONVOLVE_ISAS_H

#include "src/pixel/convolve/convolution.h"

typedef int convolver(const struct convolution *convolution, const float *in, struct extent size,
                      float *out, struct buffer *scratch, struct prong_error *err);

convolver convolve_plain, convolve_avx2, convolve_avx512, convolve_avx512icl, convolve_neon;

#endif
