/* prong.h: opening the dataset. */
#include "src/engine/api.h"

#include "io/dataset/image_sizes.h"
#include "io/dataset/source/describe.h"
#include "io/dataset/source/load.h"
#include "io/packer/cache_folder.h"
#include "io/packer/local_cache.h"
#include "src/engine/bind.h"

#include <string.h>

static int describe_names(const struct prong_options *options, struct buffer *description,
                          struct prong_error *err)
{
    struct scan_builder builder = {0};
    const char *end = options->image_names + options->image_names_bytes;
    int result = 0;
    for (const char *name = options->image_names; result == 0 && name < end;
         name += strlen(name) + 1)
        result = catalog_add_sample(&builder.catalog, name, NO_LABEL, err);
    if (result == 0)
        result = scan_finish(&builder, description, err);
    scan_builder_free(&builder);
    return result;
}

static int open_names(struct dataset *dataset, const struct dataset_settings *settings,
                      const struct prong_options *options, struct prong_error *err)
{
    if (dataset_has_selection(settings) || settings->annotations || settings->masks)
        return fail_with(err,
                         "the caller lists the images, so remove further paths, select, split, "
                         "limit, annotations and masks from the job");
    struct buffer description = {0};
    int result = describe_names(options, &description, err);
    if (result == 0)
        result = dataset_open(dataset, settings, &description, err);
    buffer_free(&description);
    return result;
}

/* A caller's list may span several datasets, and dataset.path is then only their common parent. A
 * name such as "cat/1.jpg" shows that it holds class folders. */
static bool may_hold_classes(const struct prong_options *options)
{
    if (!options->image_names)
        return true;
    const char *end = options->image_names + options->image_names_bytes;
    for (const char *name = options->image_names; name < end; name += strlen(name) + 1) {
        const char *slash = strchr(name, '/');
        if (slash && slash == strrchr(name, '/'))
            return true;
    }
    return false;
}

static int fail_in_key(const char *key, struct prong_error *err)
{
    api_status(-1, PRONG_ERROR_DATASET, err);
    return fail_in(err, "%s", key);
}

static int bind_job(struct prong_engine *engine, struct prong_error *err)
{
    if (phases_need_image_sizes(&engine->phases, &engine->dataset))
        image_sizes_warn_if_slow(&engine->dataset, &engine->log);
    if (phases_bind(&engine->phases, &engine->dataset, NULL, err) < 0) {
        api_status(-1, PRONG_ERROR_JOB, err);
        return -1;
    }
    job_warn(engine->job, &engine->log);
    return api_describe_views(engine, err);
}

int api_open_dataset(struct prong_engine *engine, const struct prong_options *options,
                     struct prong_error *err)
{
    const struct dataset_settings *settings = &engine->job->pipeline.dataset;
    if (engine->uses_cache && settings->cache && may_hold_classes(options) &&
        dataset_check_outside(settings, settings->cache, err) < 0)
        return fail_in_key("dataset.cache", err);
    int result = options->image_names
                     ? open_names(&engine->dataset, settings, options, err)
                     : dataset_load(&engine->dataset, settings, NULL, &engine->log, err);
    if (result < 0) {
        api_status(-1, PRONG_ERROR_DATASET, err);
        return fail_in_dataset(err);
    }
    if (engine->checks_readable && api_check_readable(engine, err) < 0) {
        api_status(-1, PRONG_ERROR_JOB, err);
        return -1;
    }
    /* Filling a cache takes long, so errors in the job come first unless it has the sizes. */
    bool binds_late = phases_need_image_sizes(&engine->phases, &engine->dataset);
    if (kernels_from_environment(&engine->kernels, err) < 0 ||
        (!binds_late && bind_job(engine, err) < 0))
        return -1;
    if (engine->uses_cache && cache_is_needed(&engine->dataset) &&
        local_cache_use(&engine->dataset, options->image_names != NULL, &engine->kernels,
                        &engine->log, err) < 0)
        return fail_in_key("dataset.cache", err);
    if (binds_late && bind_job(engine, err) < 0)
        return -1;
    engine->fingerprint = dataset_fingerprint(&engine->dataset);
    if (options->flags & PRONG_MAP_PACK && engine->job->plan.maps_pack)
        dataset_map_packs(&engine->dataset);
    return bitset_init(&engine->bad_ids, engine->dataset.catalog.count, err);
}
