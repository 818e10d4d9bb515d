/* Puts samples, and the columns of finished shards, into the datasets of an open segment. */
#include "io/output/segment_private.h"

#include "io/output/hdf5_rows.h"
#include "src/base/activity.h"
#include "src/base/hash.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* Copying a row of up to this size costs less than a call of H5Dwrite for it alone. */
    MAX_GATHERED_BYTES = 128 << 10,
    COLUMN_ROWS_PER_WRITE = 2048,
    PREPARED_BYTES_AT_ONCE = 1 << 20,
    /* A whole shard of larger samples is never mapped at once. */
    MAX_HELD_SAMPLE_BYTES = 8 << 20,
};

static void gather(uint8_t *to, const uint8_t *from, size_t bytes, size_t stride, int64_t count)
{
    for (size_t i = 0; i < (size_t)count; i++)
        memcpy(to + i * bytes, from + i * stride, bytes);
}

/* MPI-IO gives no reason for a short write. Allocating the space shows if the disk is full. */
static int fail_if_full(const struct segment *segment, struct byte_range space,
                        struct prong_error *err)
{
    if (fallocate(segment->file->fd, 0, (off_t)space.offset, (off_t)space.size) < 0 &&
        errno_is_out_of_space())
        hdf5_set_error(err, "write", segment->path);
    return -1;
}

static int write_dense_with_hdf5(struct segment *segment, int dataset, int64_t first, int64_t count,
                                 const void *rows, struct prong_error *err)
{
    return hdf5_write_rows(segment->hdf5.dataset[dataset], segment->hdf5.type[dataset], first,
                           count, rows, segment->path, err) < 0
               ? fail_if_full(segment, all_rows_of(segment, dataset), err)
               : 0;
}

/* HDF5 is only ever given contiguous memory. It would take a strided selection row by row. */
static int write_with_hdf5(struct segment *segment, int dataset, int64_t first, int64_t count,
                           const uint8_t *rows, size_t stride, struct prong_error *err)
{
    size_t bytes = segment->shared.layout.dataset[dataset].row_bytes;
    if (bytes == stride || count == 1)
        return write_dense_with_hdf5(segment, dataset, first, count, rows, err);
    if (bytes > MAX_GATHERED_BYTES) {
        for (int64_t i = 0; i < count; i++)
            if (write_dense_with_hdf5(segment, dataset, first + i, 1, rows + (size_t)i * stride,
                                      err) < 0)
                return -1;
        return 0;
    }
    if (buffer_reserve(&segment->gathered, (size_t)count * bytes, err) < 0)
        return -1;
    gather(segment->gathered.data, rows, bytes, stride, count);
    return write_dense_with_hdf5(segment, dataset, first, count, segment->gathered.data, err);
}

/* The rows lie `stride` apart in memory. */
static int write_rows(struct segment *segment, int dataset, int64_t first, int64_t count,
                      const void *rows, size_t stride, struct prong_error *err)
{
    if (segment->spec->mode.method == WRITE_HDF5)
        return write_with_hdf5(segment, dataset, first, count, rows, stride, err);
    struct byte_range row = rows_of(segment, dataset, first, 1);
    return output_file_write(segment->file, row.offset, rows, row.size, stride, (size_t)count,
                             segment->path, err);
}

/* The rest of the row stays a hole in the file. */
static int write_row_start(struct segment *segment, int dataset, int64_t row, const void *values,
                           size_t bytes, struct prong_error *err)
{
    struct byte_range whole = rows_of(segment, dataset, row, 1);
    if (segment->spec->mode.method != WRITE_HDF5)
        return output_file_write(segment->file, whole.offset, values, bytes, bytes, 1,
                                 segment->path, err);
    return hdf5_write_row_start(segment->hdf5.dataset[dataset], segment->hdf5.type[dataset], row,
                                bytes, values, segment->path, err) < 0
               ? fail_if_full(segment, whole, err)
               : 0;
}

struct preparation {
    struct segment *segment;
    int64_t first, end;
};

