#include "src/base/activity.h"

#include "src/base/stop.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

/* A thread that has used less than this share of the timeout has not run: a file system's client
 * may wake a stuck thread now and then. Polling with the longest sleeps uses several times more. */
static const double min_cpu_share = 1e-6;

enum kind { IDLE, SHORT, LONG, COLLECTIVE };

struct activity {
    pthread_mutex_t lock;
    enum kind kind;
    const char *verb;
    char object[256];
    bool is_new;
    clockid_t cpu_clock;
    /* Only the watchdog uses these. */
    double seconds, idle_seconds, cpu_seconds;
    struct activity *next;
};

static bool is_enabled;
static pthread_mutex_t list_lock = PTHREAD_MUTEX_INITIALIZER;
static struct activity *list;
static pthread_key_t at_thread_end;
static _Thread_local struct activity current = {.lock = PTHREAD_MUTEX_INITIALIZER};
static _Thread_local bool is_registered;

static void unregister_thread(void *activity)
{
    pthread_mutex_lock(&list_lock);
    struct activity **link = &list;
    while (*link != activity)
        link = &(*link)->next;
    *link = (*link)->next;
    pthread_mutex_unlock(&list_lock);
}

static void make_key(void)
{
    pthread_key_create(&at_thread_end, unregister_thread);
}

static void register_thread(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_key);
    is_registered = true;
    if (pthread_getcpuclockid(pthread_self(), &current.cpu_clock) != 0 ||
        pthread_setspecific(at_thread_end, &current) != 0)
        return;
    pthread_mutex_lock(&list_lock);
    current.next = list;
    list = &current;
    pthread_mutex_unlock(&list_lock);
}

static void begin(enum kind kind, const char *verb, const char *object)
{
    if (!is_enabled)
        return;
    if (!is_registered)
        register_thread();
    size_t length = strnlen(object, sizeof current.object - 1);
    pthread_mutex_lock(&current.lock);
    current.kind = kind;
    current.verb = verb;
    memcpy(current.object, object, length);
    current.object[length] = '\0';
    current.is_new = true;
    pthread_mutex_unlock(&current.lock);
}

void activity_enable(void)
{
    is_enabled = true;
}

void activity_short(const char *verb, const char *object)
{
    begin(SHORT, verb, object);
}

void activity_long(const char *verb, const char *object)
{
    begin(LONG, verb, object);
}

void activity_collective(const char *verb, const char *object)
{
    begin(COLLECTIVE, verb, object);
}

void activity_idle(void)
{
    begin(IDLE, "", "");
}

static bool has_run(struct activity *activity, double timeout)
{
    struct timespec used = {0};
    clock_gettime(activity->cpu_clock, &used);
    double seconds = (double)used.tv_sec + (double)used.tv_nsec * 1e-9;
    if (seconds - activity->cpu_seconds < timeout * min_cpu_share)
        return false;
    activity->cpu_seconds = seconds;
    return true;
}

static bool is_hung(struct activity *activity, double seconds_passed, double timeout,
                    bool stop_was_polled, char *text, size_t size)
{
    enum kind kind = activity->kind;
    bool is_timed_by_cpu = kind == LONG || kind == COLLECTIVE;
    bool has_progressed =
        activity->is_new || (is_timed_by_cpu && (has_run(activity, timeout) || stop_was_polled));
    activity->seconds = activity->is_new ? 0 : activity->seconds + seconds_passed;
    activity->idle_seconds = has_progressed ? 0 : activity->idle_seconds + seconds_passed;
    activity->is_new = false;
    if (kind != IDLE && activity->idle_seconds > timeout)
        snprintf(text, size, "has been stuck %s %s for %g s", activity->verb, activity->object,
                 timeout);
    else if (kind == COLLECTIVE && activity->seconds > 2 * timeout)
        snprintf(text, size,
                 "has waited %g s for the other ranks while %s %s, though none is known to hang",
                 2 * timeout, activity->verb, activity->object);
    else
        return false;
    return true;
}

bool activity_find_hang(double seconds_passed, double timeout, char *text, size_t size)
{
    bool stop_was_polled = stop_was_checked(), hangs = false;
    pthread_mutex_lock(&list_lock);
    for (struct activity *activity = list; activity && !hangs; activity = activity->next) {
        pthread_mutex_lock(&activity->lock);
        hangs = is_hung(activity, seconds_passed, timeout, stop_was_polled, text, size);
        pthread_mutex_unlock(&activity->lock);
    }
    pthread_mutex_unlock(&list_lock);
    return hangs;
}
