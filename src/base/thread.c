#include "src/base/thread.h"

#include "src/base/files.h"
#include "src/base/numbers.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

static locale_t c_locale;

static void make_c_locale(void)
{
    c_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
}

struct thread_modes thread_reset_modes(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_c_locale);
    struct thread_modes before = {.locale = uselocale(c_locale)};
    fegetenv(&before.floats);
    fesetenv(FE_DFL_ENV); /* NOLINT(performance-no-int-to-ptr): glibc's macro */
    return before;
}

void thread_restore_modes(const struct thread_modes *modes)
{
    fesetenv(&modes->floats);
    uselocale(modes->locale);
}

static sigset_t block_signals(void)
{
    /* Crash handlers and profilers need these in the thread that caused them. */
    static const int synchronous[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGPROF};
    sigset_t blocked, before;
    sigfillset(&blocked);
    for (size_t i = 0; i < COUNT_OF(synchronous); i++)
        sigdelset(&blocked, synchronous[i]);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    return before;
}

struct thread_entry {
    void *(*run)(void *);
    void *argument;
};

static void *thread_main(void *allocated)
{
    struct thread_entry entry = *(struct thread_entry *)allocated;
    free(allocated);
    thread_reset_modes();
    return entry.run(entry.argument);
}

int thread_start(pthread_t *thread, void *(*run)(void *), void *argument)
{
    struct thread_entry *entry = malloc(sizeof *entry);
    if (!entry)
        return ENOMEM;
    *entry = (struct thread_entry){.run = run, .argument = argument};
    sigset_t mask = block_signals();
    int status = pthread_create(thread, NULL, thread_main, entry);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    if (status != 0)
        free(entry);
    return status;
}

int thread_run(void *(*run)(void *), void *argument)
{
    pthread_t thread;
    int status = thread_start(&thread, run, argument);
    return status ? status : pthread_join(thread, NULL);
}

void thread_init_monotonic(pthread_cond_t *condition)
{
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &monotonic);
    pthread_condattr_destroy(&monotonic);
}

double thread_seconds_without_core(void)
{
    char text[96];
    const char *second_field =
        strchr(file_read_text("/proc/thread-self/schedstat", text, sizeof text), ' ');
    return second_field ? strtod(second_field, NULL) * 1e-9 : 0;
}

int thread_cpu_count(void)
{
    cpu_set_t cpus;
    return sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : 1;
}
