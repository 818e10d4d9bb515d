#include "io/output/segment.h"

#include "io/output/hdf5_rows.h"
#include "mpi/agree.h"
#include "src/base/files.h"
#include "src/base/hash.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    /* Twice what HDF5 needs to describe a view with the longest list of deferred steps. */
    METADATA_BYTES_PER_VIEW = 4096,
    /* Copying an image of up to this size costs less than a call of H5Dwrite for it alone. */
    MAX_GATHERED_BYTES = 128 << 10,
    ERASURE_WORDS = sizeof(struct stored_erasure) / sizeof(uint32_t),
};

struct view_datasets {
    hid_t images, erasures;
    /* A row for each sample. It keeps a shard's erasing draws so that they take one write. The
     * pages of other ranks' shards are never touched. */
    struct buffer draws;
};

struct segment {
    MPI_Comm comm;
    const struct segment_spec *spec;
    char path[PATH_MAX];
    int fd; /* the same file, for syncing */
    hid_t file, image_type, columns[METADATA_COLUMNS], checksums;
    struct view_datasets view[MAX_VIEWS];
    struct buffer gathered;
};

static size_t metadata_bytes(const struct store *store)
{
    return METADATA_BYTES + (size_t)(store->view_count - 1) * METADATA_BYTES_PER_VIEW;
}

static size_t erasure_bytes(const struct view_store *view)
{
    return (size_t)view->erasure_count * sizeof(struct stored_erasure);
}

static hid_t make_image_type(enum dtype dtype)
{
    if (dtype == DTYPE_UINT8)
        return H5Tcopy(H5T_STD_U8LE);
    /* h5py would widen a true bfloat16 type to float32, so those are stored as their bits. */
    if (dtype == DTYPE_BFLOAT16)
        return H5Tcopy(H5T_STD_U16LE);
    hid_t type = H5Tcopy(H5T_IEEE_F32LE);
    if (dtype == DTYPE_FLOAT16) {
        H5Tset_fields(type, 15, 10, 5, 0, 10);
        H5Tset_size(type, 2);
        H5Tset_ebias(type, 15);
    }
    return type;
}

static hid_t create_dataset(hid_t file, const char *name, hid_t type, int rank,
                            const hsize_t *shape)
{
    hid_t space = H5Screate_simple(rank, shape, NULL), settings = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_fill_time(settings, H5D_FILL_TIME_NEVER);
    H5Pset_obj_track_times(settings, false);
    hid_t dataset = H5Dcreate2(file, name, type, space, H5P_DEFAULT, settings, H5P_DEFAULT);
    H5Pclose(settings);
    H5Sclose(space);
    return dataset;
}

static bool add_attribute(hid_t owner, const char *name, hid_t type, const void *value)
{
    hid_t space = H5Screate(H5S_SCALAR);
    hid_t attribute = H5Acreate2(owner, name, type, space, H5P_DEFAULT, H5P_DEFAULT);
    bool written = H5Awrite(attribute, type, value) >= 0;
    H5Aclose(attribute);
    H5Sclose(space);
    return written;
}

static bool add_number(hid_t owner, const char *name, int64_t value)
{
    return add_attribute(owner, name, H5T_STD_I64LE, &value);
}

/* Parallel HDF5 cannot write strings of variable length. */
static bool add_text(hid_t owner, const char *name, const char *text)
{
    hid_t type = H5Tcopy(H5T_C_S1);
    H5Tset_size(type, strlen(text) + 1);
    bool written = add_attribute(owner, name, type, text);
    H5Tclose(type);
    return written;
}

