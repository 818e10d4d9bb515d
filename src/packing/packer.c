#include "src/packing/packer.h"

#include "io/packer/part_workers.h"
#include "mpi/agree.h"
#include "mpi/queue.h"
#include "mpi/shared_folder.h"
#include "mpi/status_reduction.h"
#include "src/base/clock.h"
#include "src/base/stop.h"
#include "src/engine/bad_budget.h"

static const double sleep_seconds = 0.002;

struct packer {
    const struct rank *rank;
    MPI_Comm comm;
    const char *folder;
    /* The other ranks get only its plan, its lease's token and a part of its index. */
    struct pack_attempt attempt;
    struct reuse *reuse;
    atomic_int_least64_t reused; /* by this rank */
};

struct rank_work {
    struct queue queue;
    struct part_workers *workers;
    struct rank_status status;
    int64_t packed_before; /* in the parts that this rank has finished */
};

static void bind_worker(const void *placement, int worker)
{
    placement_bind_worker(placement, worker);
}

static struct part_workers *start_part(struct packer *packer, int64_t part, struct prong_error *err)
{
    const struct rank *rank = packer->rank;
    struct part_workers_config config = {.dataset = packer->attempt.planner.dataset,
                                         .reuse = packer->reuse,
                                         .reused = &packer->reused,
                                         .kernels = &rank->kernels,
                                         .threads = placement_threads(rank->placement),
                                         /* A job names bad images as it meets them. */
                                         .bad_image_log = rank->job ? NULL : rank->log,
                                         .bind = bind_worker,
                                         .context = rank->placement};
    return part_workers_start(&config, packer->attempt.planner.parts_folder,
                              &packer->attempt.planner.index, part, err);
}

/* Finishes the current part if its workers are done, and then tries to claim the next. */
static int poll_workers(struct packer *packer, struct rank_work *work, struct prong_error *err)
{
    struct claim claim;
    if (work->workers) {
        bool is_done = part_workers_is_done(work->workers);
        work->status.samples = work->packed_before + part_workers_packed(work->workers);
        if (!is_done)
            return 0;
        struct part_workers *workers = work->workers;
        work->workers = NULL;
        work->packed_before = work->status.samples;
        if (part_workers_finish(workers, err) < 0)
            return -1;
    }
    if (!queue_poll_claim(&work->queue, 0, packer->attempt.planner.plan.missing_count, QUEUE_HEAD,
                          &claim))
        return 0;
    work->status.finished = claim.index < 0;
    if (claim.index < 0)
        return 0;
    if (lease_check(packer->folder, packer->attempt.lease_token, err) < 0)
        return -1;
    work->workers = start_part(packer, packer->attempt.planner.plan.missing[claim.index], err);
    return work->workers ? 0 : -1;
}

static int write_parts(struct packer *packer, struct prong_error *err)
{
    struct rank_work work = {0};
    struct status_reduction reduction;
    if (queue_begin(&work.queue, packer->comm, err) < 0)
        return -1;
    status_reduction_begin(&reduction, packer->comm);
    const struct logger *progress = comm_rank(packer->rank->comm) == 0 ? packer->rank->log : NULL;
    log_progress_begin(progress, "images packed", packer->attempt.planner.plan.missing_samples);
    for (struct rank_status all = {0}; !all.finished && !all.failed; clock_sleep(sleep_seconds)) {
        if (!work.status.failed)
            work.status.failed = stop_check(err) < 0;
        if (!work.status.finished && !work.status.failed)
            work.status.failed = poll_workers(packer, &work, err) < 0;
        if (status_reduction_poll(&reduction, &work.status, &all))
            log_progress_update(progress, all.samples);
    }
    log_progress_end(progress);
    struct prong_error ignored;
    if (work.workers)
        part_workers_finish(work.workers, &ignored);
    status_reduction_end(&reduction);
    queue_end(&work.queue);
    return agree(packer->comm, work.status.failed ? -1 : 0, err);
}

/* Only for `prong pack`, since a job checks its own budget. The parts are kept, so packing again
 * with a larger budget ends at once. */
static int check_budget(const struct packer *packer, struct prong_error *err)
{
    int64_t count = packer->attempt.planner.index.catalog.count, bad = 0;
    for (int64_t id = 0; id < count; id++)
        bad += pack_index_entry(&packer->attempt.planner.index, id)->kind == RECORD_BAD;
    return bad_budget_check(&packer->rank->dataset.settings, count, bad, err);
}

