/* A rank's device, with all the memory that it will ever use, divided into stations. A station
 * belongs to one thread, which fills one lane while the device works on the other. */
#ifndef PRONG_GPU_ACCELERATOR_H
#define PRONG_GPU_ACCELERATOR_H

#include "src/gpu/batch_builder.h"
#include "src/gpu/discover.h"

#include <stdatomic.h>

enum {
    /* More would only make the batches smaller. */
    MOST_STATIONS = 16,
    STATION_LANES = 2,
    /* Finished samples wait for the writer without holding up a lane. */
    STATION_TRAYS = 2 * STATION_LANES,
};

struct station {
    struct station_lane {
        struct gpu_lane *lane;
        struct draft draft;
    } lanes[STATION_LANES];
    uint8_t *trays[STATION_TRAYS]; /* pinned, each for `batch_samples` */
    uint8_t *pinned;
};

struct accelerator {
    const struct gpu_backend *backend;
    struct gpu_device device;
    int batch_samples, station_count;
    enum cut cut;
    int number; /* among the survey's devices */
    struct constants constants;
    struct station stations[MOST_STATIONS];
    _Atomic double busy_until;
    /* Whoever sets this fills in `failure`, which may be read once all the threads have ended. */
    atomic_bool failed;
    struct prong_error failure;
};

struct accelerator_needs {
    const struct store *store; /* must outlive the accelerator */
    int threads;
    int64_t shard_samples;
    size_t most_device_bytes;
    const struct kernels *kernels; /* for CUT_AFTER_RESIZE; must outlive the accelerator */
    enum cut cut;
    bool is_unfused;
};

/* Opens one of the survey's devices. */
struct accelerator *accelerator_open(const struct gpu_survey *survey, int device,
                                     const struct accelerator_needs *needs,
                                     struct prong_error *err);

/* Only while no thread uses the accelerator. CUT_AUTO stands for CUT_BEFORE_DECODE. */
void accelerator_set_cut(struct accelerator *accelerator, enum cut cut);

/* Returns how much of a batch's time, by `clock_now`, follows that of all batches counted before.
 * So the sum over all threads is the time for which the device was busy, however they overlap. */
double accelerator_count_busy(struct accelerator *accelerator, double start, double end);

/* Waits for the device. Accepts NULL. */
void accelerator_close(struct accelerator *accelerator);

#endif
