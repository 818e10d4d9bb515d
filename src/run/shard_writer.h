/* Puts the samples of claimed shards into their open segments. Under WRITE_HDF5 only the thread
 * that calls MPI does that. Otherwise whichever thread has the samples does. */
#ifndef PRONG_RUN_SHARD_WRITER_H
#define PRONG_RUN_SHARD_WRITER_H

#include "io/output/segment.h"
#include "src/base/task_queue.h"
#include "src/engine/engine.h"
#include "src/sched/claim.h"
#include "src/sched/shard.h"

struct shard_writer {
    const struct segment_spec *spec;
    struct work_queue *work;
    bool has_spare_cpu; /* that no worker has */
    struct task_queue preparer;
    /* By pending segment. One is set before any of its shards is given out. */
    struct segment *segments[QUEUE_RING_SIZE];
};

static inline bool shard_writer_is_direct(const struct shard_writer *writer)
{
    return writer->spec->mode.method != WRITE_HDF5;
}

/* Sets how the engine cuts shards into chunks, and whether it delivers them. */
void shard_writer_configure(const struct shard_writer *writer, struct engine_config *config);

/* Has a spare CPU allocate the pages of a shard that the workers are about to get. */
void shard_writer_prepare(struct shard_writer *writer, const struct shard *shard);

/* Once the workers have ended. */
void shard_writer_end(struct shard_writer *writer);

/* These four are as in `struct engine_hooks`. The last hands the shard back. */
int shard_writer_place(const struct shard_writer *writer, struct sample_range range,
                       struct sample_places *out, struct prong_error *err);
int shard_writer_write(const struct shard_writer *writer, const struct chunk *chunk,
                       struct prong_error *err);
void shard_writer_release(const struct shard_writer *writer, struct sample_range range);
int shard_writer_finish(const struct shard_writer *writer, struct work_item *item,
                        struct prong_error *err);

#endif
