/* libprong: makes the samples of a Prong job in the caller's process, with no MPI or HDF5.
 *
 * Open a job, submit batches with the memory to put them in, wait for each, and close. Worker
 * threads, and a GPU if the job allows one, make the very bytes that `prong run` stages.
 *
 * Errors. A call that can fail returns an `enum prong_status`, and unless that is PRONG_OK it fills
 * the caller's `struct prong_error`, which must not be NULL.
 *
 * Threads. Calls on one engine, or on its requests, must not overlap. Engines are independent of
 * each other. An engine does not survive fork: open another in the child.
 *
 * The library never prints or exits. It installs no signal handler, and changes no environment
 * variable, locale or setting of another library. Its threads take no asynchronous signal.
 *
 * Start each struct that you fill as zeros, so that members of later releases get their defaults.
 * docs/c-api.md has an example, and under "Sharing a process" two exceptions that libtiff causes.
 */
#ifndef PRONG_H
#define PRONG_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The number in the shared library's name. It is raised when a struct here changes. */
#define PRONG_ABI_VERSION 1

#define PRONG_API __attribute__((visibility("default")))

enum prong_status {
    PRONG_OK,
    PRONG_TIMEOUT,           /* from `prong_wait`: the batch is still being made */
    PRONG_ERROR_ARGUMENT,    /* of the call; nothing has changed */
    PRONG_ERROR_JOB,         /* the job cannot be read, or is not valid */
    PRONG_ERROR_DATASET,     /* the dataset cannot be read, or a sample cannot be made of it */
    PRONG_ERROR_BAD_IMAGE,   /* under `on_error: fail`, or past dataset.bad_budget */
    PRONG_ERROR_ACCELERATOR, /* a required GPU is missing, or see `is_on_gpu` and `prong_wait` */
    PRONG_ERROR_MEMORY,
    PRONG_ERROR_OTHER,
};

struct prong_error {
    enum prong_status code;
    char text[2048]; /* for the user: it names the file, line or key, and how to fix it */
};

/* An open job: its dataset, recipe, worker threads and GPU. */
struct prong_engine;

/* A batch that has been submitted. */
struct prong_request;

enum prong_log_level { PRONG_LOG_INFO, PRONG_LOG_WARNING, PRONG_LOG_ERROR };

enum prong_flag {
    /* Reads the job and not its dataset. The engine can only be described, and has no samples.
     * It cannot tell the shape of arrays. */
    PRONG_JOB_ONLY = 1,
    /* Lets `plan.map_pack` apply, which is faster. A pack that is cut short while it is mapped
     * raises SIGBUS. */
    PRONG_MAP_PACK = 2,
    /* Saves the time of computing `image_hash`, which is then undefined. */
    PRONG_NO_HASHES = 4,
    /* Logs no warning for a bad image, for a caller that deals with samples that are not valid. */
    PRONG_NO_BAD_IMAGE_WARNINGS = 8,
    /* Says that batches will have `is_on_gpu`. The GPU is then measured with no download, and gets
     * the buffers for such batches at the start. Either kind of batch works with or without it. */
    PRONG_GPU_DESTINATIONS = 16,
    /* Says that the caller reads `struct prong_details`. Without it, `prong_open` refuses a job
     * that `struct prong_info` alone would misdescribe: one whose samples vary in size or are
     * volumes, or that has sampler.samples. */
    PRONG_READS_DETAILS = 32,
};

/* `prong_open` copies all that these point to, except `log_context` and `cancelled`. */
struct prong_options {
    /* The job file. With `job_text` it is not read, may be NULL, and only names the job in
     * messages. The job needs no `output.path`. */
    const char *job_path;
    const char *job_text;

    /* Each is "dotted.key=value", as for --set. */
    const char *const *overrides;
    int override_count;

    /* Which of the GPUs that this process sees to use, if the job's `accelerator` allows one. */
    int gpu;

