/* A device's recent rate while it had work. */
#ifndef PRONG_SCHED_RATE_ESTIMATE_H
#define PRONG_SCHED_RATE_ESTIMATE_H

#include <stdint.h>

struct pace {
    double samples, seconds;
    int64_t all_samples;
};

/* What lies more than about `memory` samples back fades out. */
static inline void pace_add(struct pace *pace, int64_t samples, double seconds, int64_t memory)
{
    pace->all_samples += samples;
    pace->samples += (double)samples;
    pace->seconds += seconds;
    if (pace->samples > (double)memory) {
        pace->seconds *= (double)memory / pace->samples;
        pace->samples = (double)memory;
    }
}

/* Samples a second, or 0 if it is not measured yet. */
static inline double pace_rate(const struct pace *pace)
{
    return pace->seconds > 0 ? pace->samples / pace->seconds : 0;
}

#endif
