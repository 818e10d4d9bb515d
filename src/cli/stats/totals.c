/* The samples are cut into blocks by their number alone. One thread adds up a block, and rank 0
 * merges the blocks in order. The ranks meet after each round of blocks, which bounds both the
 * memory for them and the time until all learn of a failure. */
#include "src/cli/stats/totals.h"

#include "mpi/agree.h"
#include "src/base/clock.h"
#include "src/base/thread.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_BLOCKS = 1 << 16, ROUND_BLOCKS_PER_THREAD = 16, PROGRESS_SECONDS = 10 };

struct worker {
    struct measuring *measuring;
    struct measurer *measurer;
    pthread_t thread;
    int64_t failed_block;
    struct prong_error error;
};

struct measuring {
    const struct rank *rank;
    int channels, threads;
    int64_t block_samples;
    struct worker *workers;
    atomic_bool has_warned;

    /* This rank's blocks in the current round, and the `struct totals` of each. */
    int64_t first, end;
    _Atomic int64_t next;
    struct buffer own, all;
};

static int measure_block(struct worker *worker, int64_t block)
{
    struct measuring *measuring = worker->measuring;
    const struct rank *rank = measuring->rank;
    size_t offset = (size_t)(block - measuring->first) * totals_bytes(measuring->channels);
    struct totals *totals = (struct totals *)(measuring->own.data + offset);
    int64_t end = MIN((block + 1) * measuring->block_samples, rank->dataset.catalog.count);
    for (int64_t id = block * measuring->block_samples; id < end; id++) {
        int added = measure_sample(worker->measurer, id, totals->channel, &worker->error);
        if (added < 0)
            return -1;
        totals->samples += added;
        if (!added && !atomic_exchange(&measuring->has_warned, true))
            log_warning(rank->log, "bad images are left out, such as %s", worker->error.text);
    }
    return 0;
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    struct measuring *measuring = worker->measuring;
    placement_bind_worker(measuring->rank->placement, (int)(worker - measuring->workers));
    for (int64_t block; (block = measuring->next++) < measuring->end;)
        if (measure_block(worker, block) < 0) {
            worker->failed_block = block;
            measuring->next = measuring->end;
        }
    return NULL;
}

/* Fails as the lowest block that fails does. */
static int measure_own_blocks(struct measuring *measuring, struct prong_error *err)
{
    size_t bytes = (size_t)(measuring->end - measuring->first) * totals_bytes(measuring->channels);
    measuring->own.size = 0;
    measuring->next = measuring->first;
    int result = buffer_append(&measuring->own, NULL, bytes, err), started = 0;
    while (result == 0 && started < measuring->threads) {
        struct worker *worker = &measuring->workers[started];
        worker->failed_block = INT64_MAX;
        int code = thread_start(&worker->thread, work, worker);
        if (code)
            result = fail_with(err, "cannot start a thread: %s; lower threads", strerror(code));
        else
            started++;
    }
    int64_t lowest = INT64_MAX;
    for (struct worker *worker = measuring->workers; started--; worker++) {
        pthread_join(worker->thread, NULL);
        if (worker->failed_block < lowest) {
            lowest = worker->failed_block;
            *err = worker->error;
            result = -1;
        }
    }
    return result;
}

static int measure_round(struct measuring *measuring, int64_t first, int64_t blocks,
                         struct totals *totals, struct prong_error *err)
{
    MPI_Comm comm = measuring->rank->comm;
    measuring->first = first + blocks * comm_rank(comm) / comm_size(comm);
    measuring->end = first + blocks * (comm_rank(comm) + 1) / comm_size(comm);
    measuring->all.size = 0;
    if (agree(comm, measure_own_blocks(measuring, err), err) < 0 ||
        gather_bytes(comm, measuring->own.data, measuring->own.size, &measuring->all, err) < 0)
        return -1;
    for (size_t at = 0; at < measuring->all.size; at += totals_bytes(measuring->channels)) {
        const struct totals *block = (const struct totals *)(measuring->all.data + at);
        totals->samples += block->samples;
        for (int c = 0; c < measuring->channels; c++)
            moments_merge(&totals->channel[c], block->channel[c]);
    }
    return 0;
}

static int measure_rounds(struct measuring *measuring, struct totals *totals,
                          struct prong_error *err)
{
    const struct rank *rank = measuring->rank;
    int64_t samples = rank->dataset.catalog.count;
    int64_t blocks = DIVIDE_UP(samples, measuring->block_samples);
    int64_t round = (int64_t)measuring->threads * ROUND_BLOCKS_PER_THREAD;
    MPI_Allreduce(MPI_IN_PLACE, &round, 1, MPI_INT64_T, MPI_SUM, rank->comm);
    double reported = clock_now();
    for (int64_t first = 0; first < blocks; first += round) {
        if (rank->number == 0 && clock_now() - reported > PROGRESS_SECONDS) {
            log_info(rank->log, "measured %lld of %lld samples",
                     (long long)first * measuring->block_samples, (long long)samples);
            reported = clock_now();
        }
        if (measure_round(measuring, first, MIN(round, blocks - first), totals, err) < 0)
            return -1;
    }
    return 0;
}

static int create_workers(struct measuring *measuring, const struct fixed_recipe *recipe,
                          struct prong_error *err)
{
    const struct rank *rank = measuring->rank;
    measuring->workers = calloc((size_t)measuring->threads, sizeof *measuring->workers);
    if (!measuring->workers)
        return fail_memory(err);
    for (int i = 0; i < measuring->threads; i++) {
        measuring->workers[i].measuring = measuring;
        measuring->workers[i].measurer = measurer_create(recipe, &rank->dataset, &rank->kernels);
        if (!measuring->workers[i].measurer)
            return fail_memory(err);
    }
    return 0;
}

int totals_measure(struct totals *totals, const struct rank *rank,
                   const struct fixed_recipe *recipe, struct prong_error *err)
{
    struct measuring measuring = {.rank = rank,
                                  .channels = recipe->channels,
                                  .threads = placement_threads(rank->placement),
                                  .block_samples = 1 + rank->dataset.catalog.count / MAX_BLOCKS};
    int result = agree(rank->comm, create_workers(&measuring, recipe, err), err);
    if (result == 0)
        result = measure_rounds(&measuring, totals, err);
    for (int i = 0; measuring.workers && i < measuring.threads; i++)
        measurer_destroy(measuring.workers[i].measurer);
    free(measuring.workers);
    buffer_free(&measuring.own);
    buffer_free(&measuring.all);
    return result;
}
