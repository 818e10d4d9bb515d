/* A worker's dealings with the accelerator: it reads samples into batches, submits them, and
 * delivers the results. What the device cannot or should not take, it hands back for the CPU. */
#ifndef PRONG_RUN_FEEDER_H
#define PRONG_RUN_FEEDER_H

#include "src/gpu/accelerator.h"
#include "src/run/workers.h"

/* Consecutive samples of a shard that one worker has taken, and must deliver. */
struct portion {
    struct shard *shard;
    int64_t first, count;
};

/* Takes up to `count` samples off the front. */
struct portion portion_split(struct portion *portion, int64_t count);

enum feeder_outcome {
    FEEDER_FAILED = -1, /* not the device, whose failure loses nothing, but reading a sample */
    FEEDER_ENDED,       /* nothing is in hand, and the work is stopping or the device has failed */
    FEEDER_ADVANCED,
    FEEDER_NEEDS_CPU,
};

struct feeder;

/* For the worker's own thread. The arguments must outlive the feeder. `cpu_samples` is how many the
 * CPU should make at a time while the device is busy. Returns NULL if memory runs out. */
struct feeder *feeder_create(const struct crew *crew, struct gpu_context *context,
                             struct sampler *sampler, int64_t cpu_samples,
                             struct worker_seconds *seconds);

/* Only after the writer is done with the feeder's chunks. Accepts NULL. */
void feeder_destroy(struct feeder *feeder);

/* Takes one step, or waits until one can be taken. The first call takes work for the device. */
enum feeder_outcome feeder_advance(struct feeder *feeder, struct portion *for_cpu,
                                   struct prong_error *err);

#endif
