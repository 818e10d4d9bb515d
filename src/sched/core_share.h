/* Decides which CPUs each rank of a node gets, and where its workers run. Nothing here asks the
 * system or calls MPI, so every rank reaches the same answer and any machine can be simulated.
 * A "CPU" is a hardware thread. Every mask holds at least one CPU of the topology. */
#ifndef PRONG_SCHED_CORE_SHARE_H
#define PRONG_SCHED_CORE_SHARE_H

#include <hwloc.h>
#include <stdbool.h>
#include <stdint.h>

#include "src/base/error.h"

/* Limits on how many CPUs a rank may keep busy, whichever they are. 0 is no limit. */
struct cpu_limits {
    int per_rank;
    int per_node;
    int quota; /* for all the ranks with this quota_group together */
    uint64_t quota_group;
};

/* One rank of the node. The caller owns both bitmaps. */
struct core_share {
    hwloc_bitmap_t inherited; /* in: where the rank is allowed to run */
    struct cpu_limits limits; /* in */
    hwloc_bitmap_t cpus;      /* out: the part of `inherited` that it should use */
    bool oversubscribed;      /* out: there are too few CPUs, so other ranks use `cpus` too */
    int auto_threads;         /* out: workers for `threads: auto`, at least 1 */
};

/* Fills in the results of all the node's ranks. Fails only for lack of memory. */
int core_share_divide(hwloc_topology_t topology, struct core_share *shares, int ranks,
                      struct prong_error *err);

/* Sets `out` to the part of `cpus` where worker `worker` of `threads` should run. Returns -1 for
 * lack of memory. */
int core_share_worker_cpus(hwloc_topology_t topology, hwloc_const_bitmap_t cpus, int threads,
                           int worker, hwloc_bitmap_t out);

/* Call it after `core_share_divide`. If every rank inherited one core at most and the limits allow
 * more workers, returns how many more cores `usable` has than the ranks use. Otherwise returns
 * 0. */
int core_share_idle_cores(hwloc_topology_t topology, const struct core_share *shares, int ranks,
                          hwloc_const_bitmap_t usable);

#endif
