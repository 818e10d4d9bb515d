#include "src/run/passes.h"

#include "mpi/agree.h"
#include "src/base/activity.h"
#include "src/base/stop.h"
#include "src/engine/plan_choice.h"
#include "src/gpu/accelerator.h"
#include "src/run/staging.h"

/* Collective. Returns 1 with the pass's first segment, and with the segments to skip marked in
 * `output->published`; 0 if there are no more passes; or -1. */
static int next_pass(MPI_Comm comm, struct window *window, struct output *output, int64_t *segment,
                     struct prong_error *err)
{
    *segment = -1;
    if (agree(comm, window ? window_wait_for_pass(window, &output->published, segment, err) : 0,
              err) < 0)
        return -1;
    MPI_Bcast(segment, 1, MPI_INT64_T, 0, comm);
    if (*segment < 0)
        return 0;
    if (agree(comm, stop_check(err), err) < 0)
        return -1;
    return agree_on_bytes(comm, &output->published, err) < 0 ? -1 : 1;
}

static void choose_plan(struct rank *rank, struct job *job)
{
    activity_long("measuring", "its plans");
    if (plan_choose(job, &rank->dataset, &rank->kernels, placement_threads(rank->placement),
                    rank->accelerator))
        return;
    accelerator_close(rank->accelerator);
    rank->accelerator = NULL;
    error_set(&rank->why_no_accelerator, PRONG_ERROR_OTHER, PLAN_WITHOUT_ACCELERATOR);
}

/* Collective. Keeps the pass within the phase of its first segment. */
static int enter_phase(struct rank *rank, const struct phases *phases, struct output *output,
                       struct window *window, int64_t segment, bool is_first,
                       struct prong_error *err)
{
    const struct schedule *schedule = &output->schedule;
    const struct phase *phase = phases_at(phases, schedule_locate(schedule, segment).epoch);
    size_t end = (size_t)(MIN(phases_end(phases, phase), schedule->epochs) *
                          schedule_epoch_segments(schedule));
    for (size_t later = end; later < output->published.size; later++)
        if (!output->published.data[later])
            output->published.data[later] = SEGMENT_SKIPPED;
    if (window)
        window->pass_end = (int64_t)end;
    if (rank->job == phase->job && !is_first)
        return 0;
    if (rank->job != phase->job) {
        /* The accelerator's buffers are sized for the old phase's samples. */
        accelerator_close(rank->accelerator);
        rank->accelerator = NULL;
        rank->job = phase->job;
        if (rank_open_accelerator(rank, err) < 0)
            return -1;
    }
    choose_plan(rank, phase->job);
    /* A rank that had nothing to measure must not spin while the others do. */
    agree(rank->comm, 0, err);
    if (is_first)
        rank_announce_accelerator(rank);
    return 0;
}

int passes_run(struct rank *rank, const struct phases *phases, struct output *output,
               struct file_notes *notes, struct rank_stats *stats, struct prong_error *err)
{
    const struct job *job = phases->base;
    struct window root_window = {.folder = job->output_path,
                                 .settings = &job->window,
                                 .schedule = output->schedule,
                                 .heartbeat = output->heartbeat,
                                 .log = rank->log};
    struct window *window = comm_rank(rank->comm) == 0 ? &root_window : NULL;
    int64_t segment;
    int found;
    struct pack_name csd_pack = {0};
    bool has_staged = false;
    while ((found = next_pass(rank->comm, window, output, &segment, err)) > 0) {
        struct rank_stats earlier = *stats;
        *stats = (struct rank_stats){0};
        int result = enter_phase(rank, phases, output, window, segment, !has_staged, err);
        has_staged = true;
        if (result == 0)
            result = staging_run(rank, output, window, &csd_pack, notes, stats, err);
        rank_stats_add_passes(stats, &earlier);
        window_end_wait(&root_window);
        if (result < 0)
            break;
    }
    stats->trainer_wait_seconds = root_window.waiting_seconds;
    stats->seconds_between_passes = root_window.seconds_between_passes;
    return found != 0 ? -1 : has_staged;
}
