/* Threads that behave the same in any program that loads libprong. */
#ifndef PRONG_BASE_THREAD_H
#define PRONG_BASE_THREAD_H

#include <fenv.h>
#include <locale.h>
#include <pthread.h>

/* The host may have set a locale that writes 0,5 for 0.5, or have floats round another way or flush
 * to zero. Either would change samples. */
struct thread_modes {
    locale_t locale;
    fenv_t floats;
};

/* Gives this thread the C locale and the default floating-point modes, and returns what it had. */
struct thread_modes thread_reset_modes(void);
void thread_restore_modes(const struct thread_modes *modes);

/* pthread_create, for a thread that has its modes reset and its asynchronous signals blocked. The
 * host's handlers then run only on the host's threads. */
int thread_start(pthread_t *thread, void *(*run)(void *), void *argument);

/* The same, and waits for the thread to end. */
int thread_run(void *(*run)(void *), void *argument);

/* A condition variable whose deadlines are by `clock_now`. */
void thread_init_monotonic(pthread_cond_t *condition);

/* How long this thread has been ready to run while others had the cores. 0 if it is not known. */
double thread_seconds_without_core(void);

/* How many CPUs this thread may run on. */
int thread_cpu_count(void);

#endif
