#include "io/array/hdf5_heap.h"

#include "src/base/numbers.h"

enum { HAS_CHECKSUMS = 2, MAX_HEAP_BITS = 56 };

int hdf5_heap_open(struct hdf5_file *file, uint64_t address, struct hdf5_heap *heap,
                   struct prong_error *err)
{
    uint64_t lengths = (uint64_t)file->length_bytes, addresses = (uint64_t)file->address_bytes;
    struct hdf5_range range = {address, 22 + 12 * lengths + 3 * addresses};
    struct hdf5_cursor cursor;
    if (hdf5_load(file, range, "FRHP", &cursor, err) < 0)
        return -1;
    hdf5_take(&cursor, 3);
    if (hdf5_number(&cursor, 2))
        return fail_with(err, "%s has a compressed group: rewrite it with h5repack", file->path);
    heap->has_checksums = hdf5_number(&cursor, 1) & HAS_CHECKSUMS;
    uint64_t max_object = hdf5_number(&cursor, 4);
    hdf5_take(&cursor, 10 * lengths + 2 * addresses); /* free space and statistics */
    heap->width_bits = hdf5_log2(hdf5_number(&cursor, 2));
    heap->first_bits = hdf5_log2(hdf5_length(&cursor));
    heap->direct_bits = hdf5_log2(hdf5_length(&cursor));
    int heap_bits = (int)hdf5_number(&cursor, 2);
    hdf5_take(&cursor, 2);
    heap->root = hdf5_address(&cursor);
    heap->root_rows = (int)hdf5_number(&cursor, 2);
    heap->offset_bytes = DIVIDE_UP(heap_bits, 8);
    heap->length_bytes = MIN(DIVIDE_UP(heap->direct_bits, 8), hdf5_log2(max_object) / 8 + 1);
    if (hdf5_load_checked(file, range, NULL, &cursor, err) < 0)
        return -1;
    if (heap_bits > 64 || heap->first_bits > heap->direct_bits ||
        heap->first_bits + heap->width_bits + heap->root_rows > MAX_HEAP_BITS)
        return fail_hdf5(file, err, "a heap's header is invalid");
    return 0;
}

bool hdf5_heap_parse_id(const struct hdf5_heap *heap, struct hdf5_cursor id,
                        struct hdf5_range *object)
{
    uint64_t kind = hdf5_number(&id, 1);
    object->address = hdf5_number(&id, heap->offset_bytes);
    object->size = hdf5_number(&id, heap->length_bytes);
    return kind == 0 && !id.is_short;
}

int hdf5_heap_locate(struct hdf5_file *file, const struct hdf5_heap *heap,
                     struct hdf5_range *object, struct prong_error *err)
{
    uint64_t offset = object->address, addresses = (uint64_t)file->address_bytes;
    uint64_t prefix = 5 + addresses + (uint64_t)heap->offset_bytes;
    struct hdf5_range block = {heap->root, UINT64_C(1) << heap->first_bits};
    int row_bits = heap->first_bits + heap->width_bits;
    /* The blocks of the first two rows have one size, and those of each further row twice the
     * last. A block that is too large to be direct is such a table again. */
    for (int rows = heap->root_rows; rows;) {
        int row = offset >> row_bits ? hdf5_log2(offset) - row_bits + 1 : 0;
        int block_bits = heap->first_bits + MAX(row - 1, 0);
        if (row >= rows || (block_bits > heap->direct_bits && block_bits < row_bits))
            return fail_hdf5(file, err, "an object lies outside its heap");
        offset -= row ? UINT64_C(1) << (row_bits + row - 1) : 0;
        uint64_t entry = ((uint64_t)row << heap->width_bits) + (offset >> block_bits);
        struct hdf5_cursor cursor;
        block.size = prefix + ((uint64_t)rows << heap->width_bits) * addresses;
        if (hdf5_load_checked(file, block, "FHIB", &cursor, err) < 0)
            return -1;
        hdf5_take(&cursor, prefix - 4 + entry * addresses);
        block = (struct hdf5_range){hdf5_address(&cursor), UINT64_C(1) << block_bits};
        offset &= block.size - 1;
        rows = block_bits > heap->direct_bits ? block_bits - row_bits + 1 : 0;
    }
    if (offset > block.size || object->size > block.size - offset)
        return fail_hdf5(file, err, "an object lies outside its heap");
    object->address = block.address + offset;
    return heap->has_checksums ? hdf5_check_block(file, block, prefix, err) : 0;
}
