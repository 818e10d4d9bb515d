/* The compression of Parquet pages and zip members, through libdeflate, Snappy and zstd. */
#ifndef PRONG_IO_DATASET_CODECS_H
#define PRONG_IO_DATASET_CODECS_H

#include "io/decode/bytes.h"
#include "src/base/error.h"

enum codec { CODEC_NONE, CODEC_DEFLATE, CODEC_GZIP, CODEC_SNAPPY, CODEC_ZSTD, CODEC_COUNT };

/* Fails unless `stored` unpacks to exactly `size` bytes. The two may overlap under CODEC_NONE. */
int codec_decompress(enum codec codec, struct bytes stored, uint8_t *out, size_t size,
                     struct prong_error *err);

uint32_t codec_crc32(struct bytes bytes);

/* False for a size that no dataset reaches, but a decompression bomb or a damaged header does. */
static inline bool codec_size_is_plausible(uint64_t stored_size, uint64_t size)
{
    return size <= (64 << 20) || (size - (64 << 20)) / 64 <= stored_size;
}

#endif
