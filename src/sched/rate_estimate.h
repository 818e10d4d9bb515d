/* A moving average of a device's throughput while it has work. */
#ifndef PRONG_SCHED_RATE_ESTIMATE_H
#define PRONG_SCHED_RATE_ESTIMATE_H

#include <stdint.h>

struct rate_estimate {
    double samples, seconds;
    int64_t all_samples; /* ever added */
};

/* Measurements lose their weight after about `memory` further samples. */
static inline void rate_estimate_add(struct rate_estimate *estimate, int64_t samples,
                                     double seconds, int64_t memory)
{
    estimate->all_samples += samples;
    estimate->samples += (double)samples;
    estimate->seconds += seconds;
    if (estimate->samples > (double)memory) {
        estimate->seconds *= (double)memory / estimate->samples;
        estimate->samples = (double)memory;
    }
}

/* Samples per second, or 0 if nothing has been measured. */
static inline double rate_estimate_get(const struct rate_estimate *estimate)
{
    return estimate->seconds > 0 ? estimate->samples / estimate->seconds : 0;
}

#endif
