/* Stops all ranks when any of them gets SIGTERM or SIGUSR1: that rank sends a message to rank 0,
 * which broadcasts it. Signals belong to the process, so the state is global. */
#ifndef PRONG_MPI_SHARED_STOP_H
#define PRONG_MPI_SHARED_STOP_H

#include "src/base/stop.h"

#include <mpi.h>

/* EX_TEMPFAIL of sysexits.h: running the same command again resumes the work. */
enum { EXIT_STOPPED = 75 };

/* From here on the two signals no longer end the process. */
void shared_stop_catch_signals(void);

/* Collective. Catches the signals, too. */
void shared_stop_begin(MPI_Comm comm);

/* Collective. Whether any rank has been asked to stop. */
bool shared_stop_is_requested(MPI_Comm comm);

/* Collective. `result` is the command's, and the same on all ranks. Returns it, or, for a failure
 * after a signal, EXIT_STOPPED with the message in `err`. */
int shared_stop_end(int result, struct prong_error *err);

#endif
