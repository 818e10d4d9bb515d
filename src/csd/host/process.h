/* The agent's process, or the command that stands for it here, such as ssh. */
#ifndef PRONG_CSD_HOST_PROCESS_H
#define PRONG_CSD_HOST_PROCESS_H

#include "src/base/error.h"

#include <sys/types.h>

struct process {
    pid_t id;          /* 0 if it has not started; also that of its process group */
    int input, output; /* our ends of its standard streams, which never block */
    int input_reader;  /* kept open, so that writing to a dead process raises no SIGPIPE */
};

/* `words` holds `count` strings, one after another. The first is looked up on PATH. */
int process_start(struct process *process, char *words, int count, struct prong_error *err);

/* For a process whose output has ended: fails, saying how it ended. */
int process_fail_ended(const struct process *process, struct prong_error *err);

/* Ends its input, and after at most `grace` seconds kills it with all that it has started. */
void process_stop(struct process *process, double grace);

/* Collects a stopped process. Does not wait for one that is stuck in the kernel. */
void process_reap(struct process *process);

#endif
