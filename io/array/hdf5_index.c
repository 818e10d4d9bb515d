#include "io/array/hdf5_index.h"

#include "io/array/hdf5_btree.h"

enum { MAX_TREE_LEVEL = 32, MAX_ARRAY_BITS = 48, MAX_PAGE_BITS = 24 };

struct lookup {
    struct hdf5_file *file;
    const struct hdf5_dataset *dataset;
    struct hdf5_chunk *chunk; /* starts as not written */
    struct prong_error *err;
    uint64_t address_bytes;

    /* Of a fixed or extensible array. */
    uint64_t entry_bytes, page_entries;
    uint64_t prefix_bytes; /* of a block, after its signature */
};

static int fail_index(const struct lookup *lookup)
{
    return fail_hdf5(lookup->file, lookup->err, "an index of chunks is invalid");
}

/* The width of a filtered chunk's size depends on the layout's version, and is what is left. */
static int parse_entry(const struct lookup *lookup, struct hdf5_cursor entry)
{
    lookup->chunk->stored.address = hdf5_address(&entry);
    if (lookup->dataset->filter_count) {
        if (entry.rest.size < 5 || entry.rest.size > 12)
            return fail_index(lookup);
        lookup->chunk->stored.size = hdf5_number(&entry, (int)entry.rest.size - 4);
        lookup->chunk->skipped_filters = (uint32_t)hdf5_number(&entry, 4);
    }
    return entry.is_short || entry.rest.size ? fail_index(lookup) : 0;
}

static int find_in_btree_1(const struct lookup *lookup, const uint64_t *place)
{
    const struct hdf5_dataset *dataset = lookup->dataset;
    uint64_t key[HDF5_MAX_RANK], address = dataset->root.stored.address;
    for (int axis = 0; axis < dataset->rank; axis++)
        key[axis] = place[axis] * dataset->chunk_size[axis];
    /* A key is a size, a filter mask, and a position with one more axis. A child follows it. */
    uint64_t key_bytes = 8 * ((uint64_t)dataset->rank + 2);
    uint64_t entry_bytes = key_bytes + lookup->address_bytes;
    for (uint64_t parent_level = MAX_TREE_LEVEL;;) {
        struct hdf5_cursor cursor;
        if (hdf5_load(lookup->file, (struct hdf5_range){address, 8}, "TREE", &cursor, lookup->err) <
            0)
            return -1;
        uint64_t type = hdf5_number(&cursor, 1), level = hdf5_number(&cursor, 1);
        uint64_t low = 0, high = hdf5_number(&cursor, 2);
        struct hdf5_range entries = {address + 8 + 2 * lookup->address_bytes, high * entry_bytes};
        if (type != 1 || level >= parent_level)
            return fail_index(lookup);
        if (hdf5_load(lookup->file, entries, NULL, &cursor, lookup->err) < 0)
            return -1;
        while (low < high) {
            uint64_t middle = (low + high) / 2;
            const uint8_t *position = cursor.rest.data + middle * entry_bytes + 8;
            if (hdf5_compare_key(position, key, dataset->rank) <= 0)
                low = middle + 1;
            else
                high = middle;
        }
        if (!low)
            return 0;
        hdf5_take(&cursor, (low - 1) * entry_bytes);
        struct hdf5_chunk found = {.stored.size = hdf5_number(&cursor, 4)};
        found.skipped_filters = (uint32_t)hdf5_number(&cursor, 4);
        const uint8_t *position = hdf5_take(&cursor, key_bytes - 8).data;
        address = found.stored.address = hdf5_address(&cursor);
        if (!(parent_level = level)) {
            if (hdf5_compare_key(position, key, dataset->rank) == 0)
                *lookup->chunk = found;
            return 0;
        }
    }
}

static int find_in_btree_2(const struct lookup *lookup, const uint64_t *place)
{
    struct hdf5_cursor record;
    int found = hdf5_btree_find(lookup->file, lookup->dataset->root.stored.address, place,
                                lookup->dataset->rank, &record, lookup->err);
    return found > 0 ? parse_entry(lookup, record) : found;
}

static int entry_at(const struct lookup *lookup, struct hdf5_cursor entries, uint64_t index)
{
    hdf5_take(&entries, index * lookup->entry_bytes);
    entries.rest = hdf5_take(&entries, lookup->entry_bytes);
    return parse_entry(lookup, entries);
}

/* The cursor starts at the `size` bytes that follow the block's prefix. */
static int load_block(const struct lookup *lookup, uint64_t address, const char *signature,
                      uint64_t size, struct hdf5_cursor *cursor)
{
    struct hdf5_range range = {address, 4 + lookup->prefix_bytes + size};
    if (hdf5_load_checked(lookup->file, range, signature, cursor, lookup->err) < 0)
        return -1;
    hdf5_take(cursor, lookup->prefix_bytes);
    return 0;
}