/* A failure is left to the worker that needs those pages. */
static void run_preparation(void *argument)
{
    struct preparation rows = *(struct preparation *)argument;
    free(argument);
    struct segment *segment = rows.segment;
    const struct store *store = segment->spec->store;
    struct prong_error ignored;
    for (int64_t count; rows.end > MAX(rows.first, segment->reached_row); rows.end -= count) {
        count =
            CLAMP(PREPARED_BYTES_AT_ONCE / (int64_t)store->sample_bytes, 1, rows.end - rows.first);
        activity_short("writing to", segment->path);
        for (int v = 0; v < store->view_count; v++)
            output_file_reserve(segment->file,
                                rows_of(segment, DATASET_IMAGES + v, rows.end - count, count),
                                segment->path, &ignored);
    }
    segment->preparations--;
}

void segment_prepare_images(struct segment *segment, int64_t first, int64_t count,
                            struct task_queue *thread)
{
    const struct store *store = segment->spec->store;
    bool prepares = segment->file->mapping && !segment_is_recycled(segment) && !store->sizes_vary &&
                    store->sample_bytes <= MAX_HELD_SAMPLE_BYTES;
    struct preparation *rows = prepares ? malloc(sizeof *rows) : NULL;
    if (!rows)
        return;
    *rows = (struct preparation){.segment = segment, .first = first, .end = first + count};
    segment->preparations++;
    task_queue_add(thread, run_preparation, rows);
}

/* Sets `*out` unless the rows are unaligned, as HDF5 leaves a small dataset. */
static int place_rows(struct segment *segment, int dataset, int64_t first, int64_t count,
                      size_t alignment, uint8_t **out, struct prong_error *err)
{
    struct byte_range range = rows_of(segment, dataset, first, count);
    if (range.offset % alignment)
        return 0;
    *out = output_file_reserve(segment->file, range, segment->path, err);
    return *out ? 1 : -1;
}

int segment_place_images(struct segment *segment, int64_t first, int64_t count,
                         struct sample_places *out, struct prong_error *err)
{
    const struct store *store = segment->spec->store;
    struct sample_places places = *out = (struct sample_places){0};
    segment->reached_row = first + count;
    /* Only an array can be rendered into several datasets. */
    if (!segment->file->mapping || (store->view->bytes != store->sample_bytes && !store->is_array))
        return 0;
    activity_short("writing to", segment->path);
    int placed = 1;
    for (int v = 0; placed > 0 && v < store->view_count; v++)
        placed = place_rows(segment, DATASET_IMAGES + v, first, count, store->value_bytes,
                            &places.view[v], err);
    if (placed > 0 && store->mask_bytes)
        placed =
            place_rows(segment, DATASET_MASKS, first, count, sizeof(uint16_t), &places.mask, err);
    if (placed > 0)
        *out = places;
    return MIN(placed, 0);
}

static void name_activity(const struct segment *segment)
{
    if (segment->spec->mode.method != WRITE_HDF5)
        activity_short("writing to", segment->path);
}

struct segment_file segment_file(const struct segment *segment, int64_t first)
{
    struct segment_file file = {.fd = segment->file->fd,
                                .path = segment->path,
                                .mask_offset = rows_of(segment, DATASET_MASKS, first, 1).offset};
    for (int v = 0; v < segment->spec->store->view_count; v++)
        file.offset[v] = rows_of(segment, DATASET_IMAGES + v, first, 1).offset;
    return file;
}

void segment_keep_draws(struct segment *segment, int64_t first, int64_t count, const uint8_t *tails,
                        size_t stride)
{
    size_t bytes = store_tail_bytes(segment->spec->store);
    if (bytes)
        gather(tail_of(segment, first), tails, bytes, stride, count);
}

static int read_row(const struct segment *segment, int dataset, int64_t row, void *to, size_t bytes,
                    struct prong_error *err)
{
    return file_read_at(segment->file->fd, segment->path, to, bytes,
                        rows_of(segment, dataset, row, 1).offset, err);
}

