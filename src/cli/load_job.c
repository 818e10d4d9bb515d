#include "src/cli/commands.h"

#include "io/dataset/source/describe.h"
#include "mpi/agree.h"
#include "src/base/files.h"
#include "src/cli/console.h"
#include "src/config/yaml_tree.h"
#include "src/csd/spool.h"

struct job *command_load_job(const struct arguments *arguments, MPI_Comm comm,
                             struct prong_error *err)
{
    const char *path = arguments->operands[0];
    bool alone = comm == MPI_COMM_NULL;
    struct buffer text = {0};
    int result = alone || comm_rank(comm) == 0 ? file_read(path, JOB_MAX_BYTES, &text, err) : 0;
    if (!alone && (agree(comm, result, err) < 0 || agree_on_bytes(comm, &text, err) < 0))
        result = -1;
    struct job *job = NULL;
    if (result == 0)
        job = job_parse(path, text.data, text.size, arguments->assignments,
                        arguments->assignment_count, err);
    buffer_free(&text);
    if (!alone && agree(comm, job ? 0 : -1, err) < 0) {
        job_free(job);
        return NULL;
    }
    return job;
}

int command_make_phases(struct phases *phases, struct job *job, struct prong_error *err)
{
    if (phases_make(phases, job, err) < 0)
        return -1;
    for (const struct phase *phase = phases->phase; phase < phases->phase + phases->count; phase++)
        if (spool_check_size(phase->job, err) < 0)
            return phase->job == job ? -1
                                     : fail_in(err, "size_schedule, at epoch %lld",
                                               (long long)phase->first_epoch);
    return 0;
}

int command_with_dataset(const struct arguments *arguments, dataset_user *use,
                         struct prong_error *err)
{
    struct job *job = command_load_job(arguments, MPI_COMM_NULL, err);
    if (!job)
        return -1;
    struct buffer description = {0};
    struct dataset dataset = {0};
    struct phases phases;
    int result = command_make_phases(&phases, job, err);
    if (result == 0 && (dataset_describe(&job->dataset, &description, &console, err) < 0 ||
                        dataset_open(&dataset, &job->dataset, &description, err) < 0))
        result = fail_in(err, "dataset.path");
    if (result == 0)
        result = use(arguments, &phases, &dataset, err);
    phases_free(&phases);
    buffer_free(&description);
    dataset_close(&dataset);
    job_free(job);
    return result;
}
