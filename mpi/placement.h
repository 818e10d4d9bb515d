/* Places a rank and its worker threads on the node's cores. docs/placement.md gives the rules. */
#ifndef PRONG_MPI_PLACEMENT_H
#define PRONG_MPI_PLACEMENT_H

#include <mpi.h>

#include "src/base/error.h"

struct placement;

/* Collective. `threads` is the job's `threads`, or 0 for auto. Binds the calling thread to the
 * rank's share, so threads and processes that it starts later begin there. May fail on one rank
 * only: the caller agrees on the error afterwards. */
struct placement *placement_create(MPI_Comm comm, int threads, struct prong_error *err);

/* Not collective. Gives the calling thread the inherited affinity back. Accepts NULL. */
void placement_destroy(struct placement *placement);

int placement_threads(const struct placement *placement);
/* Whether the rank could have more workers than the job asks for. */
bool placement_has_spare_cpu(const struct placement *placement);
int placement_local_rank(const struct placement *placement);

/* Called by worker thread `worker` itself before it allocates, so that first touch keeps its memory
 * NUMA-local. Best effort. */
void placement_bind_worker(const struct placement *placement, int worker);

/* The percentage of this rank's CPUs that are local to a PCI device, or 0 if that is unknown. */
int placement_locality(const struct placement *placement, const char *bus_id);

/* This rank's CPUs as a list, like "0-3,8". The placement owns the text. */
const char *placement_cpus(const struct placement *placement);

/* NULL, or a sentence for the user, on at most one rank of a node. The placement owns the text. */
const char *placement_advice(const struct placement *placement);

#endif
