/* An HDF5 file that is open for reading: its superblock, and checked access to its metadata.
 * docs/hdf5.md says why libhdf5 is not used. Nothing is shared, so each thread opens its own.
 * Errors name the file. A damaged or cut file is a bad image. */
#ifndef PRONG_IO_ARRAY_HDF5_FILE_H
#define PRONG_IO_ARRAY_HDF5_FILE_H

#include "io/decode/bytes.h"
#include "src/base/buffer.h"
#include "src/base/retry.h"

#define HDF5_NO_ADDRESS UINT64_MAX

enum { HDF5_CHECKSUM_BYTES = 4, HDF5_CACHED_BLOCKS = 16, HDF5_CHECKED_RANGES = 61 };

struct hdf5_range {
    uint64_t address, size;
};

/* Starts as zeros. */
struct hdf5_file {
    struct opened_file opened;
    const char *path;
    uint64_t base, size; /* addresses count from `base`, and are below `size` */
    uint64_t root;
    uint64_t
        serial; /* differs with each opening, so that nothing cached is taken for this file's */
    int address_bytes, length_bytes;
    bool ignores_checksums; /* so that a fuzzer gets past them */

    uint64_t work_left, clock;
    struct hdf5_block {
        struct buffer bytes;
        struct hdf5_range range;
        uint64_t last_use;
    } blocks[HDF5_CACHED_BLOCKS];
    struct hdf5_range checked[HDF5_CHECKED_RANGES];
};

/* `fd` and `path` stay the caller's. Opening another file in the same struct reuses its memory. */
int hdf5_file_open(struct hdf5_file *file, int fd, const char *path, struct prong_error *err);
void hdf5_file_free(struct hdf5_file *file);

/* The rest is for the other parts of the reader. */

#define fail_hdf5(file, err, what) \
    fail_bad_image(err, "%s is damaged: %s; copy or write it again", (file)->path, what)

/* Reads fields in turn. Past the end it gives zeros, and sets `is_short`. */
struct hdf5_cursor {
    const struct hdf5_file *file;
    struct bytes rest;
    bool is_short;
};

static inline struct bytes hdf5_take(struct hdf5_cursor *cursor, uint64_t size)
{
    bool fits = size <= cursor->rest.size;
    struct bytes taken = {cursor->rest.data, fits ? size : 0};
    cursor->is_short |= !fits;
    cursor->rest = bytes_after(cursor->rest, size);
    return taken;
}

/* Of at most 8 bytes. */
static inline uint64_t hdf5_number(struct hdf5_cursor *cursor, int size)
{
    struct bytes taken = hdf5_take(cursor, (uint64_t)size);
    return number_at(taken.data, (int)taken.size, false);
}

/* The same, but a field with all bits set gives UINT64_MAX. */
static inline uint64_t hdf5_optional(struct hdf5_cursor *cursor, int size)
{
    uint64_t number = hdf5_number(cursor, size);
    return size < 8 && number == (UINT64_C(1) << 8 * size) - 1 ? UINT64_MAX : number;
}

static inline uint64_t hdf5_address(struct hdf5_cursor *cursor)
{
    return hdf5_optional(cursor, cursor->file->address_bytes);
}

static inline uint64_t hdf5_length(struct hdf5_cursor *cursor)
{
    return hdf5_number(cursor, cursor->file->length_bytes);
}

/* Rounded down, and 0 for 0. */
static inline int hdf5_log2(uint64_t number)
{
    return 63 - __builtin_clzll(number | 1);
}

/* Starts a search. It may load only so much, which ends it if the metadata forms a loop. */
void hdf5_begin_search(struct hdf5_file *file);
int hdf5_count_work(struct hdf5_file *file, uint64_t bytes, struct prong_error *err);

int hdf5_check_range(const struct hdf5_file *file, struct hdf5_range range,
                     struct prong_error *err);
int hdf5_read(const struct hdf5_file *file, struct hdf5_range range, void *bytes,
              struct prong_error *err);

/* Points a cursor at metadata, which lasts until the next load. It must start with the four
 * letters of `signature`, unless that is NULL, and the cursor starts after them. */
int hdf5_load(struct hdf5_file *file, struct hdf5_range range, const char *signature,
              struct hdf5_cursor *cursor, struct prong_error *err);

/* The same for metadata that its checksum follows. */
int hdf5_load_checked(struct hdf5_file *file, struct hdf5_range range, const char *signature,
                      struct hdf5_cursor *cursor, struct prong_error *err);

/* Checks a block that holds its own checksum, `offset` bytes from its start. */
int hdf5_check_block(struct hdf5_file *file, struct hdf5_range range, uint64_t offset,
                     struct prong_error *err);

#endif