    /* Gets each message as one line, from any thread but never from two at once. It must not call
     * the library. Show the warnings: they tell of bad images and doubtful labels. */
    void (*log)(void *context, enum prong_log_level level, const char *message);
    void *log_context;

    unsigned flags; /* of `enum prong_flag` */

    /* If not NULL, these images are the dataset, and dataset.path is not scanned. They are names
     * within that folder, one after another, each ending in NUL. They have no labels. */
    const char *image_names;
    size_t image_names_bytes;

    /* May be NULL. Another thread sets it to 1 to make `prong_open` fail soon, while that scans,
     * fills dataset.cache or waits for it. */
    const volatile int *cancelled;
};

enum prong_dtype { PRONG_UINT8, PRONG_FLOAT32, PRONG_FLOAT16, PRONG_BFLOAT16 };
enum prong_layout { PRONG_NCHW, PRONG_NHWC };
enum prong_accelerator { PRONG_GPU_AUTO, PRONG_GPU_REQUIRED, PRONG_GPU_EMULATED, PRONG_GPU_NONE };

/* One image of a sample. Offsets count bytes from the start of the sample. */
struct prong_view {
    int channels, height, width; /* the last two are 0 where sizes vary */
    size_t offset, bytes;
    /* The steps that uint8 samples leave to the trainer, such as normalize, as a JSON list. */
    const char *deferred;
    /* For each erase among those, five uint32 that may be unaligned: top, left, height, width and
     * seed. docs/output.md says how to apply them. */
    int erasure_count;
    size_t erasure_offset;
};

/* The pointers last until `prong_close`. */
struct prong_info {
    int64_t samples; /* in an epoch, and without sampler.samples in the dataset */
    int64_t classes;
    int64_t epochs, batch_size; /* as the job has them; a batch is bound by neither */
    enum prong_dtype dtype;
    enum prong_layout layout;
    size_t sample_bytes;
    int view_count;
    const struct prong_view *views;

    const int64_t *labels; /* of each image, by id; -1 in a dataset with no labels */
    /* These four decide the order of samples. The first is a hash of the names, labels and classes,
     * which a pack shares with its source. */
    uint64_t fingerprint;
    int64_t seed, repeats;
    int shuffle;
    int is_repeatable; /* every epoch is the same */
    int threads;       /* as the job has them, or 0 for auto */
    enum prong_accelerator accelerator;
};

/* What a job with fields, targets, a sampler, arrays or sizes that vary adds to `struct
 * prong_info`. */
struct prong_details {
    int64_t images; /* in the dataset: the number of ids, labels and rows of a field */
    int field_count;

    /* Hashes of the keys `sampler` and `buckets`, which decide the order too. 0 without the key. */
    uint64_t sampler_hash, buckets_hash;
    int64_t bucket_run; /* consecutive positions of one bucket, or 0 */

    /* Where sizes vary there is one view. It and the mask lie compact, at the sample's own size, at
     * the start of their `bytes`, and the rest of those is never written. Two uint32 at
     * `size_offset` give that height and width. With buckets, two more give the bucket's. */
    int sizes_vary;
    int max_height, max_width;
    size_t size_offset;

    /* The semantic mask: uint16, height x width. `mask_bytes` is 0 if there is none. */
    size_t mask_offset, mask_bytes;
    int mask_fill; /* to pad masks with */

    int has_objects; /* which `prong_wait_objects` gives */

    /* The samples are arrays, of any number of channels. A second view is the first one's target.
     */
    int is_array;
    int depth; /* of volumes, or 0. In each view and in the mask, this axis is before the height. */
};

enum prong_field_type { PRONG_FIELD_TEXT, PRONG_FIELD_INT64, PRONG_FIELD_FLOAT64 };

/* One of dataset.fields, for every id. The pointers last until `prong_close`. */
struct prong_field {
    const char *name;
    enum prong_field_type type;
    int columns; /* of numbers: 0 for one number for each id */
    /* Numbers, row after row, where a missing one is NaN. Or text, where that of an id is the bytes
     * from `offsets[id]` up to `offsets[id + 1]`, with no NUL after them. */
    const void *values;
    const uint64_t *offsets; /* NULL for numbers */
};

