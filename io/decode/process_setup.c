#include "io/decode/process_setup.h"

#include "io/decode/formats.h"

#include <stdlib.h>

void decoder_set_up_process(void)
{
    setenv("JSIMD_FORCENONE", "1", 1);
    tiff_assume_no_jpeg_simd();
    tiff_install_global_handlers();
}
