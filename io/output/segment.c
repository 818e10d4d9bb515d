/* Creates, closes and publishes a segment's file. */
#include "io/output/segment_private.h"

#include "mpi/agree.h"
#include "mpi/shared_folder.h"
#include "src/base/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static int prepare(struct segment *segment, struct segment_location location,
                   struct prong_error *err)
{
    if (segment_partial_path(segment->path, segment->spec->output, location, err) < 0)
        return -1;
    size_t tail_bytes = store_tail_bytes(segment->spec->store);
    if (buffer_reserve(&segment->tails, (size_t)location.samples * tail_bytes, err) < 0)
        return -1;
    if (!segment->is_root)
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
    size_t bytes = segment_metadata_bytes(segment->spec->store);
    if (buffer_reserve(zeros, bytes, err) < 0 ||
        file_write_at(segment->file->fd, segment->path, memset(zeros->data, 0, bytes), bytes, 0,
                      err) < 0)
        return -1;
    /* Zeros that stayed in this node's cache could land on top of another node's metadata. */
    unsigned flush =
        SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER;
    if (segment->spec->striping.is_remote &&
        sync_file_range(segment->file->fd, 0, (off_t)bytes, flush) < 0 && errno != ENOSYS &&
        errno != EINVAL)
        return fail_errno(err, "write", segment->path);
    /* An unknown file system may have a cache of its own, which only a sync empties. */
    const struct write_mode *mode = &segment->spec->mode;
    if (mode->method == WRITE_HDF5 && mode->file_system == FILE_SYSTEM_OTHER &&
        fdatasync(segment->file->fd) < 0)
        return fail_to_write(segment->path, err);
    return 0;
}

static int open_own_file(struct segment *segment, struct prong_error *err)
{
    if (segment->own_file.fd < 0)
        segment->own_file.fd = open(segment->path, O_RDWR | O_CLOEXEC);
    return segment->own_file.fd < 0 ? fail_errno(err, "open", segment->path) : 0;
}

/* For the ranks but 0, which has just made the segment's folder or file. A trainer that waits on
 * this node may have looked for that folder, and NFS remembers its absence. */
static void refresh_folders(const struct segment *segment)
{
    if (!segment->is_root)
        shared_folder_refresh(segment->path, strlen(segment->spec->output));
}

/* Collective, and may fail on one rank alone. */
static int create_file(struct segment *segment, MPI_Comm comm, struct segment_location location,
                       struct prong_error *err)
{
    if (agree(comm, access_name_open(&segment->name, segment->path, err), err) < 0)
        return -1;
    if (hdf5_segment_create(&segment->hdf5, &segment->shared.layout, comm, segment->spec, location,
                            segment->name.text, err) < 0)
        return segment->name.folder_fd < 0 ? -1 : fail_in(err, "%.1000s", segment->path);
    if (open_own_file(segment, err) < 0)
        return -1;
    return segment->is_root ? reserve_metadata(segment, err) : 0;
}

static int compare_offsets(const void *a, const void *b)
{
    uint64_t first = ((const struct byte_range *)a)->offset,
             second = ((const struct byte_range *)b)->offset;
    return (first > second) - (first < second);
}

/* For rank 0. */
static int lay_out_alone(struct segment *segment, struct file_pool *pool,
                         struct segment_location location, struct prong_error *err)
{
    struct byte_range datasets[DATASET_COUNT];
    int count = 0;
    if (create_file(segment, MPI_COMM_SELF, location, err) < 0)
        return -1;
    for (int i = 0; i < DATASET_COUNT; i++) {
        datasets[count] = all_rows_of(segment, i);
        count += datasets[count].size > 0;
    }
    /* HDF5 would extend the file too, but cannot close one that it has failed to extend. */
    struct stat status;
    if (ftruncate(segment->own_file.fd, (off_t)segment_datasets_end(&segment->shared.layout)) < 0)
        return fail_to_write(segment->path, err);
    if (hdf5_segment_close(&segment->hdf5, segment->path, err) < 0)
        return -1;
    if (fstat(segment->own_file.fd, &status) < 0)
        return fail_errno(err, "look at", segment->path);
    segment->shared.layout.file_bytes = (uint64_t)status.st_size;
    qsort(datasets, (size_t)count, sizeof *datasets, compare_offsets);
    return pool ? file_pool_choose(pool, location, segment->path, segment->own_file.fd, datasets,
                                   count, &segment->shared.choice, err)
                : 0;
}

