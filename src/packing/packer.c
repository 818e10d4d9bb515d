#include "src/packing/packer.h"

#include "io/dataset/stamps.h"
#include "io/pack/part.h"
#include "mpi/agree.h"
#include "mpi/queue.h"
#include "mpi/shared_folder.h"
#include "mpi/status_reduction.h"
#include "src/base/clock.h"
#include "src/base/files.h"
#include "src/base/stop.h"
#include "src/engine/bad_budget.h"
#include "src/packing/part_workers.h"

#include <stdlib.h>
#include <unistd.h>

enum { MIN_PART_SAMPLES = 64, DEFAULT_PART_SAMPLES = 8192, PARTS_PER_RANK = 4 };

static const double sleep_seconds = 0.002, lock_sleep_seconds = 0.1;

/* Which parts are still to be written. Rank 0 works it out and broadcasts it. */
struct pack_plan {
    bool is_complete;
    uint64_t stamp;
    int64_t part_samples, missing_count, missing_samples;
    int16_t missing[PACK_MAX_PARTS];
};

struct packer {
    const struct rank *rank;
    MPI_Comm comm;
    const char *folder;
    char index_path[PATH_MAX], unfinished_path[PATH_MAX], source[PATH_MAX];
    struct pack_index index;
    struct pack_plan plan;
    struct buffer entries;
    int lock;
};

static int lock_folder(struct packer *packer, bool is_cached, struct prong_error *err)
{
    static const char *const leftovers[] = {PACK_UNFINISHED PARTIAL_SUFFIX, NULL};
    const char *folder = packer->folder;
    /* The index is written before the unfinished index is removed, so checking in this order never
     * misses a pack. */
    if (!path_exists(packer->unfinished_path) && !path_exists(packer->index_path) && !is_cached &&
        folder_check_unused(folder, leftovers, err) < 0)
        return -1;
    int locked = folder_try_lock(folder, &packer->lock, err);
    if (locked == LOCK_BUSY && !is_cached)
        return fail_with(err,
                         "another prong pack is writing to %s; wait for it, or if its node has "
                         "died, remove %s/" PRIVATE_PREFIX "lock",
                         folder, folder);
    if (locked == LOCK_BUSY)
        log_info(
            packer->rank->log,
            "waiting for another job to finish the pack %s; if that job's node has died, remove "
            "%s/" PRIVATE_PREFIX "lock",
            folder, folder);
    while (locked == LOCK_BUSY) {
        clock_sleep(lock_sleep_seconds);
        locked = stop_check(err) < 0 ? -1 : folder_try_lock(folder, &packer->lock, err);
    }
    return MIN(locked, 0);
}

/* Returns 1 if the index at `path` is of this source, and adopts its parts; 0 if not; or -1. */
static int adopt_index(struct packer *packer, const char *path, struct prong_error *err)
{
    struct pack_header earlier;
    if (pack_index_read_header(&earlier, path, err) < 0)
        return -1;
    uint64_t count = (uint64_t)packer->index.catalog.count;
    if (earlier.source_stamp != packer->index.source_stamp ||
        earlier.part_samples < DIVIDE_UP(count, PACK_MAX_PARTS) ||
        earlier.part_samples > INT64_MAX / 2)
        return 0;
    packer->index.part_samples = (int64_t)earlier.part_samples;
    return 1;
}

static int plan_parts(struct packer *packer, bool is_cached, struct prong_error *err)
{
    struct pack_index *index = &packer->index;
    struct pack_plan *plan = &packer->plan;
    int64_t count = index->catalog.count;
    int64_t for_balance = DIVIDE_UP(count, (int64_t)PARTS_PER_RANK * comm_size(packer->comm));
    index->part_samples = MAX(CLAMP(for_balance, MIN_PART_SAMPLES, DEFAULT_PART_SAMPLES),
                              DIVIDE_UP(count, PACK_MAX_PARTS));

    bool has_index = path_exists(packer->index_path);
    const char *earlier = has_index ? packer->index_path : packer->unfinished_path;
    int adopted = path_exists(earlier) ? adopt_index(packer, earlier, err) : 0;
    if (adopted < 0 && is_cached) {
        log_warning(packer->rank->log, "the cached pack %s has a damaged index, and is made again",
                    packer->folder);
        has_index = false;
        adopted = 0;
    }
    if (adopted < 0 ||
        buffer_reserve(&packer->entries, (size_t)count * sizeof(struct pack_entry), err) < 0)
        return -1;
    if (has_index && !adopted)
        return fail_with(err,
                         "%s is a pack of other files, or of these before they changed; remove "
                         "it, or choose another folder",
                         packer->folder);
    for (int64_t part = 0; part < pack_index_parts(index); part++)
        if (part_read_entries(packer->folder, index, part,
                              (struct pack_entry *)packer->entries.data, err) < 0) {
            plan->missing[plan->missing_count++] = (int16_t)part;
            plan->missing_samples += pack_index_part_count(index, part);
        }
    plan->stamp = index->source_stamp;
    plan->part_samples = index->part_samples;
    plan->is_complete = has_index && !plan->missing_count;
    if (plan->is_complete)
        return 0;
    if (pack_index_save(index, packer->unfinished_path, err) < 0)
        return -1;
    unlink(packer->index_path);
    return 0;
}

struct rank_work {
    struct queue queue;
    struct part_workers *workers;
    struct rank_status status;
    int64_t packed_before; /* in the parts that this rank has finished */
};