static bool has_bit(struct hdf5_cursor bitmap, uint64_t index)
{
    hdf5_take(&bitmap, index / 8);
    return hdf5_number(&bitmap, 1) & 128U >> index % 8;
}

/* A large block has its `count` entries in pages, which follow it and `bitmap_bytes` in it. */
static int find_in_page(const struct lookup *lookup, uint64_t block, uint64_t bitmap_bytes,
                        uint64_t count, uint64_t index)
{
    uint64_t page = index / lookup->page_entries, first = page * lookup->page_entries;
    struct hdf5_range range = {block + 4 + lookup->prefix_bytes + bitmap_bytes +
                                   first * lookup->entry_bytes + (page + 1) * HDF5_CHECKSUM_BYTES,
                               MIN(lookup->page_entries, count - first) * lookup->entry_bytes};
    struct hdf5_cursor cursor;
    if (hdf5_load_checked(lookup->file, range, NULL, &cursor, lookup->err) < 0)
        return -1;
    return entry_at(lookup, cursor, index - first);
}

static int find_in_block(const struct lookup *lookup, uint64_t block, const char *signature,
                         uint64_t count, uint64_t index)
{
    struct hdf5_cursor cursor;
    if (block == HDF5_NO_ADDRESS)
        return 0;
    if (load_block(lookup, block, signature, count * lookup->entry_bytes, &cursor) < 0)
        return -1;
    return entry_at(lookup, cursor, index);
}

static int load_array_header(struct lookup *lookup, const char *signature, uint64_t size,
                             struct hdf5_cursor *cursor)
{
    struct hdf5_range range = {lookup->dataset->root.stored.address,
                               7 + size + lookup->address_bytes};
    if (hdf5_load_checked(lookup->file, range, signature, cursor, lookup->err) < 0)
        return -1;
    hdf5_take(cursor, 2);
    lookup->entry_bytes = hdf5_number(cursor, 1);
    lookup->prefix_bytes = 2 + lookup->address_bytes;
    return 0;
}

static int find_in_fixed_array(struct lookup *lookup, uint64_t index)
{
    struct hdf5_cursor cursor;
    if (load_array_header(lookup, "FAHD", 1 + (uint64_t)lookup->file->length_bytes, &cursor) < 0)
        return -1;
    uint64_t page_bits = hdf5_number(&cursor, 1), count = hdf5_length(&cursor);
    uint64_t block = hdf5_address(&cursor);
    if (page_bits > MAX_PAGE_BITS || count >> MAX_ARRAY_BITS || index >= count)
        return fail_index(lookup);
    lookup->page_entries = UINT64_C(1) << page_bits;
    if (count <= lookup->page_entries || block == HDF5_NO_ADDRESS)
        return find_in_block(lookup, block, "FADB", count, index);
    uint64_t bitmap_bytes = DIVIDE_UP(count, 8 * lookup->page_entries);
    if (load_block(lookup, block, "FADB", bitmap_bytes, &cursor) < 0)
        return -1;
    return has_bit(cursor, index >> page_bits)
               ? find_in_page(lookup, block, bitmap_bytes, count, index)
               : 0;
}

/* A secondary block lists `blocks` data blocks of `count` entries. */
static int find_in_secondary(const struct lookup *lookup, uint64_t address, uint64_t blocks,
                             uint64_t count, uint64_t index)
{
    uint64_t pages = count > lookup->page_entries ? count / lookup->page_entries : 0;
    uint64_t bitmap_bytes = blocks * DIVIDE_UP(pages, 8);
    struct hdf5_cursor cursor;
    if (address == HDF5_NO_ADDRESS)
        return 0;
    if (load_block(lookup, address, "EASB", bitmap_bytes + blocks * lookup->address_bytes,
                   &cursor) < 0)
        return -1;
    if (pages && !has_bit(cursor, index / lookup->page_entries))
        return 0;
    hdf5_take(&cursor, bitmap_bytes + index / count * lookup->address_bytes);
    uint64_t block = hdf5_address(&cursor);
    return pages && block != HDF5_NO_ADDRESS
               ? find_in_page(lookup, block, 0, count, index % count)
               : find_in_block(lookup, block, "EADB", count, index % count);
}

/* The index block holds the first entries. The others are in levels that double in size, by
 * doubling in turn the size and the number of their data blocks. The index block lists the data
 * blocks of the first levels, and a secondary block for each further level. */
