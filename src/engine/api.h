/* What lies behind the opaque types of prong.h. The prong program uses it too, for the commands
 * that need more of a job than the header tells. */
#ifndef PRONG_ENGINE_API_H
#define PRONG_ENGINE_API_H

#include "src/base/bitset.h"
#include "src/engine/engine.h"
#include "src/engine/phases.h"

struct prong_engine {
    struct job *job;
    struct phases phases;
    struct dataset dataset;
    uint64_t fingerprint;
    bool uses_cache;      /* false for a command that only shows samples */
    bool checks_readable; /* false for all commands */
    struct kernels kernels;
    struct prong_view *views; /* `view_count` for each phase */
    char **strings;           /* the job's name and overrides, which it points into; ends in NULL */
    char *working_folder;

    struct logger log;
    struct prong_options options; /* only those that point to nothing of the caller's */
    pthread_mutex_t log_lock;

    /* For the calling thread. */
    struct sampler *sampler;
    char *explanation;

    /* For a command that only shows samples: it uses no GPU, and reports bad images itself. */
    bool is_preview;

    /* The workers run for one phase at a time. */
    struct work_queue queue;
    const struct phase *running;
    struct engine *workers;
    struct accelerator *accelerator;
    bool accelerator_has_failed, spares_cores;
    struct cross_check check;
    /* The batches that `prong_wait` has returned with samples that were not compared. */
    struct unchecked_batches {
        int64_t count;
        struct sample_key first, last;
    } unchecked;
    bool has_named_suspects;
    struct prong_request *requests; /* that are not freed */
    struct prong_stats stats;

    pthread_mutex_t bad_lock;
    struct bitset bad_ids;
    _Atomic int64_t bad_count;
};

/* The two halves of `prong_open`. The first takes over the job, after a failure too, and ignores
 * the options that name one. */
struct prong_engine *api_create(struct job *job, const struct prong_options *options,
                                struct prong_error *err);
int api_open_dataset(struct prong_engine *engine, const struct prong_options *options,
                     struct prong_error *err);

/* Fails if the caller would misread the job, as it has not set PRONG_READS_DETAILS. */
int api_check_readable(const struct prong_engine *engine, struct prong_error *err);

/* Fills in `views`, which binding the job changes. */
int api_describe_views(struct prong_engine *engine, struct prong_error *err);

/* Returns a sampler that has chosen this sample, until the next call. */
struct sampler *api_choose(struct prong_engine *engine, int64_t epoch, int64_t position,
                           struct prong_error *err);

/* Stops the workers, and frees the requests. */
void api_end_requests(struct prong_engine *engine);

/* Returns the status of a call whose work returned `result`. `code` is for an error that has no
 * particular one. */
enum prong_status api_status(int result, enum prong_status code, struct prong_error *err);

#define fail_argument(err, ...) (error_set(err, PRONG_ERROR_ARGUMENT, __VA_ARGS__), error_result())

int api_check_epoch(int64_t epoch, struct prong_error *err);
int api_check_dataset(const struct prong_engine *engine, struct prong_error *err);

#endif
