/* The thread that takes pieces out of the spool. It reads and checks a piece, and writes it to the
 * output where it may, or else has the kernel splice the images there. When a drive hangs, so does
 * its file system, so no other thread touches the partition during staging. */
#ifndef PRONG_CSD_HOST_SPOOL_READER_H
#define PRONG_CSD_HOST_SPOOL_READER_H

#include "io/output/segment.h"
#include "src/csd/host/partition.h"
#include "src/csd/target.h"
#include "src/engine/work_queue.h"

#include <string.h>

struct chunk_sink {
    int (*write)(void *context, const struct chunk *chunk, struct prong_error *err); /* or NULL */
    void *context;
};

struct read_request {
    struct shard_order order;
    int64_t index;
    struct piece_memory memory;
    struct chunk chunk; /* the samples of the piece that are wanted */
    /* To have the images spliced: their segment, and the shard's first row in it. The thread sets
     * `segment` to NULL if it has read them instead. */
    struct segment *segment;
    int64_t first_row;
    double waiting_seconds; /* 0 if the page cache had it all */
    int result;
    struct prong_error error;
};

struct spool_reader;

static inline struct target_offsets target_offsets_of(const struct segment_file *file)
{
    struct target_offsets offsets = {.mask = file->mask_offset};
    memcpy(offsets.view, file->offset, sizeof offsets.view);
    return offsets;
}

/* On success it owns the partition. It calls `work_wake` whenever a read completes, and
 * `work_fail` if the sink fails. */
struct spool_reader *spool_reader_start(const struct partition *partition,
                                        const struct spool *spool, const struct store *store,
                                        const struct kernels *kernels, struct work_queue *work,
                                        struct chunk_sink sink, struct prong_error *err);

bool spool_reader_has_room(const struct spool_reader *reader);

/* `segment` and `first_row` are as in the request. */
void spool_reader_submit(struct spool_reader *reader, const struct shard_order *order,
                         int64_t index, struct sample_range wanted, struct segment *segment,
                         int64_t first_row);

/* Once it returns, nothing more goes to the sink, however late a read ends. */
void spool_reader_close_sink(struct spool_reader *reader);

/* Whether a request is not yet collected, unless the thread is busy with the sink. */
bool spool_reader_is_reading(const struct spool_reader *reader);

/* Returns the oldest request if it has completed, or NULL. It is valid until the next
 * `spool_reader_submit`. */
struct read_request *spool_reader_collect(struct spool_reader *reader);

/* Closes the partition. A thread that is stuck in a read is detached, and no longer touches
 * `work`. */
void spool_reader_stop(struct spool_reader *reader);

#endif
