#include "src/base/parallel.h"

#include "src/base/thread.h"

#include <pthread.h>
#include <stdatomic.h>

enum { MAX_HELPERS = 31 };

struct parallel_loop {
    parallel_task *task;
    void *context;
    size_t count;
    atomic_size_t next, failed; /* `failed` is `count` until one has */
    pthread_mutex_t lock;
    struct prong_error *err;
};

static void *run_tasks(void *argument)
{
    struct parallel_loop *loop = argument;
    struct prong_error err;
    for (size_t index; (index = loop->next++) < loop->failed;) {
        if (loop->task(loop->context, index, &err) >= 0)
            continue;
        pthread_mutex_lock(&loop->lock);
        if (index < loop->failed) {
            loop->failed = index;
            *loop->err = err;
        }
        pthread_mutex_unlock(&loop->lock);
    }
    return NULL;
}

int parallel_for(size_t count, parallel_task *task, void *context, struct prong_error *err)
{
    struct parallel_loop loop = {.task = task,
                                 .context = context,
                                 .count = count,
                                 .next = 0,
                                 .failed = count,
                                 .lock = PTHREAD_MUTEX_INITIALIZER,
                                 .err = err};
    pthread_t helpers[MAX_HELPERS];
    size_t started = 0;
    while (started < MAX_HELPERS && started + 1 < count &&
           thread_start(&helpers[started], run_tasks, &loop) == 0)
        started++;
    run_tasks(&loop);
    while (started)
        pthread_join(helpers[--started], NULL);
    return loop.failed < count ? -1 : 0;
}
