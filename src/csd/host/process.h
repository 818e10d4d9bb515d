/* The child process that is the agent, or that connects to it, such as ssh. */
#ifndef PRONG_CSD_HOST_PROCESS_H
#define PRONG_CSD_HOST_PROCESS_H

#include "src/base/error.h"

#include <sys/types.h>

struct process {
    pid_t pid;         /* 0 if it has not started; also that of its process group */
    int input, output; /* our ends of its standard streams, which never block */
    int input_reader;  /* kept open, so that writing to a dead process raises no SIGPIPE */
};

/* `words` holds `count` strings, one after another. The first is looked up on PATH. */
int process_start(struct process *process, char *words, int count, struct prong_error *err);

/* For a process whose output has ended: fails, saying how it ended. */
int process_fail_ended(const struct process *process, struct prong_error *err);

/* Closes its input, and after at most `grace` seconds kills its process group. */
void process_stop(struct process *process, double grace);

/* Reaps a stopped process. Does not wait for one that is stuck in the kernel. */
void process_reap(struct process *process);

#endif