static bool create_view(struct segment *segment, int index, hsize_t samples)
{
    const struct store *store = segment->spec->store;
    const struct view_store *view = &store->view[index];
    struct view_datasets *datasets = &segment->view[index];
    bool made = true;
    if (view->erasure_count) {
        hsize_t shape[] = {samples, (hsize_t)view->erasure_count, ERASURE_WORDS};
        datasets->erasures =
            create_dataset(segment->file, view_dataset_name(ERASURES_DATASET, index).text,
                           H5T_STD_U32LE, 3, shape);
        made = datasets->erasures >= 0;
    }
    hsize_t height = (hsize_t)view->size.height, width = (hsize_t)view->size.width;
    hsize_t planar[] = {samples, (hsize_t)view->channels, height, width};
    hsize_t interleaved[] = {samples, height, width, (hsize_t)view->channels};
    datasets->images =
        create_dataset(segment->file, view_dataset_name(IMAGES_DATASET, index).text,
                       segment->image_type, 4, store->layout == LAYOUT_NCHW ? planar : interleaved);
    made &= add_text(datasets->images, "dtype", dtype_names[store->dtype]);
    made &= add_text(datasets->images, "layout", layout_names[store->layout]);
    made &= add_text(datasets->images, "deferred", view->deferred);
    return made;
}

/* Makes every call even after a failure: they are collective. */
static bool create_contents(struct segment *segment, struct segment_location location)
{
    const struct store *store = segment->spec->store;
    hsize_t samples = (hsize_t)location.samples, shards = (hsize_t)location.shards;
    hid_t file = segment->file;
    segment->checksums = create_dataset(file, "checksums", H5T_STD_U64LE, 1, &shards);
    bool made = segment->checksums >= 0;
    for (int c = 0; c < METADATA_COLUMNS; c++) {
        hid_t type = metadata_columns[c].type == COLUMN_BYTE
                         ? H5T_STD_U8LE
                         : hdf5_column_type(&metadata_columns[c]);
        segment->columns[c] = create_dataset(file, metadata_columns[c].name, type, 1, &samples);
        made &= segment->columns[c] >= 0;
    }
    made &= add_number(file, "format_version", output_version(store));
    made &= add_number(file, "epoch", location.epoch);
    made &= add_number(file, "segment", location.index);
    made &= add_number(file, "first_position", location.first_position);
    made &= add_number(file, "batch_size", segment->spec->batch_size);
    segment->image_type = make_image_type(store->dtype);
    for (int v = 0; v < store->view_count; v++)
        made &= create_view(segment, v, samples);
    return made;
}

/* All of HDF5's own structures share one block, which stays at the file's start only if it is too
 * small to be aligned. */
static hid_t make_access(const struct segment *segment)
{
    hid_t access = file_access_make(segment->comm, &segment->spec->striping);
    hsize_t bytes = metadata_bytes(segment->spec->store), alignment = 1;
    H5Pget_alignment(access, NULL, &alignment);
    H5Pset_alignment(access, bytes + 1, alignment);
    H5Pset_meta_block_size(access, bytes);
    return access;
}

static int create_file(struct segment *segment, struct segment_location location,
                       struct prong_error *err)
{
    hid_t access = make_access(segment);
    /* With no times in it, the whole file is the same from run to run. */
    hid_t creation = H5Pcreate(H5P_FILE_CREATE);
    H5Pset_obj_track_times(creation, false);
    errno = 0;
    segment->file = H5Fcreate(segment->path, H5F_ACC_TRUNC, creation, access);
    int result = segment->file < 0 ? fail_hdf5(err, "create", segment->path) : 0;
    H5Pclose(creation);
    H5Pclose(access);
    if (result == 0 && !create_contents(segment, location))
        result = fail_hdf5(err, "lay out", segment->path);
    return result;
}

static int partial_path(char *path, const char *output, struct segment_location location,
                        struct prong_error *err)
{
    char final[PATH_MAX];
    return segment_path(final, output, location, err) < 0
               ? -1
               : path_format(path, err, "%s" PARTIAL_SUFFIX, final);
}

static int prepare(struct segment *segment, struct segment_location location,
                   struct prong_error *err)
{
    if (partial_path(segment->path, segment->spec->output, location, err) < 0)
        return -1;
    const struct store *store = segment->spec->store;
    for (int v = 0; v < store->view_count; v++)
        if (store->view[v].erasure_count &&
            buffer_reserve(&segment->view[v].draws,
                           (size_t)location.samples * erasure_bytes(&store->view[v]), err) < 0)
            return -1;
    if (comm_rank(segment->comm) != 0)
        return 0;
    /* A rank of a run that was killed may still have the old file open. */
    unlink(segment->path);
    char folder[PATH_MAX];
    memcpy(folder, segment->path, sizeof folder);
    return folder_make(dirname(folder), err);
}

