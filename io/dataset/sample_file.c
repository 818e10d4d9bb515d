#include "io/dataset/sample_file.h"

#include "src/base/files.h"
#include "src/base/hash.h"
#include "src/base/retry.h"

#include <fcntl.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

/* Beside reading this much, one more read costs nothing. */
enum { LARGE_BYTES = 1 << 20 };
enum { PAGE_PROBE_BYTES = 64 << 10 };

struct sample_file {
    const struct dataset *dataset;
    int64_t id;
    size_t size;
    const struct coding *coding; /* NULL unless its location holds more than its own bytes */
    const char *path;            /* with `fd`, only of a loose file */
    int fd;
    struct buffer *bytes;
    struct deferred_checks *deferred;
    uint64_t hash;
};

typedef int file_user(struct sample_file *file, struct prong_error *err);

/* A short read is an I/O error, so that it is not mistaken for a truncated image. */
static int read_range(struct sample_file *file, size_t offset, size_t size, struct prong_error *err)
{
    struct buffer *bytes = file->bytes;
    struct containers *containers = file->dataset->containers;
    if (buffer_reserve(bytes, size, err) < 0)
        return -1;
    bytes->size = size;
    return containers ? containers_read(containers, file->id, bytes->data, size, offset,
                                        file->deferred, err)
                      : file_read_at(file->fd, file->path, bytes->data, size, offset, err);
}

static int read_whole(struct sample_file *file, struct prong_error *err)
{
    if (read_range(file, 0, file->size, err) < 0)
        return -1;
    if (file->dataset->changes)
        change_tracker_add_read(file->dataset->changes, file->id, file->bytes);
    return 0;
}

static int read_image(struct sample_file *file, struct prong_error *err)
{
    if (file->coding)
        return containers_unpack(file->dataset->containers, file->id, file->bytes, file->deferred,
                                 err);
    if (file->size > LARGE_BYTES && file->dataset->scan.header->kind < SCAN_GREY_PIXELS &&
        (read_range(file, 0, DECODER_SIGNATURE_BYTES, err) < 0 ||
         decoder_check_signature(file->bytes->data, file->bytes->size, err) < 0))
        return -1;
    return read_whole(file, err);
}

/* A member has a CRC. For a row, the part of the page that it probably lies in stands in. */
static int hash_coded(struct sample_file *file, struct prong_error *err)
{
    const struct coding *coding = file->coding;
    file->hash = hash_bytes(coding, sizeof *coding);
    if (coding->form != CODING_PAGE)
        return 0;
    size_t start = MIN(file->size / MAX(coding->rows, 1) * coding->row, file->size);
    if (read_range(file, start, MIN(file->size - start, PAGE_PROBE_BYTES), err) < 0)
        return -1;
    file->hash = hash_extend(file->hash, file->bytes->data, file->bytes->size);
    return 0;
}

static int hash_file(struct sample_file *file, struct prong_error *err)
{
    if (file->coding)
        return hash_coded(file, err);
    const struct scan *scan = &file->dataset->scan;
    if (scan->header->kind == SCAN_STACKS) {
        file->hash = scan->inputs[scan->locations[file->id].file].content;
        return 0;
    }
    if (scan->array_origins && file->path)
        return scan_probe_file(file->fd, file->path, file->size, &file->hash, err);
    if (file->size <= LARGE_BYTES) {
        if (read_whole(file, err) < 0)
            return -1;
        file->hash = hash_bytes(file->bytes->data, file->size);
        return 0;
    }
    XXH3_state_t state;
    XXH3_64bits_reset(&state);
    for (size_t offset = 0; offset < file->size; offset += LARGE_BYTES) {
        if (read_range(file, offset, MIN(file->size - offset, LARGE_BYTES), err) < 0)
            return -1;
        XXH3_64bits_update(&state, file->bytes->data, file->bytes->size);
    }
    file->hash = XXH3_64bits_digest(&state);
    return 0;
}

static int use_open_file(struct sample_file *file, file_user *use, struct prong_error *err)
{
    struct stat status;
    if (fstat(file->fd, &status) < 0)
        return fail_errno(err, "read", file->path);
    if (!S_ISREG(status.st_mode))
        return fail_with(err, "cannot read %s: it is not an ordinary file", file->path);
    file->size = (size_t)status.st_size;
    if (file->size > IMAGE_MAX_BYTES && !file->dataset->scan.array_origins)
        return fail_bad_image(err, "it is larger than the limit of %zu bytes", IMAGE_MAX_BYTES);
    return use(file, err);
}

static int use_loose_file(struct sample_file *file, file_user *use, struct prong_error *err)
{
    file->fd = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file->fd < 0)
        return fail_errno(err, "open", file->path);
    int result = use_open_file(file, use, err);
    close(file->fd);
    return result;
}

/* `path` is room for the file's. */
static int use_sample(struct sample_file *file, char *path, file_user *use, struct prong_error *err)
{
    if (file->dataset->containers) {
        const struct scan *scan = &file->dataset->scan;
        file->size = scan->locations[file->id].size;
        if (scan->codings && scan->codings[file->id].form != CODING_PLAIN)
            file->coding = &scan->codings[file->id];
        return use(file, err);
    }
    file->path = path;
    if (dataset_file_path(file->dataset, file->id, path, err) < 0)
        return -1;
    for (int failures = 0; use_loose_file(file, use, err) < 0;)
        if (!retry_after_pause(&failures, err))
            return -1;
    return 0;
}

int sample_file_read(struct dataset_reader *reader, int64_t id, struct prong_error *err)
{
    char path[PATH_MAX];
    struct sample_file file = {.dataset = reader->dataset,
                               .id = id,
                               .bytes = &reader->bytes,
                               .deferred = &reader->deferred};
    return use_sample(&file, path, read_image, err);
}

int sample_file_hash(const struct dataset *dataset, int64_t id, uint64_t *hash,
                     struct prong_error *err)
{
    char path[PATH_MAX];
    struct buffer bytes = {0};
    struct sample_file file = {.dataset = dataset, .id = id, .bytes = &bytes};
    int result = use_sample(&file, path, hash_file, err);
    buffer_free(&bytes);
    *hash = file.hash;
    return result;
}
