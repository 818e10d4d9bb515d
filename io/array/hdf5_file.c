#include "io/array/hdf5_file.h"

#include "src/base/files.h"
#include "src/base/numbers.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <sys/stat.h>

#define SIGNATURE "\x89HDF\r\n\x1a\n"

enum {
    MIN_READ_BYTES = 4096, /* what is needed next often follows */
    MAX_BLOCK_BYTES = 64 << 20,
    WORK_OF_LOAD = 64,
    MIN_USER_BLOCK = 512,
    OPEN_FOR_WRITING = 1 | 4,
};

static uint32_t rotate(uint32_t word, int bits)
{
    return word << bits | word >> (32 - bits);
}

/* Bob Jenkins's lookup3, with a seed of 0. */
static uint32_t checksum(struct bytes bytes)
{
    static const int mix[] = {4, 6, 8, 16, 19, 4}, finish[] = {14, 11, 25, 16, 4, 14, 24};
    uint32_t start = 0xdeadbeef + (uint32_t)bytes.size, state[3] = {start, start, start};
    while (bytes.size) {
        uint8_t words[12] = {0};
        memcpy(words, bytes.data, MIN(bytes.size, sizeof words));
        for (size_t i = 0; i < 3; i++)
            state[i] += little_endian_at(words + 4 * i, 4);
        bytes = bytes_after(bytes, sizeof words);
        for (int i = 0; bytes.size && i < 6; i++) {
            uint32_t *before = &state[(i + 2) % 3];
            state[i % 3] = (state[i % 3] - *before) ^ rotate(*before, mix[i]);
            *before += state[(i + 1) % 3];
        }
    }
    for (int i = 0; i < 7; i++) {
        uint32_t before = state[(i + 1) % 3];
        state[(i + 2) % 3] = (state[(i + 2) % 3] ^ before) - rotate(before, finish[i]);
    }
    return state[2];
}

void hdf5_begin_search(struct hdf5_file *file)
{
    file->work_left = 16 * MIN(file->size, MAX_BLOCK_BYTES) + (1 << 16);
}

int hdf5_count_work(struct hdf5_file *file, uint64_t bytes, struct prong_error *err)
{
    if (bytes > file->work_left)
        return fail_hdf5(file, err, "its metadata forms a loop");
    file->work_left -= bytes;
    return 0;
}

int hdf5_check_range(const struct hdf5_file *file, struct hdf5_range range, struct prong_error *err)
{
    if (range.address > file->size || range.size > file->size - range.address)
        return fail_hdf5(file, err, "it refers to bytes past its end");
    return 0;
}

int hdf5_read(const struct hdf5_file *file, struct hdf5_range range, void *bytes,
              struct prong_error *err)
{
    if (hdf5_check_range(file, range, err) < 0)
        return -1;
    return retry_read_at(&file->opened, bytes, range.size, file->base + range.address, err);
}

static uint8_t *cached_bytes(struct hdf5_file *file, struct hdf5_range range,
                             struct prong_error *err)
{
    if (hdf5_check_range(file, range, err) < 0 || hdf5_count_work(file, WORK_OF_LOAD, err) < 0)
        return NULL;
    struct hdf5_block *oldest = file->blocks;
    for (struct hdf5_block *block = oldest; block < file->blocks + HDF5_CACHED_BLOCKS; block++) {
        if (block->range.size && range.address >= block->range.address &&
            range.address + range.size <= block->range.address + block->range.size) {
            block->last_use = ++file->clock;
            return block->bytes.data + (range.address - block->range.address);
        }
        if (block->last_use < oldest->last_use)
            oldest = block;
    }
    if (range.size > MAX_BLOCK_BYTES) {
        (void)fail_hdf5(file, err, "a block of its metadata claims more than 64 MB");
        return NULL;
    }
    struct hdf5_range wider = {range.address,
                               CLAMP(MIN_READ_BYTES, range.size, file->size - range.address)};
    oldest->range.size = 0;
    if (hdf5_count_work(file, range.size, err) < 0 ||
        buffer_reserve(&oldest->bytes, wider.size + 1, err) < 0 ||
        hdf5_read(file, wider, oldest->bytes.data, err) < 0)
        return NULL;
    oldest->range = wider;
    oldest->last_use = ++file->clock;
    return oldest->bytes.data;
}

