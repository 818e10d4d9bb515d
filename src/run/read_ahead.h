/* A thread that has the system fetch the tiles of a pack that claimed shards will need. It rests
 * while the pack is in the page cache, where it would only cost time. */
#ifndef PRONG_RUN_READ_AHEAD_H
#define PRONG_RUN_READ_AHEAD_H

#include "mpi/rank.h"
#include "src/engine/work_queue.h"

struct read_ahead;

/* Returns NULL for loose files, or if it cannot start. The functions below accept that. */
struct read_ahead *read_ahead_start(const struct rank *rank);
void read_ahead_stop(struct read_ahead *ahead);

void read_ahead_announce(struct read_ahead *ahead, const struct shard *shard);

/* For workers, after a chunk: starts the reading ahead again if this thread has had to sleep since
 * `clock_thread_sleeps`. */
void read_ahead_notice_waits(struct read_ahead *ahead, long mark);

#endif
