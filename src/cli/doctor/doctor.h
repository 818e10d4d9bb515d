/* The checks of prong doctor. All are collective. Each runs the code that a job would use, and
 * leaves no files behind. */
#ifndef PRONG_CLI_DOCTOR_DOCTOR_H
#define PRONG_CLI_DOCTOR_DOCTOR_H

#include "mpi/rank.h"
#include "src/cli/doctor/findings.h"
#include "src/engine/phases.h"

struct doctor {
    struct findings findings;
    struct rank rank;      /* its job is the user's, or else `doctor_probe_job` */
    struct phases *phases; /* of the user's job, or NULL */
    MPI_Comm node;         /* the ranks that share this one's memory */
    const char *folder;    /* where the output would go; it need not exist */
    double timeout;        /* the seconds that a check may take */
    double output_bytes;   /* the job's peak disk use, or 0 if that is unknown */
};

void doctor_check_mpi(struct doctor *doctor);

/* Returns false if the rank could not be placed, which all further checks need. */
bool doctor_check_processors(struct doctor *doctor);

void doctor_check_gpu(struct doctor *doctor);
void doctor_check_dataset(struct doctor *doctor);
void doctor_check_storage(struct doctor *doctor);
void doctor_check_csd(struct doctor *doctor);

/* A built-in job with the usual sample size, for checks that have no job file. Not collective. */
struct job *doctor_probe_job(struct prong_error *err);

#endif