/* A size may have come from a CSD. */
static int find_used_bytes(const struct segment *segment, int64_t row, struct used_bytes *used,
                           struct prong_error *err)
{
    const struct store *store = segment->spec->store;
    struct extent size = store_size_in_tail(store, tail_of(segment, row));
    if (!store_fits(store, size))
        return fail_with(err, "row %lld of %s has no room for a sample of %d x %d pixels",
                         (long long)row, segment->path, size.height, size.width);
    *used = store_used(store, size);
    return 0;
}

int segment_hash_row(struct segment *segment, int64_t row, const struct kernels *kernels,
                     uint64_t *hash, struct prong_error *err)
{
    const struct store *store = segment->spec->store;
    struct used_bytes used;
    if (find_used_bytes(segment, row, &used, err) < 0 ||
        buffer_reserve(&segment->gathered, store->sample_bytes, err) < 0)
        return -1;
    uint8_t *sample = segment->gathered.data;
    for (int v = 0; v < store->view_count; v++)
        if (read_row(segment, DATASET_IMAGES + v, row, sample + store->view[v].offset,
                     v ? store->view[v].bytes : used.view, err) < 0)
            return -1;
    if (used.mask &&
        read_row(segment, DATASET_MASKS, row, sample + store->mask_offset, used.mask, err) < 0)
        return -1;
    const uint8_t *tail = tail_of(segment, row);
    if (tail)
        memcpy(sample + store->tail_offset, tail, store_tail_bytes(store));
    *hash = store_hash(store, kernels->hash, sample);
    return 0;
}

int segment_add_shared_rows(struct segment *segment, int64_t first, int64_t count,
                            struct prong_error *err)
{
    for (int64_t row = first; row < first + count; row++)
        if (buffer_append(&segment->shared_rows, &row, sizeof row, err) < 0)
            return -1;
    return 0;
}

int segment_check_shared_rows(struct segment *segment, const struct kernels *kernels,
                              struct prong_error *err)
{
    const int64_t *rows = (const int64_t *)segment->shared_rows.data;
    for (size_t i = 0; i < segment->shared_rows.size / sizeof *rows; i++) {
        uint64_t stored, found;
        if (read_row(segment, DATASET_COLUMNS + IMAGE_HASH_COLUMN, rows[i], &stored, sizeof stored,
                     err) < 0 ||
            segment_hash_row(segment, rows[i], kernels, &found, err) < 0)
            return -1;
        if (found != stored)
            return fail_with(err,
                             "a CSD's agent wrote other bytes than the host in row %lld of %s; "
                             "check the drive, or set csd.output_on_drive to none, and run the job "
                             "again to resume",
                             (long long)rows[i], segment->path);
    }
    return 0;
}

void segment_mark_exposed(struct segment *segment)
{
    segment->is_exposed = true;
}

bool segment_is_exposed(const struct segment *segment)
{
    return segment->is_exposed;
}

static int write_used_parts(struct segment *segment, int64_t row, const uint8_t *sample,
                            struct prong_error *err)
{
    struct used_bytes used;
    if (find_used_bytes(segment, row, &used, err) < 0 ||
        write_row_start(segment, DATASET_IMAGES, row, sample, used.view, err) < 0)
        return -1;
    const uint8_t *mask = sample + segment->spec->store->mask_offset;
    return used.mask ? write_row_start(segment, DATASET_MASKS, row, mask, used.mask, err) : 0;
}

int segment_write_images(struct segment *segment, int64_t first, int64_t count, const void *images,
                         struct prong_error *err)
{
    const struct store *store = segment->spec->store;
    const uint8_t *samples = images;
    size_t stride = store->sample_bytes;
    name_activity(segment);
    segment_keep_draws(segment, first, count, samples + store->tail_offset, stride);
    if (store->sizes_vary) {
        for (int64_t i = 0; i < count; i++)
            if (write_used_parts(segment, first + i, samples + (size_t)i * stride, err) < 0)
                return -1;
        return 0;
    }
    for (int v = 0; v < store->view_count; v++)
        if (write_rows(segment, DATASET_IMAGES + v, first, count, samples + store->view[v].offset,
                       stride, err) < 0)
            return -1;
    return store->mask_bytes ? write_rows(segment, DATASET_MASKS, first, count,
                                          samples + store->mask_offset, stride, err)
                             : 0;
}

