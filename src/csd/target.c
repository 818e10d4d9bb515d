#include "src/csd/target.h"

#include "src/base/files.h"
#include "src/base/hash.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

uint32_t target_message_bytes(const struct target *target)
{
    return (uint32_t)(offsetof(struct target, path) + strlen(target->path) + 1);
}

int target_parse(struct target *target, const char *text, size_t size, struct prong_error *err)
{
    if (size <= offsetof(struct target, path) || size > sizeof *target || text[size - 1])
        return fail_with(err, "the rank sent a garbled target; check csd.launch");
    memcpy(target, text, size);
    return 0;
}

static bool is_dense(const struct store *store)
{
    return store->view->bytes == store->sample_bytes;
}

static int runs_of_a_sample(const struct store *store)
{
    return store->view_count + (store->mask_bytes > 0);
}

int64_t target_run_count(const struct store *store, struct piece_range range)
{
    return is_dense(store) ? 1 : range.count * runs_of_a_sample(store);
}

struct target_run target_run(const struct store *store, const struct target_offsets *offsets,
                             struct piece_range range, const struct sample_info *info,
                             int64_t index)
{
    int64_t sample = index / runs_of_a_sample(store), number = index % runs_of_a_sample(store);
    size_t slot = (size_t)sample * store->sample_bytes;
    uint64_t row = (uint64_t)(range.first + sample);
    struct used_bytes used = store_used(store, info[sample].size);
    if (number == store->view_count)
        return (struct target_run){.in_piece = slot + store->mask_offset,
                                   .bytes = used.mask,
                                   .in_segment = offsets->mask + row * store->mask_bytes};
    const struct view_store *view = &store->view[number];
    size_t bytes = store->sizes_vary ? used.view : view->bytes;
    return (struct target_run){.in_piece = slot + view->offset,
                               .bytes = bytes * (size_t)(is_dense(store) ? range.count : 1),
                               .in_segment = offsets->view[number] + row * view->bytes};
}

/* The file is opened for each piece, so removing its name stops all pieces that are not begun.
 * O_DSYNC also keeps Linux's NFS client from rounding a write up to pages that others fill too. */
int target_write(const struct target *target, const struct store *store, struct piece_range range,
                 const struct sample_info *info, const uint8_t *samples, struct prong_error *err)
{
    int fd = open(target->path, O_WRONLY | O_CLOEXEC | (target->syncs ? O_DSYNC : 0));
    if (fd < 0)
        return errno == ENOENT || errno == ESTALE ? 0 : fail_errno(err, "open", target->path);
    int result = 0;
    for (int64_t i = 0; result == 0 && i < target_run_count(store, range); i++) {
        struct target_run run = target_run(store, &target->offsets, range, info, i);
        result =
            file_write_at(fd, target->path, samples + run.in_piece, run.bytes, run.in_segment, err);
    }
    if (close(fd) < 0 && result == 0)
        result = fail_errno(err, "write", target->path);
    return result < 0 ? -1 : 1;
}

int summary_make(struct buffer *summary, const struct store *store, const struct piece *piece,
                 const uint8_t *samples, const void *objects, int64_t count,
                 struct prong_error *err)
{
    size_t tail = store_tail_bytes(store);
    summary->size = 0;
    int result = buffer_append(summary, piece, piece_info_bytes(count), err);
    if (result == 0)
        result = buffer_append(summary, objects, piece->objects_bytes, err);
    for (size_t i = 1; result == 0 && tail && i <= (size_t)count; i++)
        result = buffer_append(summary, samples + i * store->sample_bytes - tail, tail, err);
    return result < 0 ? -1 : buffer_append(summary, "", 1, err);
}

static bool summary_is_valid(const struct piece *summary, size_t objects_bytes,
                             const struct store *store, const struct shard_order *order,
                             struct piece_range range)
{
    return piece_info_is_valid(summary, store, order, range) &&
           summary->objects_bytes == objects_bytes &&
           summary->objects_hash ==
               hash_bytes(summary_objects(summary, range.count), objects_bytes) &&
           piece_tails_are_valid(summary->info, store, summary_tails(summary, range.count),
                                 store_tail_bytes(store), range.count);
}

struct piece *summary_parse(const char *text, size_t size, const struct store *store,
                            const struct shard_order *order, struct piece_range range,
                            struct prong_error *err)
{
    size_t fixed =
        piece_info_bytes(range.count) + (size_t)range.count * store_tail_bytes(store) + 1;
    if (size >= fixed) {
        struct piece *summary = malloc(size);
        if (!summary) {
            (void)fail_memory(err);
            return NULL;
        }
        if (summary_is_valid(memcpy(summary, text, size), size - fixed, store, order, range))
            return summary;
        free(summary);
    }
    error_set(err, PRONG_ERROR_OTHER,
              "the metadata of a piece does not match its checksum; check the drive and its link");
    return NULL;
}
