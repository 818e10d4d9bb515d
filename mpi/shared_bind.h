/* `phases_bind` on all ranks, which share the work of reading any images' sizes. */
#ifndef PRONG_MPI_SHARED_BIND_H
#define PRONG_MPI_SHARED_BIND_H

#include "src/engine/bind.h"

#include <mpi.h>

/* Collective, and fails on all ranks or on none. */
int shared_phases_bind(struct phases *phases, const struct dataset *dataset, MPI_Comm comm,
                       const struct logger *log, struct prong_error *err);

#endif
