/* Starts and stops MPI, with the settings that Prong needs and users should not have to give. */
#ifndef PRONG_MPI_STARTUP_H
#define PRONG_MPI_STARTUP_H

#include "src/base/error.h"

#include <mpi.h>

/* Collective. Gives a communicator of all ranks. Call it before any thread starts. */
int startup_begin(MPI_Comm *comm, struct prong_error *err);
void startup_end(MPI_Comm *comm);

/* This process's rank according to its launcher, without MPI. -1 if there is no launcher. */
int startup_launcher_rank(void);

#endif
