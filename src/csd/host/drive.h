/* A rank's CSD, as the writer thread sees it: it takes shards, and gives chunks back.
 *
 * No trouble of a drive fails a job. The drive is dropped with a warning, and whatever it has not
 * delivered falls to the host. All functions but `drive_open` accept NULL, and do nothing. */
#ifndef PRONG_CSD_HOST_DRIVE_H
#define PRONG_CSD_HOST_DRIVE_H

#include "io/output/file_notes.h"
#include "src/packing/cache.h"
#include "src/sched/dispatch.h"
#include "src/sched/shard.h"

struct drive_record {
    bool is_wanted, is_emulated;
    int64_t threads, shards, overdue_shards, spool_bytes_read, peak_spool_bytes;
    double busy_seconds;
    char drop_reason[512]; /* "" unless it was dropped */
};

/* All of which must outlive the drive. */
struct drive_parts {
    const struct rank *rank;
    struct work_queue *work;
    struct dispatch *dispatch;
    struct file_notes *notes;
    struct drive_record *record;
};

struct drive;

/* Puts the pack on the partition. Returns NULL if this rank has no CSD, or none that it can use. */
struct drive *drive_open(const struct drive_parts *parts, const struct pack_name *pack);

/* Starts the agent, which from then on ends unless `drive_poll` is called often. */
void drive_launch(struct drive *drive);
void drive_stop(struct drive *drive);

/* The shard's pieces stay in the spool for as long as its pending segment is -1. */
void drive_order(struct drive *drive, struct shard *shard);

/* Before a shard is freed. */
void drive_forget(struct drive *drive, const struct shard *shard);

/* Samples that it has still to make, or where its link is the slower, to deliver. */
int64_t drive_backlog(const struct drive *drive);

/* Samples that only wait for the writer. */
int64_t drive_ready(const struct drive *drive);

/* Hears the agent's news, and watches the time. */
void drive_poll(struct drive *drive);

/* Returns true with the next checked chunk, whose metadata it has put in the shard. The images last
 * until the next call. Call it until it returns false, which sends for more. */
bool drive_collect(struct drive *drive, struct chunk *chunk);

#endif