/* The objects of a batch, one sample's after another. An array that the dataset lacks is NULL. */
struct prong_objects {
    int64_t count;
    const int64_t *offsets; /* sample i has the objects from offsets[i] up to offsets[i + 1] */
    const int64_t *labels;
    const float *boxes; /* [count][4]: x0, y0, x1, y1, in the sample's pixels */
    const uint8_t *crowds;
    int keypoint_count;
    const float *keypoints; /* [count][keypoint_count][3]: x, y and visibility */

    /* An instance mask is 0 outside its rectangle. [count][4]: left, top, width and height. */
    const int32_t *mask_rectangles;
    /* The pixels of each rectangle in turn, a bit for each with the highest bit first. Each row
     * starts a new byte. Those of sample i start at the byte `mask_offsets[i]`. */
    const uint8_t *mask_bits;
    const int64_t *mask_offsets; /* one more than there are samples */
};

/* The same as the datasets of these names in a segment. */
struct prong_sample_metadata {
    uint64_t image_hash; /* XXH3-64 of the sample's bytes; docs/output.md has the exceptions */
    int64_t label;       /* -1 in a dataset with no labels */
    int64_t id, position;
    int64_t valid; /* 0 if the image `id` replaces a bad one */
};

/* The samples at `count` consecutive positions of an epoch. */
struct prong_batch {
    int64_t epoch, first_position, count;
    /* NULL for the job's own order. Otherwise position `first_position + i` shows the image
     * `ids[i]`, and may lie past the end of the epoch. The position still decides the random
     * parameters. The ids are copied. */
    const int64_t *ids;
    /* Where the samples go, one after another. `destination_bytes` must be at least `count` times
     * the epoch's `sample_bytes`. Floats and masks need the alignment of their type. */
    void *destination;
    size_t destination_bytes;
    struct prong_sample_metadata *metadata; /* room for `count`, or NULL */

    /* The destination is memory of the engine's GPU, which `prong_start` must have allowed. The
     * samples are complete there, for every stream, when `prong_wait` returns PRONG_OK. `metadata`
     * stays host memory, and its `image_hash` is undefined. If the GPU stops working, the batch
     * fails with PRONG_ERROR_ACCELERATOR. */
    int is_on_gpu;
    /* With `is_on_gpu`: a cudaStream_t or hipStream_t of that GPU, or NULL for its default stream,
     * but not the per-thread default stream. Nothing is written before the work that is queued on
     * it at `prong_submit` has ended, as that work may still use the memory. `prong_submit` does
     * not wait for that work, but the calls that wait for the batch's samples do. */
    void *gpu_stream;
};

/* Host memory for each part of a batch of arrays. Each has room for `count` times the part's bytes,
 * and the alignment of its type; 64 bytes is faster. Those that the job lacks are ignored. */
struct prong_parts {
    void *views[2];
    void *masks;
};

/* Since `prong_open`. The samples are those of the batches that `prong_wait` has returned. */
struct prong_stats {
    int64_t cpu_samples, gpu_samples;
    int64_t bad_images; /* each counts once */
};

/* Such as "0.1.0". */
PRONG_API const char *prong_version(void);

/* The PRONG_ABI_VERSION that the library was built with, for a program that loads it by path. */
PRONG_API int prong_abi_version(void);

/* Reads the job, scans its dataset, and fills dataset.cache. Relative paths start from the working
 * directory of this moment. Threads and the GPU start with `prong_start` or the first batch. After
 * a failure `*engine` is NULL. */
PRONG_API enum prong_status prong_open(struct prong_engine **engine,
                                       const struct prong_options *options,
                                       struct prong_error *err);

/* Says what the samples of an epoch look like. Epochs differ only under a `size_schedule`. */
PRONG_API enum prong_status prong_describe(const struct prong_engine *engine, int64_t epoch,
                                           struct prong_info *info, struct prong_error *err);

