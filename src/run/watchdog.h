/* Ends a rank that hangs, or that will not stop. Its thread calls neither MPI nor the file system,
 * so it goes on whatever the others are stuck in. It sees this process; pulse.h sees the others. */
#ifndef PRONG_RUN_WATCHDOG_H
#define PRONG_RUN_WATCHDOG_H

#include "src/base/log.h"
#include "src/base/ticker.h"

struct watchdog {
    const struct logger *log;
    int rank;
    double timeout, period, stopping_seconds;
    struct ticker ticker;
};

int watchdog_start(struct watchdog *watchdog, int rank, double timeout, const struct logger *log,
                   struct prong_error *err);

/* Accepts one that is all zeros. */
void watchdog_stop(struct watchdog *watchdog);

/* Says the error and exits, for when the ranks can no longer agree to fail, or must touch nothing
 * more. The launcher then ends the other ranks, or else they miss this one's heartbeat. */
_Noreturn void watchdog_end_process(const struct logger *log, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

#define HANG_ADVICE                                                                         \
    "whole segments are kept, so run the job again to go on. If it was merely slow, raise " \
    "hang_timeout"

#endif
