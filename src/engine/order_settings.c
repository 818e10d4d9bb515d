#include "src/engine/order_settings.h"

#include "src/engine/bucket_recipe.h"
#include "src/engine/job.h"

#include <stdlib.h>
#include <string.h>

const struct field sampling_fields[] = {
    {.name = "weights", .type = FIELD_TEXT, .offset = offsetof(struct sampling, weights)},
    {.name = "samples",
     .type = FIELD_INTEGER,
     .offset = offsetof(struct sampling, samples),
     .min = 1,
     .max = 1e12,
     .may_be_auto = true},
    {0},
};

const struct field bucket_fields[] = {
    {.name = "sizes",
     .type = FIELD_NODE,
     .offset = offsetof(struct buckets, sizes_node),
     .required = true},
    {.name = "run",
     .type = FIELD_INTEGER,
     .offset = offsetof(struct buckets, run),
     .min = 1,
     .max = 1 << 30,
     .may_be_auto = true},
    {0},
};

static const struct node *find_section(const struct job *job, const char *key)
{
    const struct node *node = node_find(job->tree, key);
    return node && node->kind != NODE_NULL ? node : NULL;
}

bool sampling_reads_file(const struct sampling *sampling)
{
    const char *dot = strrchr(sampling->weights, '.');
    return strchr(sampling->weights, '/') || (dot && strcasecmp(dot, ".npy") == 0);
}

static int complete_sampling(struct job *job, struct prong_error *err)
{
    struct sampling *sampling = &job->pipeline.sampling;
    if (!job->pipeline.shuffle)
        return fail_at(sampling->node, err,
                       "draws at random, and shuffle is false; remove one of them");
    if (!sampling->weights)
        sampling->weights = WEIGHTS_UNIFORM;
    /* Now, so that the file is among those that a CSD gets with the job. */
    struct attachment file;
    if (!sampling_reads_file(sampling) ||
        attachments_get(&job->attachments, sampling->weights, &file, err) == 0)
        return 0;
    node_add_location(node_find(sampling->node, "weights"), err);
    return -1;
}

/* By shape, and among equal shapes by size. */
static int compare_buckets(const void *a, const void *b)
{
    struct extent first = ((const struct bucket *)a)->size,
                  second = ((const struct bucket *)b)->size;
    int difference = first.width * second.height - second.width * first.height;
    return difference ? difference : first.width - second.width;
}

static int read_sizes(struct buckets *buckets, struct prong_error *err)
{
    const struct node *list = buckets->sizes_node;
    if (list->kind != NODE_LIST || !list->first || node_count(list) > MAX_BUCKETS)
        return fail_at(list, err,
                       "must be a list of up to %d sizes, such as [[192, 256], [256, 192]]",
                       MAX_BUCKETS);
    static const struct field pair = {
        .type = FIELD_INTEGERS, .min = 1, .max = MAX_OUTPUT_SIDE, .counts = COUNTS(2, 2, 2)};
    for (const struct node *item = list->first; item; item = item->next) {
        struct numbers size;
        if (field_read(&pair, item, &size, err) < 0)
            return -1;
        struct bucket bucket = {.size = size_argument(&size)};
        for (int i = 0; i < buckets->count; i++)
            if (compare_buckets(&bucket, &buckets->bucket[i]) == 0)
                return fail_at(item, err, "[%d, %d] is given twice; remove one", bucket.size.height,
                               bucket.size.width);
        buckets->bucket[buckets->count++] = bucket;
    }
    qsort(buckets->bucket, (size_t)buckets->count, sizeof *buckets->bucket, compare_buckets);
    return 0;
}

static int complete_buckets(struct job *job, struct prong_error *err)
{
    struct buckets *buckets = &job->pipeline.buckets;
    if (!buckets->run)
        buckets->run = job->batch_size;
    if (job->size_schedule)
        return fail_at(buckets->node, err,
                       "sets the size, as size_schedule does; remove one of them");
    if (buckets->run % job->pipeline.repeats)
        return fail_at(buckets->node, err, "its run is %lld; make that a multiple of repeats",
                       (long long)buckets->run);
    if (job->csd.partition && job->csd.strategy == STRATEGY_WRR && job->batch_size % buckets->run)
        return fail_at(buckets->node, err,
                       "csd.strategy wrr would reorder the parts of a run; make batch_size a "
                       "multiple of buckets.run, or use another strategy");
    if (read_sizes(buckets, err) < 0)
        return -1;
    if (!job->suits_images) /* binding it says why */
        return 0;
    for (struct bucket *bucket = buckets->bucket; bucket < buckets->bucket + buckets->count;
         bucket++)
        if (!(bucket->recipe = bucket_recipe_create(job, bucket->size, err)))
            return -1;
    return 0;
}

int order_settings_complete(struct job *job, struct prong_error *err)
{
    struct pipeline *pipeline = &job->pipeline;
    pipeline->sampling.node = find_section(job, "sampler");
    pipeline->buckets.node = find_section(job, "buckets");
    if (pipeline->sampling.node && complete_sampling(job, err) < 0)
        return -1;
    return pipeline->buckets.node ? complete_buckets(job, err) : 0;
}

void order_settings_free(struct job *job)
{
    for (int i = 0; i < job->pipeline.buckets.count; i++)
        bucket_recipe_destroy(job->pipeline.buckets.bucket[i].recipe);
}