static int write_index(struct packer *packer, struct prong_error *err)
{
    if (pack_attempt_collect(&packer->attempt, err) < 0 ||
        (!packer->attempt.planner.is_cached && check_budget(packer, err) < 0))
        return -1;
    return pack_attempt_publish(&packer->attempt, err);
}

/* Every rank has let go of the earlier parts when it returns, so that they can be removed. */
static int write_parts_with_reuse(struct packer *packer, struct prong_error *err)
{
    struct pack_planner *planner = &packer->attempt.planner;
    if (pack_parts_folder(planner->parts_folder, packer->folder, planner->plan.generation, err) ==
        0)
        packer->reuse = reuse_open(planner->dataset, packer->folder, &planner->plan.earlier, err);
    int result = agree(packer->comm, packer->reuse ? 0 : -1, err);
    if (result == 0)
        result = write_parts(packer, err);
    reuse_close(packer->reuse);
    return result < 0 ? -1 : agree(packer->comm, 0, err);
}

static int pack(struct packer *packer, struct prong_error *err)
{
    MPI_Comm comm = packer->comm;
    struct pack_plan *plan = &packer->attempt.planner.plan;
    struct pack_index *index = &packer->attempt.planner.index;
    bool is_root = comm_rank(comm) == 0;
    if (agree(comm, is_root ? pack_attempt_begin(&packer->attempt, err) : 0, err) < 0)
        return -1;
    MPI_Bcast(plan, sizeof *plan, MPI_BYTE, 0, comm);
    if (plan->is_complete)
        return 1;
    MPI_Bcast(&packer->attempt.lease_token, 1, MPI_UINT64_T, 0, comm);
    index->catalog = packer->attempt.planner.dataset->catalog;
    index->source_stamp = plan->stamps.source;
    index->part_samples = plan->part_samples;
    double start = clock_now();
    if (shared_folder_check(comm, packer->folder, err) < 0 ||
        write_parts_with_reuse(packer, err) < 0 ||
        agree(comm, is_root ? write_index(packer, err) : 0, err) < 0)
        return -1;
    int64_t own_reused = packer->reused, reused = 0;
    MPI_Reduce(&own_reused, &reused, 1, MPI_INT64_T, MPI_SUM, 0, comm);
    if (is_root)
        pack_attempt_summarize(&packer->attempt, reused, clock_now() - start);
    return 0;
}

static void packer_init(struct packer *packer, const struct rank *rank, MPI_Comm comm,
                        const char *folder, struct dataset_stamps stamps)
{
    *packer = (struct packer){.rank = rank,
                              .comm = comm,
                              .folder = folder,
                              .attempt.has_remote_stamps = comm_rank(rank->comm) != 0,
                              .attempt.planner = {.dataset = &rank->dataset,
                                                  .stamps = stamps,
                                                  .folder = folder,
                                                  .ranks = comm_size(comm),
                                                  .log = rank->log}};
}

int packer_run(const struct rank *rank, MPI_Comm comm, const char *folder,
               const struct lease *lease, struct dataset_stamps stamps, bool may_drop_images,
               struct prong_error *err)
{
    struct packer packer;
    packer_init(&packer, rank, comm, folder, stamps);
    packer.attempt.lease_token = lease ? lease_token(lease) : 0;
    packer.attempt.planner.may_drop_images = may_drop_images;
    int result = pack(&packer, err);
    pack_attempt_end(&packer.attempt);
    return result;
}

/* Collective, after a failure. */
static bool has_lost_lease(const struct packer *packer)
{
    struct prong_error why;
    bool is_lost = packer->attempt.own_lease && !stop_signal() &&
                   lease_check(packer->folder, packer->attempt.lease_token, &why) < 0;
    if (is_lost)
        log_warning(packer->rank->log, "%s; this job starts on that pack again", why.text);
    return agree(packer->comm, is_lost ? -1 : 0, &why) < 0;
}

/* Packing loads the file system, so a job that waits may take a live one for dead. The two then
 * change places. */
int packer_run_cached(const struct rank *rank, const struct dataset *dataset, MPI_Comm comm,
                      const char *folder, struct dataset_stamps stamps,
                      const struct earlier_pack *earlier, struct prong_error *err)
{
    for (;;) {
        struct packer packer;
        packer_init(&packer, rank, comm, folder, stamps);
        packer.attempt.planner.dataset = dataset;
        packer.attempt.planner.is_cached = true;
        packer.attempt.planner.earlier = *earlier;
        int result = pack(&packer, err);
        bool tries_again = result < 0 && has_lost_lease(&packer);
        pack_attempt_end(&packer.attempt);
        if (!tries_again)
            return result;
    }
}
