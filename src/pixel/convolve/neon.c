#include "src/pixel/convolve/tiles.h"

int convolve_neon(const struct convolution *convolution, const float *in, struct extent size,
                  float *out, struct buffer *scratch, struct prong_error *err)
{
    return convolve_in_tiles(convolution, in, size, out, scratch, err);
}