/* Allocates the metadata's pages now, when a full disk is an error that all ranks can agree on. In
 * the middle of a collective close it would leave the other ranks waiting. */
static int reserve_metadata(struct segment *segment, struct prong_error *err)
{
    struct buffer *zeros = &segment->gathered;
    size_t bytes = metadata_bytes(segment->spec->store);
    if (buffer_reserve(zeros, bytes, err) < 0 ||
        file_write_at(segment->fd, segment->path, memset(zeros->data, 0, bytes), bytes, 0, err) < 0)
        return -1;
    /* Zeros that stayed in this node's cache could land on top of another node's metadata. */
    unsigned flush =
        SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER;
    if (segment->spec->striping.is_remote &&
        sync_file_range(segment->fd, 0, (off_t)bytes, flush) < 0 && errno != ENOSYS &&
        errno != EINVAL)
        return fail_errno(err, "write", segment->path);
    return 0;
}

static int open_for_syncing(struct segment *segment, struct prong_error *err)
{
    segment->fd = open(segment->path, O_WRONLY | O_CLOEXEC);
    if (segment->fd < 0)
        return fail_errno(err, "open", segment->path);
    return comm_rank(segment->comm) == 0 ? reserve_metadata(segment, err) : 0;
}

static void destroy(struct segment *segment)
{
    if (!segment)
        return;
    if (segment->fd >= 0)
        close(segment->fd);
    for (int v = 0; v < MAX_VIEWS; v++)
        buffer_free(&segment->view[v].draws);
    buffer_free(&segment->gathered);
    free(segment);
}

struct segment *segment_create(MPI_Comm comm, const struct segment_spec *spec,
                               struct segment_location location, struct prong_error *err)
{
    struct segment *segment = calloc(1, sizeof *segment);
    if (segment)
        *segment = (struct segment){.comm = comm, .spec = spec, .fd = -1};
    if (agree(comm, segment ? prepare(segment, location, err) : fail_memory(err), err) < 0) {
        destroy(segment);
        return NULL;
    }
    int result = create_file(segment, location, err);
    if (agree(comm, result < 0 ? -1 : open_for_syncing(segment, err), err) == 0)
        return segment;
    segment_abandon(segment);
    if (comm_rank(comm) == 0)
        segment_discard(spec->output, location);
    return NULL;
}

static int write_rows(struct segment *segment, hid_t dataset, hid_t type, int64_t first,
                      int64_t count, const void *values, struct prong_error *err)
{
    if (hdf5_write_rows(dataset, type, first, count, values, segment->path, err) == 0)
        return 0;
    /* MPI-IO gives no reason for a short write. Allocating the dataset's space shows if the disk is
     * full. */
    if (fallocate(segment->fd, 0, (off_t)H5Dget_offset(dataset),
                  (off_t)H5Dget_storage_size(dataset)) < 0 &&
        hdf5_is_out_of_space())
        hdf5_set_error(err, "write", segment->path);
    return -1;
}

static void gather(uint8_t *to, const uint8_t *from, size_t bytes, size_t stride, int64_t count)
{
    for (size_t i = 0; i < (size_t)count; i++)
        memcpy(to + i * bytes, from + i * stride, bytes);
}

/* HDF5 is only ever given contiguous memory. It would take a strided selection row by row. */
static int write_view(struct segment *segment, int index, int64_t first, int64_t count,
                      const uint8_t *samples, struct prong_error *err)
{
    const struct store *store = segment->spec->store;
    size_t bytes = store->view[index].bytes, stride = store->sample_bytes;
    const uint8_t *from = samples + store->view[index].offset;
    hid_t images = segment->view[index].images, type = segment->image_type;
    if (bytes == stride || count == 1)
        return write_rows(segment, images, type, first, count, from, err);
    if (bytes > MAX_GATHERED_BYTES) {
        for (int64_t i = 0; i < count; i++)
            if (write_rows(segment, images, type, first + i, 1, from + (size_t)i * stride, err) < 0)
                return -1;
        return 0;
    }
    if (buffer_reserve(&segment->gathered, (size_t)count * bytes, err) < 0)
        return -1;
    gather(segment->gathered.data, from, bytes, stride, count);
    return write_rows(segment, images, type, first, count, segment->gathered.data, err);
}

