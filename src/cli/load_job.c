#include "src/cli/commands.h"

#include "mpi/agree.h"
#include "src/base/files.h"
#include "src/cli/console.h"
#include "src/config/yaml_tree.h"
#include "src/csd/spool.h"

struct job *command_load_job(const struct arguments *arguments, MPI_Comm comm,
                             struct prong_error *err)
{
    const char *path = arguments->operands[0];
    bool without_mpi = comm == MPI_COMM_NULL;
    struct buffer text = {0};
    int result =
        without_mpi || comm_rank(comm) == 0 ? file_read(path, JOB_MAX_BYTES, &text, err) : 0;
    if (!without_mpi && (agree(comm, result, err) < 0 || agree_on_bytes(comm, &text, err) < 0))
        result = -1;
    struct job *job = NULL;
    if (result == 0)
        job = job_parse(path, text.data, text.size, arguments->assignments,
                        arguments->assignment_count, err);
    buffer_free(&text);
    if (!without_mpi && agree(comm, job ? 0 : -1, err) < 0) {
        job_free(job);
        return NULL;
    }
    return job;
}

static int check_spool(const struct phases *phases, struct prong_error *err)
{
    for (const struct phase *phase = phases->phase; phase < phases->phase + phases->count; phase++)
        if (spool_check_size(phase->job, err) < 0)
            return phase->job == phases->base ? -1
                                              : fail_in(err, "size_schedule, at epoch %lld",
                                                        (long long)phase->first_epoch);
    return 0;
}

int command_make_phases(struct phases *phases, struct job *job, struct prong_error *err)
{
    if (job->epochs == MAX_EPOCHS && !job->window.size_node)
        return fail_at(node_find(job->tree, "epochs"), err,
                       "unlimited would fill the disk; set output.window, or give a number");
    return phases_make(phases, job, err) < 0 ? -1 : check_spool(phases, err);
}

int command_with_engine(const struct arguments *arguments, engine_user *use,
                        struct prong_error *err)
{
    struct job *job = command_load_job(arguments, MPI_COMM_NULL, err);
    const struct prong_options options = {.log = console.write};
    struct prong_engine *engine = job ? api_create(job, &options, err) : NULL;
    bool failed = !engine || api_open_dataset(engine, &options, err) < 0 ||
                  check_spool(&engine->phases, err) < 0;
    int result = failed ? -1 : use(arguments, engine, err);
    prong_close(engine);
    return result;
}