int hdf5_load(struct hdf5_file *file, struct hdf5_range range, const char *signature,
              struct hdf5_cursor *cursor, struct prong_error *err)
{
    const uint8_t *data = cached_bytes(file, range, err);
    if (!data)
        return -1;
    *cursor = (struct hdf5_cursor){.file = file, .rest = {data, range.size}};
    if (!signature)
        return 0;
    if (!bytes_match_at(hdf5_take(cursor, 4), 0, (struct bytes){(const uint8_t *)signature, 4}))
        return fail_bad_image(
            err, "%s is damaged: there is no %s block at byte %" PRIu64 "; copy or write it again",
            file->path, signature, file->base + range.address);
    return 0;
}

/* The sum covers the first `covered` bytes of the range. Its own, at `offset`, count as zeros. */
static int check_sum(struct hdf5_file *file, struct hdf5_range range, uint64_t covered,
                     uint64_t offset, struct prong_error *err)
{
    uint8_t *data = cached_bytes(file, range, err), stored[HDF5_CHECKSUM_BYTES];
    if (!data)
        return -1;
    if (range.size < sizeof stored || offset > range.size - sizeof stored)
        return fail_hdf5(file, err, "a block of its metadata is too short");
    struct hdf5_range *checked = &file->checked[range.address % HDF5_CHECKED_RANGES];
    if (file->ignores_checksums ||
        (checked->address == range.address && checked->size == range.size))
        return 0;
    memcpy(stored, data + offset, sizeof stored);
    memset(data + offset, 0, sizeof stored);
    uint32_t sum = checksum((struct bytes){data, covered});
    memcpy(data + offset, stored, sizeof stored);
    if (sum != little_endian_at(stored, sizeof stored))
        return fail_bad_image(err,
                              "%s is damaged: the metadata at byte %" PRIu64
                              " fails its checksum; copy or write it again",
                              file->path, file->base + range.address);
    *checked = range;
    return 0;
}

int hdf5_load_checked(struct hdf5_file *file, struct hdf5_range range, const char *signature,
                      struct hdf5_cursor *cursor, struct prong_error *err)
{
    struct hdf5_range whole = {range.address, range.size + HDF5_CHECKSUM_BYTES};
    if (check_sum(file, whole, range.size, range.size, err) < 0)
        return -1;
    return hdf5_load(file, range, signature, cursor, err);
}

int hdf5_check_block(struct hdf5_file *file, struct hdf5_range range, uint64_t offset,
                     struct prong_error *err)
{
    return check_sum(file, range, range.size, offset, err);
}

/* It is at the start, or after a user block whose size is a power of two. */
static int find_superblock(struct hdf5_file *file, uint64_t *address, struct prong_error *err)
{
    bool is_classic = false;
    for (*address = 0; *address + 8 <= file->size; *address = MAX(2 * *address, MIN_USER_BLOCK)) {
        struct hdf5_cursor cursor;
        if (hdf5_load(file, (struct hdf5_range){*address, 8}, NULL, &cursor, err) < 0)
            return -1;
        if (bytes_start_with(cursor.rest, SIGNATURE))
            return 0;
        is_classic |= *address == 0 && bytes_start_with(cursor.rest, "CDF");
    }
    if (is_classic)
        return fail_with(err, "%s is classic NetCDF, not HDF5: convert it with `nccopy -k nc4`",
                         file->path);
    return fail_bad_image(err, "%s is %s", file->path,
                          file->size ? "not an HDF5 file: it lacks the signature" : "empty");
}

