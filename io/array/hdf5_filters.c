#include "io/array/hdf5_filters.h"

#include <inttypes.h>
#include <libdeflate.h>

enum { MAX_DEFLATE_RATIO = 1032, FLETCHER_MODULUS = 65535, FLETCHER_RUN = 256 };

/* With a constant width, the compiler vectorises this. */
static inline void interleave(const uint8_t *restrict planes, size_t count, size_t width,
                              uint8_t *restrict out)
{
    for (size_t i = 0; i < count; i++)
        for (size_t byte = 0; byte < width; byte++)
            out[i * width + byte] = planes[byte * count + i];
}

static void unshuffle(const uint8_t *in, size_t size, size_t width, uint8_t *out)
{
    size_t count = size / width;
    if (width == 2)
        interleave(in, count, 2, out);
    else if (width == 4)
        interleave(in, count, 4, out);
    else if (width == 8)
        interleave(in, count, 8, out);
    else
        interleave(in, count, width, out);
    memcpy(out + count * width, in + count * width, size % width);
}

/* Two sums of big-endian words follow the `size` bytes. */
static bool passes_fletcher32(const uint8_t *data, size_t size)
{
    uint64_t low = 0, high = 0;
    for (size_t first = 0; first < size / 2; first += FLETCHER_RUN) {
        const uint8_t *run = data + 2 * first;
        uint32_t count = (uint32_t)MIN(size / 2 - first, FLETCHER_RUN), sum = 0, weighted = 0;
        for (size_t i = 0; i < count; i++) {
            uint32_t word = (uint32_t)run[2 * i] << 8 | run[2 * i + 1];
            sum += word;
            weighted += word * (count - (uint32_t)i);
        }
        high = (high + low * count + weighted) % FLETCHER_MODULUS;
        low = (low + sum) % FLETCHER_MODULUS;
    }
    if (size % 2) {
        low += (uint64_t)data[size - 1] << 8;
        high += low;
    }
    return low % FLETCHER_MODULUS == little_endian_at(data + size, 2) % FLETCHER_MODULUS &&
           high % FLETCHER_MODULUS == little_endian_at(data + size + 2, 2) % FLETCHER_MODULUS;
}

static int fail_chunk(const struct hdf5_file *file, struct hdf5_chunk chunk, const char *fault,
                      struct prong_error *err)
{
    return fail_bad_image(
        err, "%s is damaged: the chunk at byte %" PRIu64 " %s; copy or write the file again",
        file->path, file->base + chunk.stored.address, fault);
}

int hdf5_chunk_read(struct hdf5_filters *filters, const struct hdf5_file *file,
                    const struct hdf5_dataset *dataset, struct hdf5_chunk chunk, struct buffer *out,
                    struct prong_error *err)
{
    /* Checksums add a little, and so does deflating noise. */
    size_t size = chunk.stored.size, limit = dataset->chunk_bytes + dataset->chunk_bytes / 4 + 1024;
    if (!size || size > limit)
        return fail_chunk(file, chunk, "has the wrong size", err);
    if (buffer_reserve(out, size, err) < 0 || hdf5_read(file, chunk.stored, out->data, err) < 0)
        return -1;
    for (int i = dataset->filter_count - 1; i >= 0; i--) {
        struct hdf5_filter filter = dataset->filters[i];
        if (chunk.skipped_filters >> i & 1 ||
            (filter.id == HDF5_SHUFFLE && filter.element_bytes < 2))
            continue;
        if (filter.id == HDF5_FLETCHER32) {
            if (size < HDF5_CHECKSUM_BYTES ||
                !passes_fletcher32(out->data, size -= HDF5_CHECKSUM_BYTES))
                return fail_chunk(file, chunk, "fails its checksum", err);
            continue;
        }
        size_t room = filter.id == HDF5_SHUFFLE ? size : MIN(limit, size * MAX_DEFLATE_RATIO);
        if (buffer_reserve(&filters->spare, room + 1, err) < 0)
            return -1;
        struct buffer next = filters->spare;
        if (filter.id == HDF5_SHUFFLE)
            unshuffle(out->data, size, filter.element_bytes, next.data);
        else if (!filters->inflater && !(filters->inflater = libdeflate_alloc_decompressor()))
            return fail_memory(err);
        else if (libdeflate_zlib_decompress(filters->inflater, out->data, size, next.data, room,
                                            &size) != LIBDEFLATE_SUCCESS)
            return fail_chunk(file, chunk, "cannot be inflated", err);
        filters->spare = *out;
        *out = next;
    }
    return size == dataset->chunk_bytes ? 0 : fail_chunk(file, chunk, "has the wrong size", err);
}

void hdf5_filters_free(struct hdf5_filters *filters)
{
    libdeflate_free_decompressor(filters->inflater);
    buffer_free(&filters->spare);
    filters->inflater = NULL;
}
