/* prong.h: what a job and its samples are. */
#include "src/engine/api.h"

#include "src/base/files.h"
#include "src/base/text.h"
#include "src/base/thread.h"
#include "src/engine/order.h"

#include <stdlib.h>

_Static_assert((int)PRONG_UINT8 == DTYPE_UINT8 && (int)PRONG_FLOAT32 == DTYPE_FLOAT32 &&
                   (int)PRONG_FLOAT16 == DTYPE_FLOAT16 && (int)PRONG_BFLOAT16 == DTYPE_BFLOAT16 &&
                   (int)PRONG_NCHW == LAYOUT_NCHW && (int)PRONG_NHWC == LAYOUT_NHWC &&
                   (int)PRONG_GPU_AUTO == ACCELERATOR_AUTO &&
                   (int)PRONG_GPU_REQUIRED == ACCELERATOR_GPU &&
                   (int)PRONG_GPU_EMULATED == ACCELERATOR_EMULATED &&
                   (int)PRONG_GPU_NONE == ACCELERATOR_NONE,
               "prong.h numbers these as the job does");

int api_check_epoch(int64_t epoch, struct prong_error *err)
{
    return epoch >= 0 && epoch < MAX_EPOCHS
               ? 0
               : fail_argument(err, "the epoch must be from 0 to %d, not %lld", MAX_EPOCHS - 1,
                               (long long)epoch);
}

enum prong_status prong_describe(const struct prong_engine *engine, int64_t epoch,
                                 struct prong_info *info, struct prong_error *err)
{
    if (api_check_epoch(epoch, err) < 0)
        return err->code;
    const struct phase *phase = phases_at(&engine->phases, epoch);
    const struct store *store = &phase->job->pipeline.store;
    const struct job *job = engine->job;
    *info = (struct prong_info){
        .samples = order_samples(&job->pipeline, &engine->dataset),
        .classes = engine->dataset.catalog.class_count,
        .epochs = job->epochs,
        .batch_size = job->batch_size,
        .dtype = (enum prong_dtype)store->dtype,
        .layout = (enum prong_layout)store->layout,
        .sample_bytes = store->sample_bytes,
        .view_count = store->view_count,
        .views = engine->views + (phase - engine->phases.phase) * store->view_count,
        .labels = engine->dataset.catalog.labels,
        .fingerprint = engine->fingerprint,
        .seed = job->pipeline.seed,
        .repeats = job->pipeline.repeats,
        .shuffle = job->pipeline.shuffle,
        .is_repeatable = !job_is_random(job) && !job->pipeline.shuffle && !job->size_schedule,
        .threads = (int)job->threads,
        .accelerator = (enum prong_accelerator)job->accelerator};
    return PRONG_OK;
}

const char *prong_class_name(const struct prong_engine *engine, int64_t label)
{
    const struct catalog *catalog = &engine->dataset.catalog;
    return label >= 0 && label < catalog->class_count ? catalog_class(catalog, label) : NULL;
}

const char *prong_image_name(const struct prong_engine *engine, int64_t id)
{
    const struct catalog *catalog = &engine->dataset.catalog;
    return id >= 0 && id < catalog->count ? catalog_name(catalog, id) : NULL;
}

struct sampler *api_choose(struct prong_engine *engine, int64_t epoch, int64_t position,
                           struct prong_error *err)
{
    const struct pipeline *pipeline = &phases_at(&engine->phases, epoch)->job->pipeline;
    if (!engine->sampler || engine->sampler->pipeline != pipeline) {
        sampler_destroy(engine->sampler);
        engine->sampler = sampler_create(pipeline, &engine->dataset, &engine->kernels);
    }
    int result =
        engine->sampler ? sampler_choose(engine->sampler, epoch, position, err) : fail_memory(err);
    return result < 0 ? NULL : engine->sampler;
}

static int write_array_steps(FILE *stream, const struct array_steps *steps, struct prong_error *err)
{
    char shape[ARRAY_SHAPE_TEXT];
    fputs("\"steps\": ", stream);
    array_steps_write_json(stream, steps);
    fprintf(stream, ", \"shape\": %s}", array_shape_text(steps->shape, shape));
    return ferror(stream) ? fail_memory(err) : 0;
}

static int write_explanation(FILE *stream, struct sampler *sampler, struct prong_error *err)
{
    const struct prong_sample_metadata *metadata = &sampler->metadata;
    char path[PATH_MAX];
    if (dataset_file_path(sampler->reader.dataset, metadata->id, path, err) < 0)
        return -1;
    fprintf(stream, "{\"position\": %lld, \"id\": %lld, \"path\": ", (long long)metadata->position,
            (long long)metadata->id);
    text_write_json(stream, path);
    fprintf(stream, ", \"label\": %lld, ", (long long)metadata->label);
    const struct field_table *fields = &sampler->reader.dataset->catalog.fields;
    if (field_table_has_user_fields(fields)) {
        fputs("\"fields\": ", stream);
        field_table_write_json(stream, fields, metadata->id);
        fputs(", ", stream);
    }
    if (sampler->pipeline->store.is_array)
        return write_array_steps(stream, &sampler->array.steps, err);
    if (!metadata->valid)
        fprintf(stream, "\"valid\": false, \"replaces\": %lld, ", (long long)sampler->bad_id);
    if (sampler->pipeline->dataset.exif_orientation &&
        sampler->reader.decoder.orientation > ORIENTATION_UPRIGHT)
        fputs("\"exif_transpose\": true, ", stream);
    for (int view = 0; view < sampler->pipeline->recipe.view_count; view++) {
        if (sampler_draw(sampler, view, err) < 0)
            return -1;
        if (view == 0)
            fputs("\"steps\": ", stream);
        else
            fprintf(stream, ", \"steps_%d\": ", view);
        steps_write_json(stream, &sampler->steps);
    }
    const struct store *store = &sampler->pipeline->store;
    const struct steps *steps = &sampler->steps;
    if (!store_is_plain(store))
        fprintf(stream, ", \"sizes\": [%d, %d]", steps->size.height, steps->size.width);
    if (has_targets(store->targets) && targets_write_json(stream, steps, err) < 0)
        return sampler_add_path(sampler, err);
    fputc('}', stream);
    return ferror(stream) ? fail_memory(err) : 0;
}

static int explain(struct prong_engine *engine, int64_t epoch, int64_t position,
                   struct prong_error *err)
{
    int64_t samples = order_samples(&engine->job->pipeline, &engine->dataset);
    if (api_check_epoch(epoch, err) < 0 || api_check_dataset(engine, err) < 0)
        return -1;
    if (position < 0 || position >= samples)
        return fail_argument(err, "the position must be from 0 to %lld, not %lld",
                             (long long)samples - 1, (long long)position);
    struct sampler *sampler = api_choose(engine, epoch, position, err);
    if (!sampler)
        return -1;
    dataset_warn_of_change(&engine->dataset, &engine->log);
    size_t size;
    FILE *stream = open_memstream(&engine->explanation, &size);
    if (!stream)
        return fail_memory(err);
    int result = write_explanation(stream, sampler, err);
    return fclose(stream) != 0 ? fail_memory(err) : result;
}

enum prong_status prong_explain(struct prong_engine *engine, int64_t epoch, int64_t position,
                                const char **json, struct prong_error *err)
{
    struct thread_modes modes = thread_reset_modes();
    free(engine->explanation);
    engine->explanation = NULL;
    int result = explain(engine, epoch, position, err);
    *json = result < 0 ? NULL : engine->explanation;
    thread_restore_modes(&modes);
    return api_status(result, PRONG_ERROR_DATASET, err);
}
