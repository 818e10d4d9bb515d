/* An open GPU. All the device memory that batches will use is allocated at the start, and divided
 * into worker contexts. A context belongs to one thread, which builds a batch for one of its
 * streams while the GPU works on the other. */
#ifndef PRONG_GPU_ACCELERATOR_H
#define PRONG_GPU_ACCELERATOR_H

#include "src/gpu/batch_arrays.h"
#include "src/gpu/destination.h"
#include "src/gpu/discover.h"

#include <stdatomic.h>

enum {
    /* More would only make the batches smaller. */
    MAX_GPU_CONTEXTS = 16,
    CONTEXT_STREAMS = 2,
    /* Finished samples wait to be written without holding up a stream. */
    CONTEXT_BUFFERS = 2 * CONTEXT_STREAMS,
};

struct gpu_context {
    struct context_stream {
        struct gpu_stream *stream;
        struct batch_builder builder;
    } streams[CONTEXT_STREAMS];
    /* Both are pinned. The downloads, each for `batch_samples`, are NULL until they are needed. */
    uint8_t *uploads, *downloads[CONTEXT_BUFFERS];
};

struct accelerator_config {
    const struct store *store; /* must outlive the accelerator */
    int threads;
    /* The most contexts to divide the memory among, or 0 for one for each thread. Fewer make larger
     * batches. */
    int max_contexts;
    int64_t shard_samples;
    size_t max_device_bytes;
    const struct kernels *kernels; /* must outlive the accelerator, and any pack that it uses */
    enum cut cut;
    bool is_unfused;
    /* Decides which host memory is pinned at the start. Pinning may wait for the whole device, so
     * the first batch of the other kind may too. */
    bool expects_gpu_destinations;
    struct array_usage arrays;      /* of a typical array sample, or zeros for images */
    struct pack_limits pack_limits; /* for `accelerator_use_pack` */
};

struct accelerator {
    struct accelerator_config config;
    const struct gpu_backend *backend;
    struct gpu_device device;
    int batch_samples, context_count;
    enum cut cut;
    int number; /* the index in the `gpu_device_list` */
    size_t sample_bytes;
    bool expects_gpu_destinations;
    struct destinations destinations;
    struct constants constants;
    struct device_pack *pack; /* may be NULL */
    struct gpu_context contexts[MAX_GPU_CONTEXTS];
    _Atomic double busy_until;
    /* The thread that sets this fills in `failure`, which may be read once all threads have
     * ended. */
    atomic_bool failed;
    struct prong_error failure;
};

/* Opens device number `device` of `found`. */
struct accelerator *accelerator_open(const struct gpu_device_list *found, int device,
                                     const struct accelerator_config *config,
                                     struct prong_error *err);

/* Pins a context's `downloads`, unless it has them. */
int accelerator_pin_downloads(const struct accelerator *accelerator, struct gpu_context *context,
                              struct prong_error *err);

/* Divides the same memory anew, among at most `max_contexts`. Only while no thread uses the
 * accelerator. After a failure it has no context. */
int accelerator_set_contexts(struct accelerator *accelerator, int max_contexts,
                             struct prong_error *err);

/* Under CUT_BEFORE_DECODE, lets batches take the pack's records from the device's memory or from
 * the mapped files. The pack, which may be NULL, must outlive the accelerator. Only while no thread
 * uses the accelerator. It leaves this thread's current device alone. */
void accelerator_use_pack(struct accelerator *accelerator, struct pack *pack,
                          const struct logger *log);

/* Undoes that, and frees what the pack holds of the device, for a plan that has no use for it. */
void accelerator_drop_pack(struct accelerator *accelerator, struct pack *pack);

/* Only while no thread uses the accelerator. CUT_AUTO stands for CUT_BEFORE_DECODE. */
void accelerator_set_cut(struct accelerator *accelerator, enum cut cut);

/* Takes the times, by `clock_now`, at which a batch started and ended. Returns the part of that
 * interval that is after the end of all batches counted before. So the sum over all threads is the
 * time for which the GPU was busy, however their batches overlap. */
double accelerator_count_busy(struct accelerator *accelerator, double start, double end);

/* Waits for the device. Accepts NULL. */
void accelerator_close(struct accelerator *accelerator);

#endif
