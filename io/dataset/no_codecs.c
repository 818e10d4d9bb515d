/* Takes the place of codecs.c and scanned_array.c in a build of the CSD's agent alone. That reads
 * only packs, so a drive needs none of the libraries. */
#include "io/dataset/codecs.h"
#include "io/dataset/scanned_array.h"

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

struct array_source *scanned_array_open(struct scanned_array **state, struct dataset_reader *reader,
                                        const struct dataset *scan, int64_t id,
                                        enum sample_role role, struct prong_error *err)
{
    (void)state, (void)reader, (void)scan, (void)id, (void)role;
    error_set(err, PRONG_ERROR_OTHER, "this build reads only packs");
    return NULL;
}

void scanned_array_free(struct scanned_array *array)
{
    (void)array;
}
