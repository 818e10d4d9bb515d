/* The meeting point of a rank's threads. The writer adds the shards that it has claimed, workers
 * take them a slice at a time and deliver the pixels, and the writer collects those. */
#ifndef PRONG_ENGINE_WORK_QUEUE_H
#define PRONG_ENGINE_WORK_QUEUE_H

#include "src/base/error.h"
#include "src/engine/sample_metadata.h"

#include <pthread.h>

enum device { DEVICE_CPU, DEVICE_GPU, DEVICE_CSD, DEVICE_COUNT };

struct shard {
    int64_t span, index; /* the index counts within the span */
    int64_t epoch, first_position, count;
    int64_t taken, written;
    int64_t reserved; /* samples at its end that the CSD has made, and workers leave alone */
    bool is_added, is_ordered; /* for the workers, and of the CSD */
    struct ticket *ticket;
    struct shard *next; /* in the order of claiming */
    struct sample_facts facts[];
};

/* Consecutive samples of a shard: few enough to be written while they are still in cache. */
struct slice {
    struct shard *shard;
    int64_t first, count; /* within the shard */
    uint8_t *images;
    enum device device;
    struct shelf *home; /* NULL for the CSD's */
    struct slice *next;
};

/* One worker's unused slices. The last one back is the next one out, as it is the warmest. */
struct shelf {
    struct slice *free;
};

struct work {
    pthread_mutex_t lock;
    pthread_cond_t has_shards, has_room, has_news;
    struct shard *shards; /* not wholly written yet */
    int64_t untaken;      /* samples */
    struct slice *delivered, **delivered_end;
    bool stopping, failed, nudged;
    struct prong_error error; /* the first */
};

void work_begin(struct work *work);
/* After the workers have ended. */
void work_end(struct work *work);

/* For workers. These return NULL or false once the work is stopping, or else if there is nothing
 * to give and they may not wait. */
struct slice *work_get_slice(struct work *work, struct shelf *shelf, bool wait);
bool work_take(struct work *work, struct slice *slice, int64_t most_samples, bool wait);
void work_deliver(struct work *work, struct slice *slice);

/* For anyone. Stops the work. */
void work_fail(struct work *work, const struct prong_error *err);
void work_stop(struct work *work);

/* For anyone. Ends the writer's wait in `work_collect`. */
void work_nudge(struct work *work);

/* For the writer. */
void work_add(struct work *work, struct shard *shard);
/* Sets `shard->reserved`, to no more than the workers have left. The shard need not be added.
 * Returns the samples that are then neither taken nor reserved. */
int64_t work_reserve(struct work *work, struct shard *shard, int64_t samples);
int64_t work_untaken(struct work *work);
bool work_has_failed(struct work *work);
/* Gives the delivered slices as a list, after waiting up to `seconds` for one. */
struct slice *work_collect(struct work *work, double seconds);
/* Returns a written slice to its shelf, and frees its shard if that is now whole. */
void work_release(struct work *work, struct slice *slice);

#endif
