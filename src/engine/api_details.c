/* prong.h: fields, and the rest of what `struct prong_info` does not tell. */
#include "src/engine/api.h"

#include "io/dataset/arrays.h"
#include "src/engine/array_job.h"
#include "src/engine/order.h"

/* Returns the user's field of this index, or NULL. */
static const struct sample_field *find_field(const struct prong_engine *engine, int index)
{
    const struct field_table *table = &engine->dataset.catalog.fields;
    for (const struct sample_field *field = table->field; field < table->field + table->count;
         field++)
        if (!field_is_internal(field) && index-- == 0)
            return field;
    return NULL;
}

static int count_fields(const struct prong_engine *engine)
{
    int count = 0;
    while (find_field(engine, count))
        count++;
    return count;
}

enum prong_status prong_describe_details(const struct prong_engine *engine, int64_t epoch,
                                         struct prong_details *details, struct prong_error *err)
{
    if (api_check_epoch(epoch, err) < 0)
        return err->code;
    const struct pipeline *pipeline = &phases_at(&engine->phases, epoch)->job->pipeline;
    const struct store *store = &pipeline->store;
    struct order_identity order = order_identity(pipeline);
    *details = (struct prong_details){.images = engine->dataset.catalog.count,
                                      .field_count = count_fields(engine),
                                      .sampler_hash = order.sampler,
                                      .buckets_hash = order.buckets,
                                      .bucket_run = pipeline->buckets.run,
                                      .sizes_vary = store->sizes_vary,
                                      .max_height = store->bound.sides.height,
                                      .max_width = store->bound.sides.width,
                                      .size_offset = store->size_offset,
                                      .mask_offset = store->mask_offset,
                                      .mask_bytes = store->mask_bytes,
                                      .mask_fill = store->mask_fill,
                                      .has_objects = store->has_objects,
                                      .is_array = store->is_array,
                                      .depth = store->depth};
    return PRONG_OK;
}

enum prong_status prong_get_field(const struct prong_engine *engine, int index,
                                  struct prong_field *field, struct prong_error *err)
{
    const struct sample_field *found = index < 0 ? NULL : find_field(engine, index);
    if (!found) {
        error_set(err, PRONG_ERROR_ARGUMENT, "there is no field %d, as the dataset has %d", index,
                  count_fields(engine));
        return err->code;
    }
    *field = (struct prong_field){.name = found->name,
                                  .type = found->offsets                ? PRONG_FIELD_TEXT
                                          : found->type == VALUES_INT64 ? PRONG_FIELD_INT64
                                                                        : PRONG_FIELD_FLOAT64,
                                  .columns = found->columns,
                                  .values = found->values,
                                  .offsets = found->offsets};
    return PRONG_OK;
}

int api_check_readable(const struct prong_engine *engine, struct prong_error *err)
{
    const struct job *job = engine->job;
    const struct pipeline *pipeline = &engine->phases.phase->job->pipeline;
    if (engine->options.flags & PRONG_READS_DETAILS)
        return 0;
    if (pipeline->buckets.node)
        return fail_at(pipeline->buckets.node, err,
                       "gives several sizes, and this program takes one; remove it, or have the "
                       "program set PRONG_READS_DETAILS");
    if (pipeline->sampling.samples)
        return fail_at(node_find(pipeline->sampling.node, "samples"), err,
                       "this program takes an epoch to be as long as the dataset; remove the key, "
                       "or have the program set PRONG_READS_DETAILS");
    if (engine->dataset.catalog.count && job_takes_float_path(job, &engine->dataset))
        return dataset_arrays(&engine->dataset)->role[ROLE_INPUT].shape.has_depth
                   ? fail_at(node_find(job->tree, "dataset"), err,
                             "holds volumes, and this program takes samples to have no depth; have "
                             "it set PRONG_READS_DETAILS")
                   : 0;
    for (int i = 0; job->suits_images && i < engine->phases.count; i++)
        if (recipe_size_varies(&engine->phases.phase[i].job->pipeline.recipe))
            return fail_at(job->recipe_node, err,
                           "gives no fixed output size, and this program's batches need one; add "
                           "center_crop, random_crop, random_resized_crop, or resize to [height, "
                           "width]");
    return 0;
}
