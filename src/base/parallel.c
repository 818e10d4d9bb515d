#include "src/base/parallel.h"

#include <pthread.h>
#include <stdatomic.h>

enum { MAX_HELPERS = 31 };

struct errand {
    parallel_task *task;
    void *context;
    size_t count;
    atomic_size_t next, failed; /* `failed` is `count` until one has */
    pthread_mutex_t lock;
    struct prong_error *err;
};

static void *run_tasks(void *argument)
{
    struct errand *errand = argument;
    struct prong_error err;
    for (size_t index; (index = errand->next++) < errand->failed;) {
        if (errand->task(errand->context, index, &err) >= 0)
            continue;
        pthread_mutex_lock(&errand->lock);
        if (index < errand->failed) {
            errand->failed = index;
            *errand->err = err;
        }
        pthread_mutex_unlock(&errand->lock);
    }
    return NULL;
}

int parallel_for(size_t count, parallel_task *task, void *context, struct prong_error *err)
{
    struct errand errand = {.task = task,
                            .context = context,
                            .count = count,
                            .next = 0,
                            .failed = count,
                            .lock = PTHREAD_MUTEX_INITIALIZER,
                            .err = err};
    pthread_t helpers[MAX_HELPERS];
    size_t started = 0;
    while (started < MAX_HELPERS && started + 1 < count &&
           pthread_create(&helpers[started], NULL, run_tasks, &errand) == 0)
        started++;
    run_tasks(&errand);
    while (started)
        pthread_join(helpers[--started], NULL);
    return errand.failed < count ? -1 : 0;
}
