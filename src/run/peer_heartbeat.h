/* Detects a rank that has frozen, or whose node has. Each rank increments a counter in a small file
 * in the output folder, and watches the next rank's. MPI cannot carry this, since the one thread
 * that may call it can be inside a collective call, waiting for the frozen rank. */
#ifndef PRONG_RUN_PEER_HEARTBEAT_H
#define PRONG_RUN_PEER_HEARTBEAT_H

#include "src/base/log.h"
#include "src/base/periodic_file.h"

#include <limits.h>
#include <mpi.h>

struct peer_heartbeat {
    char folder[PATH_MAX], next_path[PATH_MAX];
    const struct logger *log;
    int next_rank;
    double timeout, period, silent_seconds;
    struct beat {
        unsigned long long count;
        char host[64];
    } self, next;
    struct periodic_file file; /* holds `self` */
};

/* Collective, and only for whoever holds the lease on `output`. Ends the process if the next rank
 * is silent for `timeout` seconds. The heartbeat starts as zeros; stop it after a failure too. */
int peer_heartbeat_start(struct peer_heartbeat *heartbeat, MPI_Comm comm, const char *output,
                         double timeout, const struct logger *log, struct prong_error *err);

/* Call it after the ranks' last collective call. */
void peer_heartbeat_stop(struct peer_heartbeat *heartbeat);

#endif