static void flush_rows(const struct segment *segment, int dataset, int64_t first, int64_t count)
{
    struct byte_range rows = rows_of(segment, dataset, first, count);
    /* So the workers share the work of unmapping, and a rank's resident memory stays small. */
    if (segment->file == &segment->own_file)
        output_file_unmap_pages(segment->file, rows);
    /* Starts writeback, so that little is left for the sync at the end. */
    sync_file_range(segment->file->fd, (off_t)rows.offset, (off_t)rows.size, SYNC_FILE_RANGE_WRITE);
}

static void flush_slots(const struct segment *segment, int64_t first, int64_t count)
{
    const struct store *store = segment->spec->store;
    for (int v = 0; v < store->view_count; v++)
        flush_rows(segment, DATASET_IMAGES + v, first, count);
    if (store->mask_bytes)
        flush_rows(segment, DATASET_MASKS, first, count);
}

void segment_release_images(const struct segment *segment, int64_t first, int64_t count)
{
    if (segment->spec->store->typical_bytes > MAX_HELD_SAMPLE_BYTES)
        flush_slots(segment, first, count);
}

/* Writes the part of the kept tails that lies at `offset` in a slot. */
static int write_tails(struct segment *segment, int dataset, size_t offset, int64_t first,
                       int64_t count, struct prong_error *err)
{
    const struct store *store = segment->spec->store;
    return write_rows(segment, dataset, first, count,
                      tail_of(segment, first) + (offset - store->tail_offset),
                      store_tail_bytes(store), err);
}

static int finish_slots(struct segment *segment, int64_t first, int64_t count,
                        struct prong_error *err)
{
    const struct store *store = segment->spec->store;
    flush_slots(segment, first, count);
    for (int v = 0; v < store->view_count; v++) {
        const struct view_store *view = &store->view[v];
        if (view->erasure_count &&
            write_tails(segment, DATASET_ERASURES + v, view->erasure_offset, first, count, err) < 0)
            return -1;
    }
    if (store->sizes_vary &&
        write_tails(segment, DATASET_SIZES, store->size_offset, first, count, err) < 0)
        return -1;
    size_t padded_offset = store->size_offset + sizeof(struct stored_size);
    return store->has_buckets
               ? write_tails(segment, DATASET_PADDED_SIZES, padded_offset, first, count, err)
               : 0;
}

static int write_column(struct segment *segment, int column, int64_t first,
                        struct prong_sample_metadata *metadata, int64_t count,
                        struct prong_error *err)
{
    uint8_t values[COLUMN_ROWS_PER_WRITE * sizeof(int64_t)];
    size_t bytes = segment->shared.layout.dataset[DATASET_COLUMNS + column].row_bytes;
    for (int64_t done = 0; done < count; done += COLUMN_ROWS_PER_WRITE) {
        int64_t rows = MIN(count - done, COLUMN_ROWS_PER_WRITE);
        /* The machine is little-endian, so a column of bytes takes each value's first. */
        gather(values, (uint8_t *)metadata_value(&metadata[done], &metadata_columns[column]), bytes,
               sizeof *metadata, rows);
        if (write_rows(segment, DATASET_COLUMNS + column, first + done, rows, values, bytes, err) <
            0)
            return -1;
    }
    return 0;
}

int segment_write_metadata(struct segment *segment, int64_t shard,
                           struct prong_sample_metadata *metadata, int64_t count,
                           struct prong_error *err)
{
    int64_t first = shard * segment->spec->batch_size;
    name_activity(segment);
    for (int c = 0; c < METADATA_COLUMNS; c++)
        if (write_column(segment, c, first, metadata, count, err) < 0)
            return -1;
    if (finish_slots(segment, first, count, err) < 0)
        return -1;
    uint64_t checksum = hash_bytes(metadata, (size_t)count * sizeof *metadata);
    return write_rows(segment, DATASET_CHECKSUMS, shard, 1, &checksum, sizeof checksum, err);
}
