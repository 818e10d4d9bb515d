#include "src/engine/array_job.h"

#include "io/dataset/arrays.h"

#include <string.h>

/* The default batch_size is halved until a shard is this small. */
enum { MAX_DEFAULT_SHARD_BYTES = 128 << 20 };

bool job_names_arrays(const struct job *job)
{
    static const char *const endings[] = {".h5", ".hdf5", ".nc", ".npy"};
    const struct dataset_settings *dataset = &job->pipeline.dataset;
    const char *ending = strrchr(dataset->path, '.');
    bool names = dataset->axes || dataset->steps_ahead || dataset->depth == DEPTH_FULL ||
                 format_is_array(dataset->format);
    for (size_t i = 0; ending && i < COUNT_OF(endings); i++)
        names |= strcasecmp(ending, endings[i]) == 0;
    return names || array_recipe_own_item(job->recipe_node);
}

static int read_recipe(struct job *job, struct prong_error *err)
{
    struct array_recipe *recipe = &job->pipeline.array_recipe;
    if (array_recipe_read(recipe, job->recipe_node, &job->attachments, err) < 0)
        return -1;
    if (job->dtype == DTYPE_UINT8 && recipe->computes)
        return fail_at(recipe->computes->node, err,
                       "on the float path its results do not fit in uint8; set output.dtype to "
                       "float32, float16 or bfloat16");
    return 0;
}

int job_read_array_recipe(struct job *job, const struct prong_error *image_error,
                          struct prong_error *err)
{
    static const struct node no_ops = {.kind = NODE_LIST};
    struct pipeline *pipeline = &job->pipeline;
    job->suits_images = !image_error;
    job->suits_arrays = read_recipe(job, &job->unsuited) == 0;
    if (!image_error)
        return 0;
    if (!job->suits_arrays) {
        *err = job_names_arrays(job) ? job->unsuited : *image_error;
        return -1;
    }
    job->unsuited = *image_error;
    recipe_free(&pipeline->recipe);
    return recipe_read(&pipeline->recipe, &no_ops, job->dtype == DTYPE_UINT8, NULL, err);
}

bool job_takes_float_path(const struct job *job, const struct dataset *dataset)
{
    const struct array_kinds *kinds = dataset_arrays(dataset);
    return kinds && (!arrays_are_images(kinds) || array_recipe_own_item(job->recipe_node));
}

int job_check_image_recipe(const struct job *job, struct prong_error *err)
{
    const struct node *item = array_recipe_own_item(job->recipe_node);
    if (item)
        return fail_at(item, err,
                       "%s is an op for arrays, and the dataset holds 8-bit images; remove it, or "
                       "for TIFF and PNG files set dataset.depth to full",
                       op_item_name(item));
    if (job->suits_images)
        return 0;
    *err = job->unsuited;
    return -1;
}

static int check_keys(const struct job *job, const struct array_kinds *kinds,
                      struct target_kinds targets, struct prong_error *err)
{
    char text[ARRAY_KINDS_TEXT];
    const struct node *sizing =
        job->size_schedule ? job->size_schedule : job->pipeline.buckets.node;
    if (sizing)
        return fail_at(sizing, err,
                       "is for uint8 images, and these samples (%s) take the float path, which "
                       "gives one shape; remove it",
                       array_kinds_text(kinds, text));
    if (targets.boxes)
        return fail_at(job->recipe_node, err,
                       "these samples (%s) take the float path, which carries no boxes; remove "
                       "dataset.annotations, or set dataset.depth to 8",
                       array_kinds_text(kinds, text));
    if (job->suits_arrays)
        return 0;
    *err = job->unsuited;
    return -1;
}

static int find_shape(const struct job *job, const struct array_kinds *kinds, bool has_mask,
                      struct array_shape *shape, struct prong_error *err)
{
    const struct array_kind *input = &kinds->role[ROLE_INPUT], *target = &kinds->role[ROLE_TARGET];
    if (job->dtype == DTYPE_UINT8 && target->is_present && target->type != ELEMENT_UINT8)
        return fail_at(job->recipe_node, err,
                       "the targets are %s, which does not fit in uint8; set output.dtype to "
                       "float32, float16 or bfloat16",
                       element_names[target->type]);
    struct array_contents contents = {
        .shape = input->shape, .type = input->type, .has_mask = has_mask, .dtype = job->dtype};
    return array_recipe_check(&job->pipeline.array_recipe, contents, shape, err);
}

int job_bind_arrays(struct job *job, const struct dataset *dataset, struct target_kinds targets,
                    struct prong_error *err)
{
    const struct array_kinds *kinds = dataset_arrays(dataset);
    struct pipeline *pipeline = &job->pipeline;
    struct array_store_contents contents = {.has_mask =
                                                targets.mask && kinds->role[ROLE_MASK].is_present};
    if (!job->names_dtype)
        job->dtype = DTYPE_FLOAT32;
    if (check_keys(job, kinds, targets, err) < 0 ||
        find_shape(job, kinds, contents.has_mask, &contents.shape, err) < 0)
        return -1;
    const struct array_kind *target = &kinds->role[ROLE_TARGET];
    if (kinds->steps_ahead)
        contents.target_channels = contents.shape.size[AXIS_CHANNEL];
    else if (target->is_present)
        contents.target_channels = target->shape.size[AXIS_CHANNEL];
    job->element_type = kinds->role[ROLE_INPUT].type;
    array_recipe_set_types(&pipeline->array_recipe, job->element_type, job->dtype);
    store_prepare_arrays(&pipeline->store, contents, job->dtype, job->layout);
    const struct node *given = node_find(job->tree, "batch_size");
    while ((!given || given->kind == NODE_NULL) && job->batch_size > 1 &&
           pipeline->store.sample_bytes > (size_t)(MAX_DEFAULT_SHARD_BYTES / job->batch_size))
        job->batch_size /= 2;
    return 0;
}

void job_warn_of_values(const struct job *job, const struct logger *log)
{
    struct prong_error doubt;
    if (array_recipe_check_scale(&job->pipeline.array_recipe, job->element_type, &doubt) < 0)
        log_warning(log, "%s", doubt.text);
    if (job->names_dtype || job->pipeline.array_recipe.computes ||
        job->element_type == ELEMENT_FLOAT32 || element_bytes(job->element_type) < 4)
        return;
    log_warning(log,
                "the samples are %s and are stored as float32, which %s; set output.dtype to "
                "float32 to accept that",
                element_names[job->element_type],
                element_is_float(job->element_type) ? "keeps about 7 digits"
                                                    : "rounds whole numbers beyond 16,777,216");
}
