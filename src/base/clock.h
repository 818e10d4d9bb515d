#ifndef PRONG_BASE_CLOCK_H
#define PRONG_BASE_CLOCK_H

#include <sys/resource.h>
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

/* How often this thread has had to sleep, as it does for a read that misses the page cache. */
static inline long clock_thread_sleeps(void)
{
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw;
}

static inline struct timespec clock_timespec(double seconds)
{
    time_t whole = (time_t)seconds;
    struct timespec result = {.tv_sec = whole, .tv_nsec = (long)((seconds - (double)whole) * 1e9)};
    return result;
}

static inline void clock_sleep(double seconds)
{
    struct timespec span = clock_timespec(seconds);
    nanosleep(&span, NULL);
}

#endif
