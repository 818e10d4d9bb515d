/* prong doctor [JOB | FOLDER] */
#include "src/cli/commands.h"

#include "mpi/agree.h"
#include "src/base/files.h"
#include "src/cli/console.h"
#include "src/cli/doctor/doctor.h"

#include <string.h>
#include <sys/stat.h>

static const double max_timeout = 60;

/* Collective. A path that does not exist counts as a job file, because it is more often a mistyped
 * job than a folder yet to be made. */
static bool is_job_file(const char *operand, MPI_Comm comm)
{
    struct stat status;
    int is_job = operand && (stat(operand, &status) < 0 || !S_ISDIR(status.st_mode));
    MPI_Bcast(&is_job, 1, MPI_INT, 0, comm);
    return is_job;
}

static int run_checks(struct doctor *doctor, struct prong_error *err)
{
    doctor_check_mpi(doctor);
    if (doctor_check_processors(doctor)) {
        if (doctor->phases)
            doctor_check_dataset(doctor);
        doctor_check_storage(doctor);
        doctor_check_gpu(doctor);
        doctor_check_csd(doctor);
    }
    findings_end();
    const int *counts = doctor->findings.counts;
    if (counts[SEVERITY_PROBLEM])
        return fail_with(err, "problems to mend before a job: %d; warnings: %d",
                         counts[SEVERITY_PROBLEM], counts[SEVERITY_WARNING]);
    if (doctor->rank.number == 0)
        printf("No problem found; warnings: %d\n", counts[SEVERITY_WARNING]);
    return 0;
}

int command_doctor(const struct arguments *arguments, MPI_Comm comm, struct prong_error *err)
{
    const char *operand = arguments->operands[0];
    bool has_job = is_job_file(operand, comm);
    int result = 0;
    if (!has_job && arguments->assignment_count)
        result = fail_with(err, "--set changes a job file; name one");
    if (agree(comm, result, err) < 0)
        return -1;
    struct job *job = has_job ? command_load_job(arguments, comm, err) : doctor_probe_job(err);
    if (has_job && !job)
        return -1;
    struct phases phases = {0};
    result = agree(comm, job ? command_make_phases(&phases, job, err) : -1, err);
    if (result == 0) {
        struct doctor doctor = {
            .findings.comm = comm,
            .rank = {.comm = comm,
                     .log = &console,
                     .number = comm_rank(comm),
                     .job = phases.phase[0].job},
            .phases = has_job ? &phases : NULL,
            .folder = has_job ? job->output_path : (operand ? operand : "."),
            .timeout = MIN(job->hang_timeout, max_timeout),
        };
        MPI_Comm_split_type(comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &doctor.node);
        result = run_checks(&doctor, err);
        MPI_Comm_free(&doctor.node);
        rank_free(&doctor.rank);
    }
    phases_free(&phases);
    job_free(job);
    return result;
}
