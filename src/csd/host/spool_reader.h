/* The thread that reads and checks spooled pieces for the writer. A drive that hangs takes its file
 * system with it, so nothing else touches the partition while the rank stages. */
#ifndef PRONG_CSD_HOST_SPOOL_READER_H
#define PRONG_CSD_HOST_SPOOL_READER_H

#include "src/csd/host/partition.h"
#include "src/csd/spool.h"
#include "src/engine/work_queue.h"

struct read_request {
    struct shard_order order;
    int64_t index;
    struct piece *piece;
    double waiting_seconds; /* 0 if the page cache had it all */
    int result;
    struct prong_error error;
};

struct spool_reader;

/* Takes over the partition, unless it fails. Nudges `work` when a read request has arrived. */
struct spool_reader *spool_reader_start(const struct partition *partition,
                                        const struct spool *spool, const struct kernels *kernels,
                                        struct work_queue *work, struct prong_error *err);

bool spool_reader_has_room(const struct spool_reader *spool_reader);
void spool_reader_ask(struct spool_reader *spool_reader, const struct shard_order *order,
                      int64_t index);

bool spool_reader_is_awaited(const struct spool_reader *spool_reader);

/* The oldest read request if it has arrived, or NULL. It lasts until the next `spool_reader_ask`.
 */
struct read_request *spool_reader_collect(struct spool_reader *spool_reader);

/* Closes the partition. A thread that is stuck on it is left behind, and touches `work` no more. */
void spool_reader_stop(struct spool_reader *spool_reader);

#endif
