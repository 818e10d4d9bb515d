#include "src/base/task_queue.h"

#include "src/base/activity.h"
#include "src/base/thread.h"

#include <stdlib.h>

struct task {
    void (*run)(void *);
    void *argument;
    struct task *next;
};

static void *run_tasks(void *argument)
{
    struct task_queue *queue = argument;
    pthread_mutex_lock(&queue->lock);
    while (queue->tasks || !queue->is_stopping) {
        struct task *task = queue->tasks;
        if (!task) {
            pthread_cond_wait(&queue->changed, &queue->lock);
            continue;
        }
        pthread_mutex_unlock(&queue->lock);
        task->run(task->argument);
        activity_idle();
        pthread_mutex_lock(&queue->lock);
        queue->tasks = task->next;
        free(task);
    }
    pthread_mutex_unlock(&queue->lock);
    return NULL;
}

void task_queue_add(struct task_queue *queue, void (*run)(void *), void *argument)
{
    if (!queue->has_thread) {
        *queue = (struct task_queue){.lock = PTHREAD_MUTEX_INITIALIZER,
                                     .changed = PTHREAD_COND_INITIALIZER};
        queue->has_thread = thread_start(&queue->thread, run_tasks, queue) == 0;
    }
    struct task *task = queue->has_thread ? malloc(sizeof *task) : NULL;
    if (!task) {
        task_queue_finish(queue);
        run(argument);
        return;
    }
    *task = (struct task){.run = run, .argument = argument};
    pthread_mutex_lock(&queue->lock);
    struct task **end = &queue->tasks;
    while (*end)
        end = &(*end)->next;
    *end = task;
    pthread_mutex_unlock(&queue->lock);
    pthread_cond_signal(&queue->changed);
}

bool task_queue_is_idle(struct task_queue *queue)
{
    if (!queue->has_thread)
        return true;
    pthread_mutex_lock(&queue->lock);
    bool is_idle = !queue->tasks;
    pthread_mutex_unlock(&queue->lock);
    return is_idle;
}

void task_queue_finish(struct task_queue *queue)
{
    if (!queue->has_thread)
        return;
    pthread_mutex_lock(&queue->lock);
    queue->is_stopping = true;
    pthread_mutex_unlock(&queue->lock);
    pthread_cond_signal(&queue->changed);
    pthread_join(queue->thread, NULL);
    queue->has_thread = false;
}
