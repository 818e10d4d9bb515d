/* prong run JOB */
#include "src/cli/commands.h"

#include "io/dataset/source/load.h"
#include "io/output/identity.h"
#include "io/output/segment_files.h"
#include "mpi/agree.h"
#include "mpi/shared_bind.h"
#include "mpi/shared_dataset.h"
#include "mpi/shared_stop.h"
#include "src/base/activity.h"
#include "src/base/clock.h"
#include "src/cli/console.h"
#include "src/engine/bind.h"
#include "src/gpu/accelerator.h"
#include "src/packing/cache.h"
#include "src/run/bus_errors.h"
#include "src/run/passes.h"
#include "src/run/peak_memory.h"
#include "src/run/peer_heartbeat.h"
#include "src/run/report.h"
#include "src/run/trace_file.h"
#include "src/run/watchdog.h"

#include <stdlib.h>
#include <unistd.h>

struct run {
    struct rank rank;
    struct phases phases;
    struct output output;
    struct watchdog watchdog;
    struct peer_heartbeat heartbeat;
    double start;
};

static void end_without_lease(const struct logger *log, const char *message)
{
    watchdog_end_process(log, "%s", message);
}

/* The output is locked before the scan, so that waiting trainers see that a runtime is alive, do
 * not mistake an earlier failure for this run's, and get the reason if the scan fails. */
static int lock_output(struct run *run, struct prong_error *err)
{
    struct rank *rank = &run->rank;
    const struct job *job = rank->job;
    activity_long("taking", job->output_path);
    if (output_lock(&run->output, rank->comm, job,
                    (struct lease_owner){.log = rank->log, .on_lost = end_without_lease}, err) < 0)
        return -1;
    if (peer_heartbeat_start(&run->heartbeat, rank->comm, job->output_path, job->hang_timeout,
                             rank->log, err) < 0)
        return fail_in(err, "output.path");
    return 0;
}

/* Collective. The accelerator is opened before the scan, so that a missing one is reported at once,
 * and so its buffers were sized without the dataset. */
static int bind_dataset(struct run *run, struct prong_error *err)
{
    struct rank *rank = &run->rank;
    activity_long("measuring the images of", rank->job->pipeline.dataset.path);
    if (shared_phases_bind(&run->phases, &rank->dataset, rank->comm, rank->log, err) < 0)
        return -1;
    if (store_is_plain(&rank->job->pipeline.store) && !rank->job->pipeline.store.is_array)
        return 0;
    accelerator_close(rank->accelerator);
    rank->accelerator = NULL;
    return rank_open_accelerator(rank, err);
}

static int open_inputs(struct run *run, struct prong_error *err)
{
    struct rank *rank = &run->rank;
    const struct job *job = rank->job;
    activity_long("opening", "its devices");
    if (rank_place(rank, (int)job->threads, err) < 0 || rank_open_accelerator(rank, err) < 0)
        return -1;
    activity_long("scanning", job->pipeline.dataset.path);
    if (shared_dataset_open(&rank->dataset, rank->comm, &job->pipeline.dataset, rank->log, err) <
            0 ||
        shared_dataset_content_stamp(&rank->dataset, rank->comm, &run->output.content, err) < 0)
        return fail_in_dataset(err);
    int any_fixed = comm_rank(rank->comm) == 0 ? bad_files_any_is_fixed(rank, err) : 0;
    run->output.dataset_is_fixed = any_fixed > 0;
    return agree(rank->comm, MIN(any_fixed, 0), err);
}

static void log_if_resuming(const struct output *output)
{
    struct segment_list list = {0};
    struct prong_error ignored;
    int64_t segments = schedule_segments(&output->schedule);
    segment_list_read(&list, output->folder, &output->schedule, 0, segments, &ignored);
    if (segment_list_count(&list) > 0 && segment_list_count(&list) < segments)
        log_info(&console, "going on with %s, and keeping its whole segments", output->folder);
    segment_list_free(&list);
}