PRONG_API enum prong_status prong_describe_details(const struct prong_engine *engine, int64_t epoch,
                                                   struct prong_details *details,
                                                   struct prong_error *err);

/* `index` counts from 0 up to `field_count`. Look a sample's value up by its metadata's `id`. */
PRONG_API enum prong_status prong_get_field(const struct prong_engine *engine, int index,
                                            struct prong_field *field, struct prong_error *err);

/* The name of a class, and that of an image within the dataset, until `prong_close`. NULL if there
 * is no such label or id. A name is the file system's bytes, which need not be UTF-8. */
PRONG_API const char *prong_class_name(const struct prong_engine *engine, int64_t label);
PRONG_API const char *prong_image_name(const struct prong_engine *engine, int64_t id);

/* Starts the workers for an epoch, as its first batch would, and costs next to nothing if they run.
 * Sets `*has_gpu` to whether its batches may have `is_on_gpu`. That holds until a call for an epoch
 * whose samples have another size. Samples with masks, or whose sizes vary, go to host memory. */
PRONG_API enum prong_status prong_start(struct prong_engine *engine, int64_t epoch, int *has_gpu,
                                        struct prong_error *err);

/* Queues a batch, and returns at once. Batches are begun in order, so submit a few ahead. The
 * batch's `destination` and `metadata` are the engine's until the request is freed. After a failure
 * `*request` is NULL.
 *
 * The first batch, and one whose samples have another size than the last one's, takes longer: it
 * waits for those before it, and starts the workers. */
PRONG_API enum prong_status prong_submit(struct prong_engine *engine,
                                         const struct prong_batch *batch,
                                         struct prong_request **request, struct prong_error *err);

/* The same for a job that `is_array`, with each part of the samples going to an array of its own,
 * as a trainer wants them. `parts` takes the place of the batch's destination, unless it is NULL.
 */
PRONG_API enum prong_status prong_submit_parts(struct prong_engine *engine,
                                               const struct prong_batch *batch,
                                               const struct prong_parts *parts,
                                               struct prong_request **request,
                                               struct prong_error *err);

/* Waits up to `seconds` for the batch, or without limit if that is negative. Any result but
 * PRONG_TIMEOUT frees the request. After an error the destination's contents are undefined, and the
 * engine has stopped: each batch that was not yet complete, and each later one, fails the same way.
 *
 * If the GPU is found to give wrong bytes after it has been trusted, complete batches fail too,
 * with PRONG_ERROR_ACCELERATOR. The message names the earlier batches that may be wrong. */
PRONG_API enum prong_status prong_wait(struct prong_request *request, double seconds,
                                       struct prong_error *err);

/* The same, and on PRONG_OK gives the batch's objects, or NULL if the job has none. They are in
 * host memory, outlive the engine, and are the caller's to free. `prong_free_objects` accepts NULL.
 */
PRONG_API enum prong_status prong_wait_objects(struct prong_request *request, double seconds,
                                               struct prong_objects **objects,
                                               struct prong_error *err);
PRONG_API void prong_free_objects(struct prong_objects *objects);

/* Drops the samples that are not begun, waits for the others, and frees the request. The
 * destination's contents are undefined. Accepts NULL. */
PRONG_API void prong_cancel(struct prong_request *request);

/* Gives the line of JSON that `prong explain` prints for a sample: its image, its label, and the
 * torchvision calls that reproduce it. `*json` lasts until the next call of this function. */
PRONG_API enum prong_status prong_explain(struct prong_engine *engine, int64_t epoch,
                                          int64_t position, const char **json,
                                          struct prong_error *err);

PRONG_API struct prong_stats prong_get_stats(const struct prong_engine *engine);

/* Stops the workers, and frees the engine with any requests that are left. Accepts NULL. */
PRONG_API void prong_close(struct prong_engine *engine);

#ifdef __cplusplus
}
#endif

#endif
