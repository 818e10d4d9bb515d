#include "io/dataset/codecs.h"

#include <libdeflate.h>
#include <snappy-c.h>
#include <zstd.h>

/* A Parquet page may hold several gzip members. */
static bool inflate_members(struct libdeflate_decompressor *inflater, struct bytes stored,
                            uint8_t *out, size_t size)
{
    for (size_t used, made; stored.size; stored = bytes_after(stored, used)) {
        if (libdeflate_gzip_decompress_ex(inflater, stored.data, stored.size, out, size, &used,
                                          &made) != LIBDEFLATE_SUCCESS)
            return false;
        out += made;
        size -= made;
    }
    return size == 0;
}

int codec_decompress(enum codec codec, struct bytes stored, uint8_t *out, size_t size,
                     struct prong_error *err)
{
    bool is_whole;
    size_t made = size;
    if (codec == CODEC_NONE || stored.size == 0) {
        is_whole = stored.size == size;
        if (is_whole && size)
            memmove(out, stored.data, size);
    } else if (codec == CODEC_SNAPPY) {
        is_whole = snappy_uncompress((const char *)stored.data, stored.size, (char *)out, &made) ==
                       SNAPPY_OK &&
                   made == size;
    } else if (codec == CODEC_ZSTD) {
        is_whole = ZSTD_decompress(out, size, stored.data, stored.size) == size;
    } else {
        struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
        if (!inflater)
            return fail_memory(err);
        is_whole = codec == CODEC_GZIP
                       ? inflate_members(inflater, stored, out, size)
                       : libdeflate_deflate_decompress(inflater, stored.data, stored.size, out,
                                                       size, NULL) == LIBDEFLATE_SUCCESS;
        libdeflate_free_decompressor(inflater);
    }
    return is_whole ? 0
                    : fail_with(err,
                                "it is damaged: its data do not unpack to the %zu bytes that it "
                                "states; copy it again",
                                size);
}

uint32_t codec_crc32(struct bytes bytes)
{
    return libdeflate_crc32(0, bytes.data, bytes.size);
}
