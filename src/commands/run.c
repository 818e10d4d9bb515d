/* prong run JOB */
#include "src/commands/commands.h"

#include "mpi/agree.h"
#include "src/base/clock.h"
#include "src/packing/cache.h"
#include "src/run/console.h"
#include "src/run/report.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A launcher can give each rank other arguments. Paths and threads may differ; the samples may not.
 */
static int check_same_job(const struct rank *rank, struct prong_error *err)
{
    const struct job *job = rank->job;
    struct dataset none = {.source = ""};
    json_t *own = manifest_make(job, &none, &(struct schedule){1, job->epochs, 1, 1}, "[]");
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
        int caches[] = {job->dataset_cache != NULL, job->dataset_cache != NULL};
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

/* ImageFolder refuses these. Here they keep their labels, but often they are no class at all. */
static void warn_of_empty_class(const struct dataset *dataset)
{
    const struct catalog *catalog = &dataset->catalog;
    int64_t label = 0;
    for (int64_t id = 0; id < catalog->count && catalog->labels[id] <= label; id++)
        label = MAX(label, catalog->labels[id] + 1);
    if (label < catalog->class_count)
        say("warning: the class folder %s/%s has no images, and still takes label %lld",
            dataset->source, catalog_class(catalog, label), (long long)label);
}

static int stage_and_report(const struct rank *rank, const struct output *output, double start,
                            struct prong_error *err)
{
    const struct buffer *published = &output->published;
    bool is_root = comm_rank(rank->comm) == 0;
    if (!memchr(published->data, false, published->size)) {
        if (is_root)
            say("%s is already complete", rank->job->output_path);
        return 0;
    }
    if (is_root && memchr(published->data, true, published->size))
        say("going on with %s, and keeping its whole segments", rank->job->output_path);
    rank_announce_accelerator(rank);
    struct bad_files bad_files = {.lock = PTHREAD_MUTEX_INITIALIZER};
    struct rank_record record = {.shards = 0};
    int result = staging_run(rank, output, &bad_files, &record, err);
    if (result == 0)
        result = report_write(rank, &record, &bad_files, start, err);
    buffer_free(&bad_files.list);
    return result;
}

static int run(struct rank *rank, struct output *output, int *cache_hold, double start,
               struct prong_error *err)
{
    const struct job *job = rank->job;
    if (check_same_job(rank, err) < 0 || rank_place(rank, (int)job->threads, err) < 0 ||
        rank_open_accelerator(rank, err) < 0)
        return -1;
    if (rank_open_dataset(&rank->dataset, rank->comm, job->dataset_path, err) < 0)
        return fail_in(err, "dataset.path");
    if (comm_rank(rank->comm) == 0)
        warn_of_empty_class(&rank->dataset);
    if (output_open(output, rank->comm, job, &rank->dataset, err) < 0)
        return -1;
    if (job->dataset_cache && cache_use(rank, cache_hold, err) < 0)
        return fail_in(err, "dataset.cache");
    return stage_and_report(rank, output, start, err);
}

int command_run(const struct arguments *arguments, MPI_Comm comm, struct prong_error *err)
{
    double start = clock_now();
    struct rank rank = {.comm = comm, .job = command_load_job(arguments, comm, err)};
    struct output output = {.lock = -1};
    int cache_hold = -1;
    int result = rank.job ? run(&rank, &output, &cache_hold, start, err) : -1;
    if (cache_hold >= 0)
        close(cache_hold);
    output_close(&output);
    rank_free(&rank);
    return result;
}
