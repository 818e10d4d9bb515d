/* The meeting point of a rank's threads. The writer adds the shards that it has claimed, workers
 * take them a chunk at a time and deliver the pixels, and the writer collects those. */
#ifndef PRONG_ENGINE_WORK_QUEUE_H
#define PRONG_ENGINE_WORK_QUEUE_H

#include "prong.h"
#include "src/base/error.h"

#include <pthread.h>

enum device { DEVICE_CPU, DEVICE_GPU, DEVICE_CSD, DEVICE_COUNT };

struct shard {
    int64_t pending_segment, index; /* the index counts within the pending segment */
    int64_t epoch, first_position, count;
    int64_t taken, written;
    int64_t reserved; /* samples at its end that the CSD has made, and workers leave alone */
    bool is_added, is_ordered; /* for the workers, and of the CSD */
    struct ticket *ticket;
    struct shard *next; /* in the order of claiming */
    struct prong_sample_metadata metadata[];
};

/* Consecutive samples of a shard: few enough to be written while they are still in cache. */
struct chunk {
    struct shard *shard;
    int64_t first, count; /* within the shard */
    uint8_t *images;
    enum device device;
    struct free_list *home; /* NULL for the CSD's */
    struct chunk *next;
};

/* One worker's unused chunks. The last one back is the next one out, as it is the warmest. */
struct free_list {
    struct chunk *free;
};

struct work_queue {
    pthread_mutex_t lock;
    pthread_cond_t has_shards, has_room, has_news;
    struct shard *shards; /* not wholly written yet */
    int64_t untaken;      /* samples */
    struct chunk *delivered, **delivered_end;
    bool stopping, failed, nudged;
    struct prong_error error; /* the first */
};

void work_begin(struct work_queue *work);
/* After the workers have ended. */
void work_end(struct work_queue *work);

/* For workers. These return NULL or false once the work is stopping, or else if there is nothing
 * to give and they may not wait. */
struct chunk *work_get_chunk(struct work_queue *work, struct free_list *free_list, bool wait);
bool work_take(struct work_queue *work, struct chunk *chunk, int64_t max_samples, bool wait);
void work_deliver(struct work_queue *work, struct chunk *chunk);

/* For anyone. Stops the work. */
void work_fail(struct work_queue *work, const struct prong_error *err);
void work_stop(struct work_queue *work);

/* For anyone. Ends the writer's wait in `work_collect`. */
void work_nudge(struct work_queue *work);

/* For the writer. */
void work_add(struct work_queue *work, struct shard *shard);
/* Sets `shard->reserved`, to no more than the workers have left. The shard need not be added.
 * Returns the samples that are then neither taken nor reserved. */
int64_t work_reserve(struct work_queue *work, struct shard *shard, int64_t samples);
int64_t work_untaken(struct work_queue *work);
bool work_has_failed(struct work_queue *work);
/* Gives the delivered chunks as a list, after waiting up to `seconds` for one. */
struct chunk *work_collect(struct work_queue *work, double seconds);
/* Returns a written chunk to its free list, and frees its shard if that is now whole. */
void work_release(struct work_queue *work, struct chunk *chunk);

#endif
