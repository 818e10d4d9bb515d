/* A job file, checked and with its defaults filled in. docs/jobs.md lists the keys. */
#ifndef PRONG_ENGINE_JOB_H
#define PRONG_ENGINE_JOB_H

#include "src/base/log.h"
#include "src/config/attachments.h"
#include "src/config/csd_settings.h"
#include "src/config/window_settings.h"
#include "src/engine/pipeline.h"
#include "src/gpu/cut.h"

/* `epochs: unlimited` is read as MAX_EPOCHS, which no job reaches. */
enum { MAX_STATED_EPOCHS = 99999, MAX_EPOCHS = INT32_MAX, MAX_THREADS = 4096 };

#define MAX_SAMPLE_BYTES ((size_t)3 << 30)

enum accelerator_setting {
    ACCELERATOR_AUTO,
    ACCELERATOR_GPU,
    ACCELERATOR_EMULATED,
    ACCELERATOR_NONE
};

/* For modelling energy: a node at rest, and what each of these adds while it is busy. */
struct watts {
    double node, core, gpu, csd;
};

enum goal { GOAL_TIME, GOAL_ENERGY };

/* How samples get into a segment. */
enum write_method { WRITE_AUTO, WRITE_MMAP, WRITE_PWRITE, WRITE_HDF5 };

enum { STRIP_AUTO = -1, MIB_AUTO = -1 };

/* What the cost model may choose. None of it changes a byte. */
struct plan_settings {
    enum goal goal;
    int64_t strip_kib; /* 0 for no strips */
    enum cut cut;
    bool maps_pack;
    /* How much of a pack a GPU may keep, and how much more may be pinned for it to read. */
    int64_t resident_mib, pinned_mib;
};

extern const char *const goal_names[], *const cut_names[], *const write_method_names[];

struct job {
    struct pipeline pipeline;
    int64_t epochs, batch_size;
    int64_t threads; /* 0 for auto */
    enum accelerator_setting accelerator;
    int64_t accelerator_memory_mib; /* of the device, for each rank */
    double hang_timeout;            /* seconds */
    bool trace;
    struct csd_settings csd;
    struct watts watts;
    struct plan_settings plan;
    struct attachments attachments;
    const char *output_path;
    enum dtype dtype;
    enum layout layout;
    int64_t segment_samples;          /* 0 for auto */
    int64_t stripe_count, stripe_mib; /* 0 for auto */
    enum write_method write_method;
    bool recycles;
    struct window_settings window;
    const struct node *size_schedule; /* for phases.h; may be NULL */

    struct node *tree; /* owns the text above */
    const struct node *recipe_node;

    /* For array_job.h. `unsuited` is the recipe's error on the path that it does not suit. */
    bool names_dtype, suits_images, suits_arrays;
    struct prong_error unsuited;
    enum element_type element_type; /* of the samples, on the float path */
    bool is_bound;                  /* see bind.h */

    /* What it was parsed from, so that a CSD or a phase can parse it again. */
    const char *name;
    char *text;
    const char *const *assignments;
    int assignment_count;
};

/* `name` (for messages) and the --set `assignments` must outlive the job. */
struct job *job_parse(const char *name, const void *text, size_t size,
                      const char *const *assignments, int assignment_count,
                      struct prong_error *err);
/* The same with the files that it names already read. Takes them over, after a failure too. */
struct job *job_parse_attached(const char *name, const void *text, size_t size,
                               const char *const *assignments, int assignment_count,
                               struct attachments attachments, struct prong_error *err);
void job_free(struct job *job);

/* Logs a warning for what is valid in the job, but is unlikely to be what its author meant.
 * That depends on its path, so call it once the job is bound. */
void job_warn(const struct job *job, const struct logger *log);

/* Whether `array_recipe` is the one to go by. Until the job is bound, that is if no other is. */
static inline bool job_has_array_recipe(const struct job *job)
{
    return job->pipeline.store.is_array || !job->suits_images;
}

/* Whether any op has random parameters. */
bool job_is_random(const struct job *job);

extern const struct field job_fields[];

#endif
