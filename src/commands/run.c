/* prong run JOB */
#include "src/commands/commands.h"

#include "io/class_folders.h"
#include "mpi/agree.h"
#include "mpi/shared_dataset.h"
#include "mpi/shared_stop.h"
#include "src/base/clock.h"
#include "src/base/files.h"
#include "src/packing/cache.h"
#include "src/run/console.h"
#include "src/run/legs.h"
#include "src/run/report.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A launcher can give each rank other arguments. Paths and threads may differ; the samples may not.
 */
static int check_same_job(const struct rank *rank, const struct phases *phases,
                          struct prong_error *err)
{
    const struct job *job = rank->job;
    struct dataset none = {.source = ""};
    json_t *own = manifest_make(phases, &none, &(struct schedule){1, job->epochs, 1, 1}, "[]");
    struct buffer text = {0};
    char *dumped = json_dumps(own, 0);
    int result =
        agree(rank->comm,
              dumped ? buffer_append(&text, dumped, strlen(dumped), err) : fail_memory(err), err);
    if (result == 0)
        result = agree_on_bytes(rank->comm, &text, err);
    if (result == 0) {
        json_t *roots = json_loadb((const char *)text.data, text.size, 0, NULL);
        const char *difference = manifest_difference(own, roots);
        int caches[] = {job->dataset.cache != NULL, job->dataset.cache != NULL};
        MPI_Bcast(caches, 1, MPI_INT, 0, rank->comm);
        if (caches[0] != caches[1])
            difference = "dataset.cache";
        result = agree(rank->comm,
                       difference ? fail_with(err,
                                              "its %s differs from rank 0's; give "
                                              "every rank the same job",
                                              difference)
                                  : 0,
                       err);
        json_decref(roots);
    }
    free(dumped);
    json_decref(own);
    buffer_free(&text);
    return result;
}

struct run {
    struct rank rank;
    struct phases phases;
    struct output output;
    int cache_hold;
    double start;
};

static int open_inputs(struct rank *rank, struct prong_error *err)
{
    if (rank_place(rank, (int)rank->job->threads, err) < 0 || rank_open_accelerator(rank, err) < 0)
        return -1;
    if (shared_dataset_open(&rank->dataset, rank->comm, &rank->job->dataset, err) < 0)
        return fail_in(err, "dataset.path");
    return 0;
}

/* Trainers may be waiting already. An output that exists is locked before the scan, so that they do
 * not take an earlier failure for this run's. A new one is made after it, and also when it fails,
 * so that they hear why. */
static int open_inputs_and_output(struct run *run, struct prong_error *err)
{
    struct rank *rank = &run->rank;
    int exists = path_exists(rank->job->output_path);
    MPI_Bcast(&exists, 1, MPI_INT, 0, rank->comm);
    if (exists && output_lock(&run->output, rank->comm, rank->job, err) < 0)
        return -1;
    struct prong_error ignored;
    int result = open_inputs(rank, err);
    if (output_lock(&run->output, rank->comm, rank->job, result < 0 ? &ignored : err) < 0 ||
        result < 0)
        return -1;
    return output_open(&run->output, rank->comm, &run->phases, &rank->dataset, err);
}

static int stage_and_report(struct run *run, struct prong_error *err)
{
    struct rank *rank = &run->rank;
    const struct buffer *published = &run->output.published;
    const char *folder = rank->job->output_path;
    bool is_root = comm_rank(rank->comm) == 0;
    if (is_root && memchr(published->data, true, published->size) &&
        memchr(published->data, false, published->size))
        say("going on with %s, and keeping its whole segments", folder);
    struct bad_files bad_files = {.lock = PTHREAD_MUTEX_INITIALIZER};
    struct rank_record record = {.shards = 0};
    int result = agree(rank->comm, bad_files_open(&bad_files, rank, err), err);
    if (result == 0)
        result = legs_run(rank, &run->phases, &run->output, &bad_files, &record, err);
    if (result == 0 && is_root)
        say("%s is already complete%s", folder,
            run->output.schedule.window ? ": every consumer has finished or is released" : "");
    if (result > 0)
        result = report_write(rank, &record, &bad_files, run->start, err);
    /* Whoever ran out of time wants to know where it went. */
    struct prong_error ignored;
    if (result < 0 && shared_stop_is_requested(rank->comm) && record.staging_seconds > 0)
        report_write(rank, &record, &bad_files, run->start, &ignored);
    bad_files_close(&bad_files);
    return result;
}

static int check_folders(const struct job *job, struct prong_error *err)
{
    if (class_folders_check_outside(job->dataset.path, job->output_path, err) < 0)
        return fail_in(err, "output.path");
    if (job->dataset.cache &&
        class_folders_check_outside(job->dataset.path, job->dataset.cache, err) < 0)
        return fail_in(err, "dataset.cache");
    if (job->csd.partition &&
        class_folders_check_outside(job->dataset.path, job->csd.partition, err) < 0)
        return fail_in(err, "csd.partition");
    return 0;
}

static int run_job(struct run *run, struct job *job, struct prong_error *err)
{
    struct rank *rank = &run->rank;
    if (agree(rank->comm, check_folders(job, err) < 0 ? -1 : phases_make(&run->phases, job, err),
              err) < 0)
        return -1;
    rank->job = run->phases.phase[0].job;
    if (check_same_job(rank, &run->phases, err) < 0 || open_inputs_and_output(run, err) < 0)
        return -1;
    if (job->dataset.cache && cache_use(rank, &run->cache_hold, err) < 0)
        return fail_in(err, "dataset.cache");
    return stage_and_report(run, err);
}

int command_run(const struct arguments *arguments, MPI_Comm comm, struct prong_error *err)
{
    struct run run = {.rank.comm = comm, .output.lock = -1, .cache_hold = -1, .start = clock_now()};
    shared_stop_begin(comm);
    struct job *job = command_load_job(arguments, comm, err);
    int result = shared_stop_end(job ? run_job(&run, job, err) : -1, err);
    if (run.cache_hold >= 0)
        close(run.cache_hold);
    output_close(&run.output, result, err);
    rank_free(&run.rank);
    phases_free(&run.phases);
    job_free(job);
    return result;
}
