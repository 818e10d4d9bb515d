/* The request to stop, which SIGTERM and SIGUSR1 make. Code that may run for long asks for it often
 * and fails, so a stop unwinds as an error does. mpi/shared_stop.h takes it to the other ranks. */
#ifndef PRONG_BASE_STOP_H
#define PRONG_BASE_STOP_H

#include "src/base/error.h"

/* Fails once a stop is requested. For any thread, and cheap enough to call for each file. The
 * thread that calls MPI hears of other ranks' signals only in here and while it waits for them. */
int stop_check(struct prong_error *err);

/* The signal that this process got or heard of, or 0. */
int stop_signal(void);
void stop_request(int signal);

/* Has this thread's `stop_check` and `stop_listen` call `listener`, which may be NULL. */
void stop_set_listener(void (*listener)(void));
void stop_listen(void);

/* Whether any thread has called `stop_check` since this was last asked: a sign of life. */
bool stop_was_checked(void);

#endif
