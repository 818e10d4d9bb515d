#ifndef PRONG_BASE_CLOCK_H
#define PRONG_BASE_CLOCK_H

#include <time.h>

/* Seconds on the monotonic clock. */
static inline double clock_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

/* Seconds for which this thread has had a core. */
static inline double clock_thread_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static inline struct timespec clock_timespec(double seconds)
{
    time_t whole = (time_t)seconds;
    struct timespec result = {whole, (long)((seconds - (double)whole) * 1e9)};
    return result;
}

static inline void clock_sleep(double seconds)
{
    struct timespec span = clock_timespec(seconds);
    nanosleep(&span, NULL);
}

#endif
