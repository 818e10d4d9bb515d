#include "src/csd/spool.h"

#include "src/base/files.h"
#include "src/base/hash.h"
#include "src/engine/array_job.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define SHARD_PREFIX "shard-"
#define ATTACHMENTS_NAME PRIVATE_PREFIX "attachments"

enum {
    PAGE_BYTES = 4096,
    /* A piece stays in the host's cache between its check and its write. */
    PIECE_BYTES = 1 << 19,
    MIN_PIECES = 4,
};

struct spool spool_layout(int64_t sample_bytes, int64_t batch_size)
{
    int64_t max = MIN(MAX_PIECE_SAMPLES, DIVIDE_UP(batch_size, MIN_PIECES));
    return (struct spool){.sample_bytes = sample_bytes,
                          .piece_samples = CLAMP(PIECE_BYTES / sample_bytes, 1, max)};
}

static int64_t header_bytes(const struct spool *spool)
{
    int64_t info_bytes = spool->piece_samples * (int64_t)sizeof(struct sample_info);
    return ROUND_UP((int64_t)sizeof(struct piece) + info_bytes, PAGE_BYTES);
}

/* No page is shared by two pieces, so the host never caches one that the drive has yet to fill. */
int64_t spool_piece_bytes(const struct spool *spool)
{
    return header_bytes(spool) + ROUND_UP(spool->piece_samples * spool->sample_bytes, PAGE_BYTES);
}

uint8_t *spool_piece_images(const struct spool *spool, struct piece *piece)
{
    return (uint8_t *)piece + header_bytes(spool);
}

int piece_memory_reserve(struct buffer *buffer, const struct spool *spool, struct prong_error *err)
{
    if (buffer_reserve(buffer, (size_t)spool_piece_bytes(spool), err) < 0)
        return -1;
    memset(buffer->data, 0, (size_t)header_bytes(spool));
    return 0;
}

int64_t spool_pieces(const struct spool *spool, int64_t count)
{
    return DIVIDE_UP(count, spool->piece_samples);
}

int64_t spool_shard_bytes(const struct spool *spool, int64_t count)
{
    return spool_pieces(spool, count) * spool_piece_bytes(spool);
}

struct piece_range spool_piece_range(const struct spool *spool, int64_t count, int64_t index)
{
    int64_t end = count - index * spool->piece_samples, first = MAX(end - spool->piece_samples, 0);
    return (struct piece_range){.first = first, .count = end - first};
}

static int file_path(char *path, const struct spool *spool, int64_t order, struct prong_error *err)
{
    return path_format(path, err, "%s/" SHARD_PREFIX "%lld", spool->folder, (long long)order);
}

int spool_check_size(const struct job *job, struct prong_error *err)
{
    const struct csd_settings *csd = &job->csd;
    /* Until it is bound, a job of arrays has the store and the batch_size of images. */
    if (!csd->partition || (!job->is_bound && job_names_arrays(job)))
        return 0;
    struct spool spool = spool_layout((int64_t)job->pipeline.store.sample_bytes, job->batch_size);
    int64_t shard_mib = DIVIDE_UP(spool_shard_bytes(&spool, job->batch_size), 1 << 20);
    if (csd->spool_mib < shard_mib)
        return fail_at(node_find(job->tree, "csd"), err,
                       "one shard takes %lld MiB of the spool; raise csd.spool_mib, or lower "
                       "batch_size",
                       (long long)shard_mib);
    return 0;
}

int spool_create_file(const struct spool *spool, int64_t order, struct prong_error *err)
{
    char path[PATH_MAX];
    if (file_path(path, spool, order, err) < 0)
        return -1;
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    return fd < 0 || close(fd) < 0 ? fail_errno(err, "create", path) : 0;
}

void spool_remove_file(const struct spool *spool, int64_t order)
{
    char path[PATH_MAX];
    struct prong_error ignored;
    if (file_path(path, spool, order, &ignored) == 0)
        unlink(path);
}

size_t piece_info_bytes(int64_t samples)
{
    return sizeof(struct piece) + (size_t)samples * sizeof(struct sample_info);
}

static uint64_t checksum_of(const struct piece *piece, const struct shard_order *order,
                            int64_t samples)
{
    return hash_extend((uint64_t)order->epoch, (const uint8_t *)piece + sizeof piece->checksum,
                       piece_info_bytes(samples) - sizeof piece->checksum);
}

