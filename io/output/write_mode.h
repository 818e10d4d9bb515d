/* Chooses how samples get into the segments of an output. docs/scaling.md gives the reasons. */
#ifndef PRONG_IO_OUTPUT_WRITE_MODE_H
#define PRONG_IO_OUTPUT_WRITE_MODE_H

#include "src/base/file_system.h"
#include "src/engine/job.h"

#include <mpi.h>

struct write_mode {
    enum write_method method; /* never WRITE_AUTO */
    enum file_system_type file_system;
    bool recycles;
    char reason[96]; /* for the method, as a clause */
};

/* Whether more threads write more. A local file is locked during each write call, and a disk has a
 * speed of its own. */
static inline bool write_mode_is_parallel(const struct write_mode *mode)
{
    return mode->method == WRITE_MMAP && mode->file_system == FILE_SYSTEM_TMPFS;
}

/* For a job of one rank. It makes and removes a small file in the folder. */
int write_mode_choose_alone(struct write_mode *mode, const char *folder, const struct job *job,
                            struct prong_error *err);

/* Collective, and fails on all ranks or on none. All get the same mode. */
int write_mode_choose(struct write_mode *mode, MPI_Comm comm, const char *folder,
                      const struct job *job, struct prong_error *err);

#endif
