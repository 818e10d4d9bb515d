/* Where an engine's caller and its workers meet. The caller adds work items, and workers take them
 * a chunk at a time. Taking a chunk and counting it as done are one atomic operation each. The lock
 * is needed once at the start of an item and once at its end.
 *
 * Workers normally put the samples where they belong. If only the caller's thread can do that, they
 * deliver chunks in buffers of their own, and the caller collects, writes and returns each. */
#ifndef PRONG_ENGINE_WORK_QUEUE_H
#define PRONG_ENGINE_WORK_QUEUE_H

#include "src/base/buffer.h"
#include "src/base/image.h"

#include <pthread.h>
#include <stdatomic.h>

enum device { DEVICE_CPU, DEVICE_GPU, DEVICE_CSD, DEVICE_COUNT };

/* Consecutive positions of an epoch. The caller owns it, sets the members up to `objects`, and
 * leaves the rest zero. */
struct work_item {
    int64_t epoch, first_position, count;
    const int64_t *ids;   /* NULL for the epoch's own order */
    uint8_t *destination; /* NULL if hooks or the caller store the samples */
    /* Not NULL if each part of the samples has its own array, of which that is the first. */
    const struct sample_places *places;
    /* Not NULL if the destination is on the GPU. Nothing may write there before this fence. */
    const struct gpu_fence *gpu_fence;
    struct prong_sample_metadata *metadata;
    /* Where the store has objects: each sample's blob, set before the sample counts as done. */
    struct buffer *objects;

    int64_t taken;    /* samples at its start that workers have begun, or that are in the front */
    int64_t reserved; /* samples at its end that are made elsewhere, and workers leave alone */
    _Atomic int64_t done, done_on_gpu;
    double start_time; /* when the first sample was taken */
    bool was_added, is_done;
    bool has_unchecked; /* samples from the GPU that were not compared with the CPU's */
    struct work_item *next;
};

/* Gives an item whose `count` is set its empty blobs. Freeing accepts an item with none. */
int work_item_add_objects(struct work_item *item, struct prong_error *err);
void work_item_free_objects(struct work_item *item);

/* Replaces the blob of one sample with a copy of this one. */
int work_item_set_objects(struct work_item *item, int64_t index, const void *blob, size_t bytes,
                          struct prong_error *err);

/* Consecutive samples of an item. */
struct sample_range {
    struct work_item *item;
    int64_t first, count; /* within the item */
};

/* Takes up to `count` samples off the front. */
struct sample_range sample_range_split(struct sample_range *range, int64_t count);

/* Finished samples: few enough to be written out while they are still in cache. */
struct chunk {
    struct sample_range range;
    uint8_t *images;
    enum device device;
    struct free_list *free_list; /* that it goes back to, or NULL */
    struct chunk *next;

    /* For a download from the GPU, which workers finish a part at a time. */
    bool is_in_place;
    struct extent *image_sizes; /* of each sample's source, to draw its steps again */
    struct sample_range untaken;
    _Atomic int64_t unfinished;
};

/* One worker's unused chunks. The last one back is the next one out, as it may still be cached. */
struct free_list {
    struct chunk *first;
    bool is_shared; /* other threads return its chunks, so it needs the lock */
};

struct work_queue {
    /* The front is the untaken part of the oldest item, which workers take from without the lock.
     * The word has a generation in its high half, and the samples that are left in its low half.
     * The other two change only while none are left, and the generation then changes too. */
    _Atomic uint64_t front;
    struct work_item *_Atomic front_item;
    _Atomic int64_t front_end;
    _Atomic int64_t behind_front; /* the other untaken samples */
    _Atomic int64_t made[DEVICE_COUNT];
    _Atomic int64_t bytes_from_mapping; /* of a pack; each worker adds its own as it ends */
    atomic_bool stopping;

    pthread_mutex_t lock;
    pthread_cond_t has_work, has_free_chunk, has_results;
    struct work_item *items, **items_end; /* that are not done, oldest first */
    struct work_item *handed_back;
    struct chunk *delivered, **delivered_end;
    struct chunk *_Atomic downloads; /* with untaken parts, oldest first */
    int waiting_feeders;
    bool failed, woken, is_waited_on;
    struct prong_error error; /* the first */
};

void work_queue_init(struct work_queue *queue);
/* After the workers have ended. Leaves the items to the caller. */
void work_queue_destroy(struct work_queue *queue);

/* For workers. These return NULL or false once the queue is stopping, or else if there is nothing
 * to give and they may not wait. A download to finish also ends a wait for samples. */
struct chunk *work_get_chunk(struct work_queue *queue, struct free_list *free_list, bool wait);
bool work_take(struct work_queue *queue, struct sample_range *range, int64_t max_samples,
               bool wait);
void work_deliver(struct work_queue *queue, struct chunk *chunk);

/* Like `work_take`, for a feeder of the GPU among workers that take from the queue too. It passes
 * over what is left of the oldest item if the next gives over twice as many samples. While it
 * waits, the others begin no item. It may also return false if they were quicker. */
bool work_take_batch(struct work_queue *queue, struct sample_range *range, int64_t max_samples,
                     bool wait);

/* The second sets `part`, and returns the chunk that it lies in, or NULL. It does not wait. */
void work_add_download(struct work_queue *queue, struct chunk *chunk);
struct chunk *work_take_download(struct work_queue *queue, struct sample_range *part,
                                 int64_t max_samples);

/* For whoever has put samples where they belong. Returns true if the item is now done, and so has
 * left the queue. Otherwise it may be freed at any moment. */
bool work_count_done(struct work_queue *queue, struct sample_range range, enum device device);
void work_return_chunk(struct work_queue *queue, struct chunk *chunk);

/* Passes an item that is done to the caller's `work_collect`. */
void work_hand_back(struct work_queue *queue, struct work_item *item);

/* For any thread. A failure stops the queue too. */
void work_fail(struct work_queue *queue, const struct prong_error *err);
void work_stop(struct work_queue *queue);
bool work_has_failed(struct work_queue *queue);
/* An estimate, unless the workers are idle. */
int64_t work_untaken(struct work_queue *queue);
/* Ends a wait in `work_collect`. */
void work_wake(struct work_queue *queue);

/* For the engine's caller. */
void work_add(struct work_queue *queue, struct work_item *item);
bool work_has_items(struct work_queue *queue);

/* Sets `item->reserved`, to no more than the workers have left. The item need not be added.
 * Returns the samples that are then neither taken nor reserved. */
int64_t work_reserve(struct work_queue *queue, struct work_item *item, int64_t samples);

/* Counts the samples that no worker has taken as done. For an added item with a destination. */
void work_cancel(struct work_queue *queue, struct work_item *item);

/* Both are lists. */
struct work_results {
    struct chunk *delivered;
    struct work_item *handed_back;
};

/* Waits up to `seconds` for a result. */
struct work_results work_collect(struct work_queue *queue, double seconds);

/* Waits for an item with a destination, up to `seconds`, or without limit if that is negative.
 * Returns 1 if it is done, 0 if not yet, or -1 if the queue has stopped first. */
int work_wait(struct work_queue *queue, const struct work_item *item, double seconds);

#endif