static int stage_and_report(struct run *run, struct prong_error *err)
{
    struct rank *rank = &run->rank;
    const char *folder = rank->job->output_path;
    bool is_root = comm_rank(rank->comm) == 0;
    if (is_root)
        log_if_resuming(&run->output);
    peak_memory_begin();
    /* A mapping pays only from the second time that a page is read. */
    if (rank->job->plan.maps_pack && rank->job->epochs > 1)
        dataset_map_packs(&rank->dataset);
    struct file_notes notes;
    struct rank_stats stats = {0};
    activity_long("preparing", folder);
    int result = agree(rank->comm, file_notes_open(&notes, rank, err), err);
    if (result == 0 && rank->job->trace)
        result = trace_file_begin(rank->comm, err);
    if (result == 0)
        result = passes_run(rank, &run->phases, &run->output, &notes, &stats, err);
    if (result == 0 && is_root)
        log_info(&console, "%s is already complete%s", folder,
                 run->output.schedule.window
                     ? ": every consumer has finished or is released. To train from the start "
                       "again, run the job with --fresh, or once the trainer has started"
                     : "");
    if (result > 0)
        result = report_write(rank, &run->output, &stats, &notes, run->start, err);
    /* A job that was stopped, as at a time limit, still reports where its time went. */
    struct prong_error ignored;
    if (result < 0 && shared_stop_is_requested(rank->comm) && stats.staging_seconds > 0)
        report_write(rank, &run->output, &stats, &notes, run->start, &ignored);
    trace_end();
    file_notes_close(&notes);
    return result;
}

/* Other nodes must not look for the output before it is made: NFS would remember its absence. */
static int check_folders(const struct job *job, bool is_root, struct prong_error *err)
{
    if (is_root && dataset_check_outside(&job->pipeline.dataset, job->output_path, err) < 0)
        return fail_in(err, "output.path");
    if (job->pipeline.dataset.cache &&
        dataset_check_outside(&job->pipeline.dataset, job->pipeline.dataset.cache, err) < 0)
        return fail_in(err, "dataset.cache");
    if (job->csd.partition &&
        dataset_check_outside(&job->pipeline.dataset, job->csd.partition, err) < 0)
        return fail_in(err, "csd.partition");
    return 0;
}

static int use_cache(struct rank *rank, struct prong_error *err)
{
    const char *folder = rank->job->pipeline.dataset.cache;
    activity_long("packing into", folder ? folder : "the cache");
    if (cache_is_needed(&rank->dataset) && cache_use(rank, err) < 0)
        return fail_in(err, "dataset.cache");
    return 0;
}

static int run_job(struct run *run, struct job *job, struct prong_error *err)
{
    struct rank *rank = &run->rank;
    int number = comm_rank(rank->comm);
    activity_long("looking for", job->pipeline.dataset.path);
    if (agree(rank->comm, watchdog_start(&run->watchdog, number, job->hang_timeout, rank->log, err),
              err) < 0 ||
        agree(rank->comm,
              check_folders(job, number == 0, err) < 0
                  ? -1
                  : command_make_phases(&run->phases, job, err),
              err) < 0)
        return -1;
    rank->job = run->phases.phase[0].job;
    if (identity_check_ranks(rank->comm, &run->phases, err) < 0 || lock_output(run, err) < 0 ||
        open_inputs(run, err) < 0)
        return -1;
    /* Filling a cache takes long, so other errors come first unless it saves reading every size. */
    bool caches_first = phases_need_image_sizes(&run->phases, &rank->dataset);
    if ((caches_first && use_cache(rank, err) < 0) || bind_dataset(run, err) < 0)
        return -1;
    activity_long("preparing", job->output_path);
    if (identity_check_bound_ranks(rank->comm, &run->phases, &rank->dataset, err) < 0 ||
        output_open(&run->output, rank->comm, &run->phases, &rank->dataset, err) < 0)
        return -1;
    if (!caches_first && use_cache(rank, err) < 0)
        return -1;
    return stage_and_report(run, err);
}

/* Slurm runs a requeued job's script from its start, and the job should then keep what it made. */
static bool starts_afresh(const struct arguments *arguments, MPI_Comm comm)
{
    const char *restarts = getenv("SLURM_RESTART_COUNT");
    bool is_requeued = restarts && strtol(restarts, NULL, 10) > 0;
    if (arguments->is_fresh && is_requeued && comm_rank(comm) == 0)
        log_info(
            &console,
            "ignoring --fresh, since SLURM_RESTART_COUNT shows that Slurm has requeued this job");
    return arguments->is_fresh && !is_requeued;
}

int command_run(const struct arguments *arguments, MPI_Comm comm, struct prong_error *err)
{
    struct run run = {.rank = {.comm = comm, .log = &console}, .start = clock_now()};
    run.output.is_fresh = starts_afresh(arguments, comm);
    activity_enable();
    bus_errors_report_to(&console);
    shared_stop_begin(comm);
    struct job *job = command_load_job(arguments, comm, err);
    int result = shared_stop_end(job ? run_job(&run, job, err) : -1, err);
    peer_heartbeat_stop(&run.heartbeat);
    output_close(&run.output, result, err);
    rank_free(&run.rank);
    watchdog_stop(&run.watchdog);
    phases_free(&run.phases);
    job_free(job);
    return result;
}