void piece_seal(struct piece *piece, const struct shard_order *order, int64_t samples)
{
    piece->checksum = checksum_of(piece, order, samples);
}

bool piece_info_is_valid(const struct piece *piece, const struct store *store,
                         const struct shard_order *order, struct piece_range range)
{
    bool is_valid = piece->checksum == checksum_of(piece, order, range.count);
    for (int64_t i = 0; is_valid && i < range.count; i++) {
        const struct sample_info *info = &piece->info[i];
        is_valid = info->metadata.position == order->first_position + range.first + i &&
                   memchr(info->bad_reason, '\0', sizeof info->bad_reason) &&
                   store_fits(store, info->size);
    }
    return is_valid;
}

bool piece_tails_are_valid(const struct sample_info *info, const struct store *store,
                           const uint8_t *tails, size_t stride, int64_t count)
{
    for (int64_t i = 0; i < count; i++) {
        struct extent size = store_size_in_tail(store, tails + (size_t)i * stride);
        if (size.width != info[i].size.width || size.height != info[i].size.height)
            return false;
    }
    return true;
}

uint64_t piece_objects_room(const struct piece *piece)
{
    return ROUND_UP(piece->objects_bytes, PAGE_BYTES);
}

/* The runs of bytes that a piece's samples use, counted from its first sample. */
static int64_t used_run_count(const struct store *store, int64_t samples)
{
    return store_uses_whole_slot(store) ? 1 : samples * SLOT_PARTS;
}

static struct slot_part used_run(const struct store *store, const struct piece *piece,
                                 int64_t samples, int64_t index)
{
    if (store_uses_whole_slot(store))
        return (struct slot_part){.bytes = (size_t)samples * store->sample_bytes};
    int64_t sample = index / SLOT_PARTS;
    struct slot_part run = store_parts(store, piece->info[sample].size).part[index % SLOT_PARTS];
    run.offset += (size_t)sample * store->sample_bytes;
    return run;
}

int64_t piece_used_bytes(const struct piece *piece, const struct store *store, int64_t count)
{
    size_t bytes = piece->objects_bytes;
    for (int64_t i = 0; i < used_run_count(store, count); i++)
        bytes += used_run(store, piece, count, i).bytes;
    return (int64_t)bytes;
}

/* Both sides open and close the file for each piece, since a shared file system such as NFS only
 * guarantees close-to-open consistency. */
int spool_write(const struct spool *spool, const struct store *store,
                const struct shard_order *order, int64_t index, const struct piece *piece,
                const void *objects, struct prong_error *err)
{
    char path[PATH_MAX];
    if (file_path(path, spool, order->number, err) < 0)
        return -1;
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT ? 0 : fail_errno(err, "open", path);
    int64_t samples = spool_piece_range(spool, order->count, index).count;
    uint64_t start = (uint64_t)(index * spool_piece_bytes(spool));
    int result = file_write_at(fd, path, objects, piece->objects_bytes, piece->objects_offset, err);
    for (int64_t i = 0; result == 0 && i < used_run_count(store, samples); i++) {
        struct slot_part run = used_run(store, piece, samples, i);
        size_t end = (size_t)header_bytes(spool) + run.offset + run.bytes;
        size_t from = i ? end - run.bytes : 0; /* the header goes with the first */
        result =
            file_write_at(fd, path, (const uint8_t *)piece + from, end - from, start + from, err);
    }
    if (close(fd) < 0 && result == 0)
        result = fail_errno(err, "write", path);
    return result;
}

static int fail_checksum(const char *path, int64_t index, struct prong_error *err)
{
    error_set(err, PRONG_ERROR_OTHER,
              "piece %lld of %s does not match its checksum; check the drive, and that its file "
              "system is one that two machines can share",
              (long long)index, path);
    return SPOOL_DAMAGED;
}

static int read_objects(const struct spooled_piece *spooled, int64_t index,
                        struct piece_memory *memory, struct prong_error *err)
{
    const struct piece *piece = memory->piece;
    struct buffer *objects = &memory->objects;
    if (buffer_reserve(objects, piece->objects_bytes, err) < 0 ||
        file_read_at(spooled->fd, spooled->path, objects->data, piece->objects_bytes,
                     piece->objects_offset, err) < 0)
        return -1;
    return hash_bytes(objects->data, piece->objects_bytes) == piece->objects_hash
               ? 0
               : fail_checksum(spooled->path, index, err);
}