static int find_in_extensible_array(struct lookup *lookup, uint64_t index)
{
    struct hdf5_cursor cursor;
    uint64_t statistics_bytes = 6 * (uint64_t)lookup->file->length_bytes;
    if (load_array_header(lookup, "EAHD", 5 + statistics_bytes, &cursor) < 0)
        return -1;
    int index_bits = (int)hdf5_number(&cursor, 1);
    uint64_t own_entries = hdf5_number(&cursor, 1);
    int block_bits = hdf5_log2(hdf5_number(&cursor, 1));
    int pointer_bits = hdf5_log2(hdf5_number(&cursor, 1));
    uint64_t page_bits = hdf5_number(&cursor, 1);
    hdf5_take(&cursor, statistics_bytes);
    uint64_t address = hdf5_address(&cursor);
    int levels = 1 + index_bits - block_bits, own_levels = 2 * pointer_bits;
    if (index_bits > MAX_ARRAY_BITS || page_bits > MAX_PAGE_BITS || levels < own_levels ||
        index >> index_bits)
        return fail_index(lookup);
    if (address == HDF5_NO_ADDRESS)
        return 0;
    lookup->page_entries = UINT64_C(1) << page_bits;

    uint64_t own_blocks = 2 * ((UINT64_C(1) << pointer_bits) - 1);
    uint64_t own_bytes = own_entries * lookup->entry_bytes;
    uint64_t pointers = own_blocks + (uint64_t)(levels - own_levels);
    if (load_block(lookup, address, "EAIB", own_bytes + pointers * lookup->address_bytes, &cursor) <
        0)
        return -1;
    if (index < own_entries)
        return entry_at(lookup, cursor, index);
    index -= own_entries;
    int level = hdf5_log2((index >> block_bits) + 1);
    index -= ((UINT64_C(1) << level) - 1) << block_bits;
    uint64_t count = UINT64_C(1) << (block_bits + (level + 1) / 2);
    uint64_t pointer =
        level < own_levels ? index / count : own_blocks + (uint64_t)(level - own_levels);
    for (int before = 0; level < own_levels && before < level; before++)
        pointer += UINT64_C(1) << before / 2;
    hdf5_take(&cursor, own_bytes + pointer * lookup->address_bytes);
    address = hdf5_address(&cursor);
    lookup->prefix_bytes += (uint64_t)DIVIDE_UP(index_bits, 8); /* the block's first index */
    return level < own_levels
               ? find_in_block(lookup, address, "EADB", count, index % count)
               : find_in_secondary(lookup, address, UINT64_C(1) << level / 2, count, index);
}

/* A chunk's number in the largest shape that the dataset may have. An unlimited axis goes first. */
static uint64_t chunk_number(const struct hdf5_dataset *dataset, const uint64_t *place)
{
    uint64_t number = 0, step = 1, unlimited_place = 0;
    for (int axis = dataset->rank - 1; axis >= 0; axis--) {
        if (dataset->max_size[axis] == UINT64_MAX) {
            unlimited_place = place[axis];
            continue;
        }
        number += step * place[axis];
        step *= DIVIDE_UP(dataset->max_size[axis], dataset->chunk_size[axis]);
    }
    return number + step * unlimited_place;
}

static int find_chunk(struct lookup *lookup, const uint64_t *place)
{
    const struct hdf5_dataset *dataset = lookup->dataset;
    switch (dataset->index) {
    case HDF5_BTREE_1:
        return find_in_btree_1(lookup, place);
    case HDF5_BTREE_2:
        return find_in_btree_2(lookup, place);
    case HDF5_FIXED_ARRAY:
        return find_in_fixed_array(lookup, chunk_number(dataset, place));
    case HDF5_EXTENSIBLE_ARRAY:
        return find_in_extensible_array(lookup, chunk_number(dataset, place));
    case HDF5_IMPLICIT:
        lookup->chunk->stored.address =
            dataset->root.stored.address + chunk_number(dataset, place) * dataset->chunk_bytes;
        return 0;
    default:
        *lookup->chunk = dataset->root;
        return 0;
    }
}

int hdf5_chunk_find(struct hdf5_file *file, const struct hdf5_dataset *dataset,
                    const uint64_t *place, struct hdf5_chunk *chunk, struct prong_error *err)
{
    struct lookup lookup = {.file = file,
                            .dataset = dataset,
                            .chunk = chunk,
                            .err = err,
                            .address_bytes = (uint64_t)file->address_bytes};
    *chunk = (struct hdf5_chunk){.stored.address = HDF5_NO_ADDRESS};
    hdf5_begin_search(file);
    if (dataset->root.stored.address != HDF5_NO_ADDRESS && find_chunk(&lookup, place) < 0)
        return -1;
    if (chunk->stored.address == HDF5_NO_ADDRESS)
        return 0;
    if (!dataset->filter_count)
        chunk->stored.size = dataset->chunk_bytes;
    for (int axis = 0; dataset->has_plain_edges && axis < dataset->rank; axis++)
        if ((place[axis] + 1) * dataset->chunk_size[axis] > dataset->size[axis])
            chunk->skipped_filters = UINT32_MAX;
    return hdf5_check_range(file, chunk->stored, err);
}