/* Collective. */
static int open_directly(struct segment *segment, MPI_Comm comm, struct file_pool *pool,
                         struct segment_location location, struct prong_error *err)
{
    if (agree(comm, segment->is_root ? lay_out_alone(segment, pool, location, err) : 0, err) < 0)
        return -1;
    MPI_Bcast(&segment->shared, sizeof segment->shared, MPI_BYTE, 0, comm);
    refresh_folders(segment);
    struct output_file *kept =
        pool ? file_pool_follow(pool, &segment->shared.choice, segment->path) : NULL;
    if (kept) {
        output_file_close(&segment->own_file);
        segment->file = kept;
        kept->keeps_pages = segment->spec->mode.file_system == FILE_SYSTEM_TMPFS;
    } else if (open_own_file(segment, err) < 0) {
        return agree(comm, -1, err);
    }
    return agree(
        comm,
        segment->spec->mode.method == WRITE_MMAP
            ? output_file_map(segment->file, segment->shared.layout.file_bytes, segment->path, err)
            : 0,
        err);
}

static void end_preparations(struct segment *segment)
{
    for (segment->reached_row = INT64_MAX; segment->preparations;)
        clock_sleep(1e-4);
}

static void destroy(struct segment *segment)
{
    if (!segment)
        return;
    access_name_close(&segment->name);
    output_file_close(&segment->own_file);
    buffer_free(&segment->tails);
    buffer_free(&segment->records);
    buffer_free(&segment->shared_rows);
    buffer_free(&segment->gathered);
    free(segment);
}

struct segment *segment_create(MPI_Comm comm, const struct segment_spec *spec,
                               struct file_pool *pool, struct segment_location location,
                               struct prong_error *err)
{
    struct segment *segment = malloc(sizeof *segment);
    if (segment)
        *segment = (struct segment){.spec = spec,
                                    .location = location,
                                    .is_root = comm_rank(comm) == 0,
                                    .file = &segment->own_file,
                                    .own_file = {.fd = -1},
                                    .name = {.folder_fd = -1}};
    if (agree(comm, segment ? prepare(segment, location, err) : fail_memory(err), err) < 0) {
        destroy(segment);
        return NULL;
    }
    if (spec->mode.method == WRITE_HDF5)
        refresh_folders(segment);
    if ((spec->mode.method == WRITE_HDF5
             ? agree(comm, create_file(segment, comm, location, err), err)
             : open_directly(segment, comm, pool, location, err)) == 0)
        return segment;
    segment_abandon(segment);
    if (comm_rank(comm) == 0)
        segment_discard(spec->output, location);
    return NULL;
}

bool segment_is_recycled(const struct segment *segment)
{
    return segment->shared.choice.is_recycled;
}

struct output_file *segment_kept_file(const struct segment *segment)
{
    return segment_is_recycled(segment) && segment->file->keeps_pages ? segment->file : NULL;
}

int segment_close(struct segment *segment, struct prong_error *err)
{
    return hdf5_segment_close(&segment->hdf5, segment->path, err);
}

int segment_sync(struct segment *segment, struct prong_error *err)
{
    end_preparations(segment);
    int fd = segment->file->fd;
    bool may_be_long =
        segment->is_root && segment_is_recycled(segment) && !segment->spec->is_annotated;
    int result = (may_be_long && ftruncate(fd, (off_t)segment->shared.layout.file_bytes) < 0) ||
                         fsync(fd) < 0
                     ? fail_to_write(segment->path, err)
                     : 0;
    destroy(segment);
    return result;
}

void segment_abandon(struct segment *segment)
{
    struct prong_error ignored;
    end_preparations(segment);
    segment_close(segment, &ignored);
    destroy(segment);
}

void segment_discard(const char *output, struct segment_location location)
{
    char path[PATH_MAX];
    struct prong_error ignored;
    if (segment_partial_path(path, output, location, &ignored) == 0)
        unlink(path);
}

int segment_publish(const char *output, struct segment_location location, struct prong_error *err)
{
    char path[PATH_MAX];
    return segment_path(path, output, location, err) < 0 ? -1 : file_publish(path, err);
}