int spool_open(const struct spool *spool, const struct store *store,
               const struct shard_order *order, int64_t index, struct piece_memory *memory,
               struct spooled_piece *spooled, struct prong_error *err)
{
    if (file_path(spooled->path, spool, order->number, err) < 0)
        return -1;
    spooled->fd = open(spooled->path, O_RDONLY | O_CLOEXEC);
    if (spooled->fd < 0)
        return fail_errno(err, "open", spooled->path);
    /* Turn read-ahead off, because the rest of the file may not be written yet. */
    posix_fadvise(spooled->fd, 0, 0, POSIX_FADV_RANDOM);
    struct piece_range range = spool_piece_range(spool, order->count, index);
    uint64_t start = (uint64_t)(index * spool_piece_bytes(spool));
    spooled->images_offset = start + (uint64_t)header_bytes(spool);
    int result = file_read_at(spooled->fd, spooled->path, memory->piece,
                              piece_info_bytes(range.count), start, err);
    if (result == 0 && !piece_info_is_valid(memory->piece, store, order, range))
        result = fail_checksum(spooled->path, index, err);
    if (result == 0 && store->has_objects)
        result = read_objects(spooled, index, memory, err);
    if (result < 0)
        close(spooled->fd);
    return result;
}

int spool_read(const struct spool *spool, const struct store *store,
               const struct shard_order *order, int64_t index, const struct kernels *kernels,
               struct piece_memory *memory, struct prong_error *err)
{
    struct spooled_piece spooled;
    int result = spool_open(spool, store, order, index, memory, &spooled, err);
    if (result < 0)
        return result;
    int64_t samples = spool_piece_range(spool, order->count, index).count;
    const struct sample_info *info = memory->piece->info;
    uint8_t *images = spool_piece_images(spool, memory->piece);
    for (int64_t i = 0; result == 0 && i < used_run_count(store, samples); i++) {
        struct slot_part run = used_run(store, memory->piece, samples, i);
        result = file_read_at(spooled.fd, spooled.path, images + run.offset, run.bytes,
                              spooled.images_offset + run.offset, err);
    }
    close(spooled.fd);
    for (int64_t i = 0; result == 0 && i < samples; i++, images += store->sample_bytes)
        if (!piece_tails_are_valid(&info[i], store, images + store->tail_offset, 0, 1) ||
            info[i].metadata.image_hash != store_hash(store, kernels->hash, images))
            result = fail_checksum(spooled.path, index, err);
    return result;
}

void spool_attachments_hash(const struct attachments *attachments,
                            char hash[ATTACHMENTS_HASH_BYTES])
{
    const struct buffer *bundle = &attachments->bundle;
    *hash = '\0';
    if (bundle->size)
        snprintf(hash, ATTACHMENTS_HASH_BYTES, "%016llx",
                 (unsigned long long)hash_bytes(bundle->data, bundle->size));
}

int spool_write_attachments(const char *folder, const struct attachments *attachments,
                            struct prong_error *err)
{
    char path[PATH_MAX];
    if (!attachments->bundle.size)
        return 0;
    if (path_format(path, err, "%s/" ATTACHMENTS_NAME, folder) < 0)
        return -1;
    return file_save(path, attachments->bundle.data, attachments->bundle.size, err);
}

int spool_read_attachments(const char *folder, const char *hash, struct attachments *attachments,
                           struct prong_error *err)
{
    char path[PATH_MAX], found[ATTACHMENTS_HASH_BYTES];
    *attachments = (struct attachments){.is_closed = true};
    if (!*hash)
        return 0;
    if (path_format(path, err, "%s/" ATTACHMENTS_NAME, folder) == 0 &&
        file_read(path, MAX_ATTACHED_BYTES, &attachments->bundle, err) == 0) {
        spool_attachments_hash(attachments, found);
        if (strcmp(found, hash) == 0)
            return 0;
        error_set(err, PRONG_ERROR_OTHER,
                  "the weights in %s are not the rank's; check the drive, and that its file system "
                  "is one that two machines can share",
                  path);
    }
    attachments_free(attachments);
    return -1;
}

static bool is_spool_file(const char *name)
{
    return strncmp(name, SHARD_PREFIX, strlen(SHARD_PREFIX)) == 0 ||
           strncmp(name, PRIVATE_PREFIX, strlen(PRIVATE_PREFIX)) == 0;
}

void spool_remove_folder(const char *folder)
{
    folder_remove(folder, is_spool_file);
}