static bool is_field_size(int bytes)
{
    return bytes == 2 || bytes == 4 || bytes == 8;
}

static int read_superblock(struct hdf5_file *file, struct prong_error *err)
{
    struct hdf5_cursor cursor;
    struct hdf5_range range = {0, MIN(file->size, 128)};
    if (hdf5_load(file, range, NULL, &cursor, err) < 0)
        return -1;
    hdf5_take(&cursor, 8);
    int version = (int)hdf5_number(&cursor, 1);
    if (version > 3)
        return fail_with(err,
                         "%s has a superblock of version %d, and Prong reads up to 3: convert it "
                         "with `h5repack --high=2`",
                         file->path, version);
    hdf5_take(&cursor, version < 2 ? 4 : 0);
    file->address_bytes = (int)hdf5_number(&cursor, 1);
    file->length_bytes = (int)hdf5_number(&cursor, 1);
    if (!is_field_size(file->address_bytes) || !is_field_size(file->length_bytes))
        return fail_hdf5(file, err, "its superblock is cut short or invalid");
    uint64_t flags = hdf5_number(&cursor, 1);
    hdf5_take(&cursor, version == 0 ? 8 : version == 1 ? 12 : 0);
    uint64_t stored_base = hdf5_address(&cursor);
    hdf5_address(&cursor); /* free space, or the extension */
    uint64_t end = hdf5_address(&cursor);
    uint64_t driver = version < 2 ? hdf5_address(&cursor) : HDF5_NO_ADDRESS;
    if (version < 2)
        hdf5_length(&cursor); /* the root's name */
    file->root = hdf5_address(&cursor);
    range.size -= cursor.rest.size;
    if (cursor.is_short || end < stored_base)
        return fail_hdf5(file, err, "its superblock is cut short or invalid");
    if (version >= 2 && hdf5_load_checked(file, range, NULL, &cursor, err) < 0)
        return -1;
    if (driver != HDF5_NO_ADDRESS)
        return fail_with(err,
                         "%s is one part of a file that the family or multi driver split: join "
                         "the parts with h5repart or h5repack",
                         file->path);
    if (version == 3 && flags & OPEN_FOR_WRITING)
        return fail_with(err,
                         "%s is open for writing: wait for its writer or, if that has died, run "
                         "`h5clear -s` on it",
                         file->path);
    if (end - stored_base > file->size)
        return fail_bad_image(
            err, "%s is cut short: it has %" PRIu64 " of its %" PRIu64 " bytes; copy it again",
            file->path, file->base + file->size, file->base + end - stored_base);
    return 0;
}

static void set_extent(struct hdf5_file *file, uint64_t base, uint64_t size)
{
    file->base = base;
    file->size = size - base;
    for (int i = 0; i < HDF5_CACHED_BLOCKS; i++)
        file->blocks[i].range.size = file->blocks[i].last_use = 0;
    memset(file->checked, 0, sizeof file->checked);
    hdf5_begin_search(file);
}

int hdf5_file_open(struct hdf5_file *file, int fd, const char *path, struct prong_error *err)
{
    static _Atomic uint64_t openings;
    struct stat status;
    uint64_t base;
    if (fstat(fd, &status) < 0)
        return fail_errno(err, "read", path);
    file->opened = (struct opened_file){fd, path, status};
    file->path = path;
    file->serial = ++openings;
    set_extent(file, 0, (uint64_t)status.st_size);
    if (find_superblock(file, &base, err) < 0)
        return -1;
    if (base)
        set_extent(file, base, (uint64_t)status.st_size);
    return read_superblock(file, err);
}

void hdf5_file_free(struct hdf5_file *file)
{
    for (int i = 0; i < HDF5_CACHED_BLOCKS; i++)
        buffer_free(&file->blocks[i].bytes);
    *file = (struct hdf5_file){0};
}
