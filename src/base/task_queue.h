/* Runs slow calls, such as syncing or deleting a file, on a thread of their own and in order. One
 * thread owns the queue, and makes all the calls below. Start it as zeros. */
#ifndef PRONG_BASE_TASK_QUEUE_H
#define PRONG_BASE_TASK_QUEUE_H

#include <pthread.h>
#include <stdbool.h>

struct task_queue {
    bool has_thread, is_stopping;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct task *tasks; /* the first is running */
};

/* Where memory or threads have run out, the caller runs the task itself. */
void task_queue_add(struct task_queue *queue, void (*run)(void *), void *argument);

/* Once it is true, the owner sees all that the tasks have written. */
bool task_queue_is_idle(struct task_queue *queue);

/* Waits for the tasks, and ends the thread. The queue can be used again. */
void task_queue_finish(struct task_queue *queue);

#endif
