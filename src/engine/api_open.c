/* prong.h: opening and closing. */
#include "src/engine/api.h"

#include "src/base/files.h"
#include "src/base/stop.h"
#include "src/base/thread.h"
#include "src/config/yaml_tree.h"
#include "src/engine/array_job.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const char *prong_version(void)
{
    return PRONG_VERSION;
}

int prong_abi_version(void)
{
    return PRONG_ABI_VERSION;
}

enum prong_status api_status(int result, enum prong_status code, struct prong_error *err)
{
    if (result >= 0)
        return PRONG_OK;
    if (err->code == PRONG_ERROR_OTHER)
        err->code = code;
    return err->code;
}

static void write_log(void *context, enum prong_log_level level, const char *message)
{
    struct prong_engine *engine = context;
    if (!engine->options.log)
        return;
    pthread_mutex_lock(&engine->log_lock);
    engine->options.log(engine->options.log_context, level, message);
    pthread_mutex_unlock(&engine->log_lock);
}

int api_describe_views(struct prong_engine *engine, struct prong_error *err)
{
    const struct phases *phases = &engine->phases;
    int count = engine->job->pipeline.store.view_count;
    free(engine->views);
    struct prong_view *view = engine->views =
        calloc((size_t)phases->count * (size_t)count, sizeof *view);
    if (!view)
        return fail_memory(err);
    for (int i = 0; i < phases->count; i++) {
        const struct view_store *views = phases->phase[i].job->pipeline.store.view;
        for (const struct view_store *stored = views; stored < views + count; stored++)
            *view++ = (struct prong_view){.channels = stored->channels,
                                          .height = stored->size.height,
                                          .width = stored->size.width,
                                          .offset = stored->offset,
                                          .bytes = stored->bytes,
                                          .deferred = stored->deferred,
                                          .erasure_count = stored->erasure_count,
                                          .erasure_offset = stored->erasure_offset};
    }
    return 0;
}

struct prong_engine *api_create(struct job *job, const struct prong_options *options,
                                struct prong_error *err)
{
    struct prong_engine *engine = calloc(1, sizeof *engine);
    if (!engine) {
        job_free(job);
        (void)fail_memory(err);
        return NULL;
    }
    engine->job = job;
    engine->options = (struct prong_options){.gpu = options->gpu,
                                             .log = options->log,
                                             .log_context = options->log_context,
                                             .flags = options->flags};
    engine->log = (struct logger){.write = write_log, .context = engine};
    cross_check_init(&engine->check, &engine->log, "");
    pthread_mutex_init(&engine->log_lock, NULL);
    pthread_mutex_init(&engine->bad_lock, NULL);
    work_queue_init(&engine->queue);
    if (phases_make(&engine->phases, job, err) == 0 && api_describe_views(engine, err) == 0)
        return engine;
    prong_close(engine);
    return NULL;
}

static void free_strings(char **strings)
{
    for (char **string = strings; string && *string; string++)
        free(*string);
    free((void *)strings);
}

/* The job's name, the caller's overrides, and a dummy output.path. */
static char **copy_strings(const struct prong_options *options)
{
    size_t count = (size_t)options->override_count + 2;
    char **strings = calloc(count + 1, sizeof *strings);
    for (size_t i = 0; strings && i < count; i++) {
        const char *name = options->job_path ? options->job_path : "the job";
        strings[i] = strdup(i == 0          ? name
                            : i < count - 1 ? options->overrides[i - 1]
                                            : "output.path=unused");
        if (!strings[i]) {
            free_strings(strings);
            return NULL;
        }
    }
    return strings;
}

static struct job *read_job(const struct prong_options *options, char *const *strings,
                            struct prong_error *err)
{
    const char *text = options->job_text;
    struct buffer file = {0};
    struct job *job = NULL;
    if (text || file_read(options->job_path, JOB_MAX_BYTES, &file, err) == 0)
        job = job_parse(strings[0], text ? (const void *)text : file.data,
                        text ? strlen(text) : file.size, (const char *const *)strings + 1,
                        options->override_count + 1, err);
    buffer_free(&file);
    return job;
}

static int check_options(const struct prong_options *options, struct prong_error *err)
{
    if (!options->job_path && !options->job_text)
        return fail_argument(err, "there is no job; set job_path or job_text");
    if (options->override_count < 0 || options->gpu < 0)
        return fail_argument(err, "override_count and gpu cannot be negative");
    if (options->image_names &&
        (!options->image_names_bytes || options->image_names[options->image_names_bytes - 1]))
        return fail_argument(
            err,
            "image_names must hold at least one name, and end in NUL; check image_names_bytes");
    for (int i = 0; i < options->override_count; i++)
        if (!options->overrides || !options->overrides[i])
            return fail_argument(err, "overrides[%d] is NULL; check override_count", i);
    return 0;
}

static enum prong_status open_engine(struct prong_engine **engine,
                                     const struct prong_options *options, struct prong_error *err)
{
    if (check_options(options, err) < 0)
        return err->code;
    char **strings = copy_strings(options);
    if (!strings)
        return api_status(fail_memory(err), PRONG_ERROR_MEMORY, err);
    struct job *job = read_job(options, strings, err);
    *engine = job ? api_create(job, options, err) : NULL;
    if (!*engine) {
        free_strings(strings);
        return api_status(-1, PRONG_ERROR_JOB, err);
    }
    (*engine)->strings = strings;
    /* Files are opened as they are needed, by when the caller may have changed directory. */
    job->pipeline.dataset.working_folder = (*engine)->working_folder = getcwd(NULL, 0);
    if (options->image_names && job_check_image_recipe(job, err) < 0)
        return api_status(-1, PRONG_ERROR_JOB, err);
    if (options->flags & PRONG_JOB_ONLY) {
        job_warn(job, &(*engine)->log);
        return api_status(api_check_readable(*engine, err), PRONG_ERROR_JOB, err);
    }
    (*engine)->uses_cache = (*engine)->checks_readable = true;
    return api_status(api_open_dataset(*engine, options, err), PRONG_ERROR_OTHER, err);
}

enum prong_status prong_open(struct prong_engine **engine, const struct prong_options *options,
                             struct prong_error *err)
{
    struct thread_modes modes = thread_reset_modes();
    *engine = NULL;
    stop_set_cancel_flag(options->cancelled);
    enum prong_status status = open_engine(engine, options, err);
    stop_set_cancel_flag(NULL);
    if (status != PRONG_OK) {
        prong_close(*engine);
        *engine = NULL;
    }
    thread_restore_modes(&modes);
    return status;
}

void prong_close(struct prong_engine *engine)
{
    if (!engine)
        return;
    api_end_requests(engine);
    work_queue_destroy(&engine->queue);
    sampler_destroy(engine->sampler);
    free(engine->explanation);
    free(engine->views);
    free(engine->working_folder);
    bitset_free(&engine->bad_ids);
    dataset_close(&engine->dataset);
    phases_free(&engine->phases);
    job_free(engine->job);
    free_strings(engine->strings);
    free(engine);
}
