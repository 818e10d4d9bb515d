/* A thread that calls a function periodically. */
#ifndef PRONG_BASE_TICKER_H
#define PRONG_BASE_TICKER_H

#include "src/base/error.h"

#include <pthread.h>

/* Starts as zeros, and must not move while it runs. */
struct ticker {
    void (*tick)(void *context);
    void *context;
    int milliseconds, stop;
    pthread_t thread;
};

/* The first call comes after one period, and a period starts when a call ends. */
int ticker_start(struct ticker *ticker, double seconds, void (*tick)(void *context), void *context,
                 struct prong_error *err);

/* Waits for a call that is under way. Does nothing unless the ticker runs. */
void ticker_stop(struct ticker *ticker);

#endif
