/* Takes the place of codecs.c in a build of the CSD's agent alone. That reads only packs, so a
 * drive needs none of the libraries. */
#include "io/dataset/codecs.h"

int codec_decompress(enum codec codec, struct bytes stored, uint8_t *out, size_t size,
                     struct prong_error *err)
{
    (void)codec, (void)stored, (void)out, (void)size;
    return fail_with(err, "this build reads only packs");
}

uint32_t codec_crc32(struct bytes bytes)
{
    (void)bytes;
    return 0;
}
