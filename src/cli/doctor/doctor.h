/* The checks of prong doctor. All are collective. Each tries the real thing, with the code that a
 * job would use, and leaves nothing behind. */
#ifndef PRONG_CLI_DOCTOR_DOCTOR_H
#define PRONG_CLI_DOCTOR_DOCTOR_H

#include "mpi/rank.h"
#include "src/cli/doctor/findings.h"
#include "src/engine/phases.h"

struct doctor {
    struct findings findings;
    struct rank rank;            /* its job is the user's, or else `doctor_trial_job` */
    const struct phases *phases; /* of the user's job, or NULL */
    MPI_Comm node;               /* the ranks that share this one's memory */
    const char *folder;          /* where the output would go; it need not exist */
    double patience;             /* the seconds that a check may take */
    double output_bytes;         /* the most that the job keeps on disk, or 0 if that is unknown */
};

void doctor_check_mpi(struct doctor *doctor);

/* Returns false if the rank could not be placed, which all further checks need. */
bool doctor_check_processors(struct doctor *doctor);

void doctor_check_gpu(struct doctor *doctor);
void doctor_check_dataset(struct doctor *doctor);
void doctor_check_storage(struct doctor *doctor);
void doctor_check_csd(struct doctor *doctor);

/* A job of the usual sample size that needs no file. Not collective. */
struct job *doctor_trial_job(struct prong_error *err);

#endif
