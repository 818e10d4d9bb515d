/* Runs tasks that mostly wait for a file system, on more threads than there are cores. */
#ifndef PRONG_BASE_PARALLEL_H
#define PRONG_BASE_PARALLEL_H

#include "src/base/error.h"

#include <stddef.h>

typedef int parallel_task(void *context, size_t index, struct prong_error *err);

/* Calls `task` for each index below `count`. Fails as the lowest index that fails does. */
int parallel_for(size_t count, parallel_task *task, void *context, struct prong_error *err);

#endif