/* Finishes the current part if its workers are done, and then tries to claim the next. */
static int poll_workers(const struct packer *packer, struct rank_work *work,
                        struct prong_error *err)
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
    if (!queue_poll_claim(&work->queue, 0, packer->plan.missing_count, QUEUE_HEAD, &claim))
        return 0;
    work->status.finished = claim.index < 0;
    if (claim.index < 0)
        return 0;
    work->workers = part_workers_start(packer->rank, packer->folder, &packer->index,
                                       packer->plan.missing[claim.index], err);
    return work->workers ? 0 : -1;
}

static int write_parts(const struct packer *packer, struct prong_error *err)
{
    struct rank_work work = {0};
    struct status_reduction reduction;
    if (queue_begin(&work.queue, packer->comm, err) < 0)
        return -1;
    status_reduction_begin(&reduction, packer->comm);
    const struct logger *progress = comm_rank(packer->rank->comm) == 0 ? packer->rank->log : NULL;
    log_progress_begin(progress, "images packed", packer->plan.missing_samples);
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

static void summarize(const struct packer *packer, double seconds)
{
    int64_t kinds[RECORD_KIND_COUNT] = {0}, count = packer->index.catalog.count, oriented = 0;
    double bytes = 0;
    for (int64_t id = 0; id < count; id++) {
        kinds[packer->index.entries[id].kind]++;
        oriented += packer->index.entries[id].orientation > ORIENTATION_UPRIGHT;
        bytes += packer->index.entries[id].size;
    }
    int64_t raw = kinds[RECORD_RAW_GREY] + kinds[RECORD_RAW_RGB];
    log_info(packer->rank->log,
             "packed %lld images into %s in %.1f s: %.1f MB (tiled: %lld, raw: %lld, as they were: "
             "%lld, bad: %lld)",
             (long long)count, packer->folder, seconds, bytes / 1e6,
             (long long)(count - raw - kinds[RECORD_ORIGINAL] - kinds[RECORD_BAD]), (long long)raw,
             (long long)kinds[RECORD_ORIGINAL], (long long)kinds[RECORD_BAD]);
    if (oriented)
        log_info(packer->rank->log, "images with an EXIF orientation: %lld", (long long)oriented);
}

/* Only for `prong pack`, since a job checks its own budget. The parts are kept, so packing again
 * with a larger budget ends at once. */
static int check_budget(const struct packer *packer, struct prong_error *err)
{
    int64_t count = packer->index.catalog.count, bad = 0;
    for (int64_t id = 0; id < count; id++)
        bad += packer->index.entries[id].kind == RECORD_BAD;
    return bad_budget_check(&packer->rank->dataset.settings, count, bad, err);
}

static int write_index(struct packer *packer, bool is_cached, struct prong_error *err)
{
    struct pack_entry *entries = (struct pack_entry *)packer->entries.data;
    for (int64_t i = 0; i < packer->plan.missing_count; i++)
        if (part_read_entries(packer->folder, &packer->index, packer->plan.missing[i], entries,
                              err) < 0)
            return -1;
    /* An earlier attempt, on a source that has since changed, may have left more parts. */
    char path[PATH_MAX];
    for (int64_t part = pack_index_parts(&packer->index); part < PACK_MAX_PARTS; part++)
        if (pack_part_path(path, packer->folder, part, err) == 0)
            unlink(path);
    packer->index.entries = entries;
    if ((!is_cached && check_budget(packer, err) < 0) ||
        dataset_content_stamp(&packer->rank->dataset, &packer->index.content_stamp, err) < 0 ||
        pack_index_save(&packer->index, packer->index_path, err) < 0)
        return -1;
    unlink(packer->unfinished_path);
    return 0;
}

static int prepare(struct packer *packer, bool is_cached, struct prong_error *err)
{
    const char *source = packer->rank->dataset.source;
    packer->index.source = realpath(source, packer->source) ? packer->source : source;
    if (path_format(packer->index_path, err, "%s/" PACK_INDEX, packer->folder) < 0 ||
        path_format(packer->unfinished_path, err, "%s/" PACK_UNFINISHED, packer->folder) < 0 ||
        lock_folder(packer, is_cached, err) < 0)
        return -1;
    return plan_parts(packer, is_cached, err);
}

static int pack(struct packer *packer, bool is_cached, struct prong_error *err)
{
    MPI_Comm comm = packer->comm;
    bool is_root = comm_rank(comm) == 0;
    if (agree(comm, is_root ? prepare(packer, is_cached, err) : 0, err) < 0)
        return -1;
    MPI_Bcast(&packer->plan, sizeof packer->plan, MPI_BYTE, 0, comm);
    if (packer->plan.is_complete)
        return 1;
    packer->index.source_stamp = packer->plan.stamp;
    packer->index.part_samples = packer->plan.part_samples;
    int64_t kept = packer->index.catalog.count - packer->plan.missing_samples;
    if (is_root && kept)
        log_info(packer->rank->log, "going on with %s, which already holds %lld images",
                 packer->folder, (long long)kept);
    double start = clock_now();
    if (shared_folder_check(comm, packer->folder, err) < 0 || write_parts(packer, err) < 0 ||
        agree(comm, is_root ? write_index(packer, is_cached, err) : 0, err) < 0)
        return -1;
    if (is_root)
        summarize(packer, clock_now() - start);
    return 0;
}

int packer_run(const struct rank *rank, MPI_Comm comm, const char *folder, uint64_t stamp,
               bool is_cached, struct prong_error *err)
{
    struct packer packer = {.rank = rank,
                            .comm = comm,
                            .folder = folder,
                            .index = {.source_stamp = stamp, .catalog = rank->dataset.catalog},
                            .lock = -1};
    int result = pack(&packer, is_cached, err);
    if (packer.lock >= 0)
        close(packer.lock);
    buffer_free(&packer.entries);
    return result;
}