static uint8_t *draws_at(const struct segment *segment, int view, int64_t row)
{
    return segment->view[view].draws.data +
           (size_t)row * erasure_bytes(&segment->spec->store->view[view]);
}

int segment_write_images(struct segment *segment, int64_t first, int64_t count, const void *images,
                         struct prong_error *err)
{
    const struct store *store = segment->spec->store;
    const uint8_t *samples = images;
    for (int v = 0; v < store->view_count; v++) {
        const struct view_store *view = &store->view[v];
        if (view->erasure_count)
            gather(draws_at(segment, v, first), samples + view->erasure_offset, erasure_bytes(view),
                   store->sample_bytes, count);
        if (write_view(segment, v, first, count, samples, err) < 0)
            return -1;
    }
    return 0;
}

static int finish_view(struct segment *segment, int index, int64_t first, int64_t count,
                       struct prong_error *err)
{
    const struct view_store *view = &segment->spec->store->view[index];
    const struct view_datasets *datasets = &segment->view[index];
    /* Starts writeback, so that little is left for the sync at the end. */
    off_t bytes = (off_t)view->bytes;
    sync_file_range(segment->fd, (off_t)H5Dget_offset(datasets->images) + first * bytes,
                    count * bytes, SYNC_FILE_RANGE_WRITE);
    if (!view->erasure_count)
        return 0;
    return write_rows(segment, datasets->erasures, H5T_STD_U32LE, first, count,
                      draws_at(segment, index, first), err);
}

int segment_write_metadata(struct segment *segment, int64_t shard,
                           struct prong_sample_metadata *metadata, int64_t count,
                           struct prong_error *err)
{
    int64_t first = shard * segment->spec->batch_size;
    if (buffer_reserve(&segment->gathered, (size_t)count * sizeof(int64_t), err) < 0)
        return -1;
    int64_t *values = (int64_t *)segment->gathered.data;
    for (int c = 0; c < METADATA_COLUMNS; c++) {
        for (int64_t i = 0; i < count; i++)
            values[i] = *metadata_value(&metadata[i], &metadata_columns[c]);
        if (write_rows(segment, segment->columns[c], hdf5_column_type(&metadata_columns[c]), first,
                       count, values, err) < 0)
            return -1;
    }
    for (int v = 0; v < segment->spec->store->view_count; v++)
        if (finish_view(segment, v, first, count, err) < 0)
            return -1;
    uint64_t checksum = hash_bytes(metadata, (size_t)count * sizeof *metadata);
    return write_rows(segment, segment->checksums, H5T_NATIVE_UINT64, shard, 1, &checksum, err);
}

static int close_file(struct segment *segment, struct prong_error *err)
{
    const struct store *store = segment->spec->store;
    for (int v = 0; v < store->view_count; v++) {
        H5Dclose(segment->view[v].images);
        if (store->view[v].erasure_count)
            H5Dclose(segment->view[v].erasures);
    }
    H5Dclose(segment->checksums);
    for (int c = 0; c < METADATA_COLUMNS; c++)
        H5Dclose(segment->columns[c]);
    H5Tclose(segment->image_type);
    errno = 0;
    return H5Fclose(segment->file) < 0 ? fail_hdf5(err, "close", segment->path) : 0;
}

int segment_close(struct segment *segment, struct prong_error *err)
{
    int result = close_file(segment, err);
    if (result == 0 && fsync(segment->fd) < 0)
        result = fail_errno(err, "write", segment->path);
    destroy(segment);
    return result;
}

void segment_abandon(struct segment *segment)
{
    struct prong_error ignored;
    close_file(segment, &ignored);
    destroy(segment);
}

void segment_discard(const char *output, struct segment_location location)
{
    char path[PATH_MAX];
    struct prong_error ignored;
    if (partial_path(path, output, location, &ignored) == 0)
        unlink(path);
}

int segment_publish(const char *output, struct segment_location location, struct prong_error *err)
{
    char path[PATH_MAX];
    return segment_path(path, output, location, err) < 0 ? -1 : file_publish(path, err);
}
