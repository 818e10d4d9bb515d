/* The commands of the prong program. Each returns 0 for success, -1 for failure, or a positive exit
 * status for a stop that is no error. Unless it is 0, `err` holds the message. */
#ifndef PRONG_CLI_COMMANDS_H
#define PRONG_CLI_COMMANDS_H

#include "src/engine/api.h"

#include <mpi.h>

struct arguments {
    const char *operands[2];      /* NULL if optional and not given */
    char *const *middle_operands; /* those between the two, for a command that takes more */
    int middle_count;
    const char **assignments; /* of --set */
    int assignment_count;
    int64_t epoch;
    const char *output;              /* may be NULL */
    int64_t threads, count, columns; /* 0 for auto */
    const char *channels;            /* may be NULL */
    int64_t slice;                   /* -1 if not given */
    bool is_fresh, drops_missing;
};

/* Collective, and they fail on all ranks or on none. */
int command_run(const struct arguments *arguments, MPI_Comm comm, struct prong_error *err);
int command_pack(const struct arguments *arguments, MPI_Comm comm, struct prong_error *err);
int command_verify(const struct arguments *arguments, MPI_Comm comm, struct prong_error *err);
int command_stats(const struct arguments *arguments, MPI_Comm comm, struct prong_error *err);
int command_doctor(const struct arguments *arguments, MPI_Comm comm, struct prong_error *err);

/* These run without MPI: `comm` is MPI_COMM_NULL. */
int command_status(const struct arguments *arguments, MPI_Comm comm, struct prong_error *err);
int command_release(const struct arguments *arguments, MPI_Comm comm, struct prong_error *err);
int command_explain(const struct arguments *arguments, MPI_Comm comm, struct prong_error *err);
int command_preview(const struct arguments *arguments, MPI_Comm comm, struct prong_error *err);
int command_plan(const struct arguments *arguments, MPI_Comm comm, struct prong_error *err);

/* Reads the job that the first operand names. Collective unless `comm` is MPI_COMM_NULL. */
struct job *command_load_job(const struct arguments *arguments, MPI_Comm comm,
                             struct prong_error *err);

/* `phases_make`, and the checks of the staging keys that depend on the size of a sample. */
int command_make_phases(struct phases *phases, struct job *job, struct prong_error *err);

/* Not collective. Opens the first operand's job as `prong_open` does, and returns the result of
 * `use`. */
typedef int engine_user(const struct arguments *arguments, struct prong_engine *engine,
                        struct prong_error *err);
int command_with_engine(const struct arguments *arguments, engine_user *use,
                        struct prong_error *err);

#endif
