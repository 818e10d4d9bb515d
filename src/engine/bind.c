#include "src/engine/bind.h"

#include "io/dataset/image_sizes.h"
#include "io/dataset/target_reader.h"
#include "src/engine/array_job.h"
#include "src/engine/order.h"

#include <stdlib.h>

enum { ESTIMATED_SAMPLES = 32 };

/* What all phases of a job have in common. */
struct binding {
    const struct dataset *dataset;
    const struct extent *sizes; /* NULL unless they are needed */
    struct target_kinds targets;
    const struct pipeline *first; /* that was bound, and has the order */
};

static bool needs_image_sizes(const struct pipeline *pipeline)
{
    struct size_bound bound;
    return pipeline->buckets.node ||
           (recipe_size_varies(&pipeline->recipe) && !recipe_own_bound(&pipeline->recipe, &bound));
}

bool phases_need_image_sizes(const struct phases *phases, const struct dataset *dataset)
{
    if (!phases->base->suits_images || job_takes_float_path(phases->base, dataset))
        return false;
    bool needs = needs_image_sizes(&phases->base->pipeline);
    for (int i = 0; i < phases->count; i++)
        needs |= needs_image_sizes(&phases->phase[i].job->pipeline);
    return needs;
}

static struct size_bound find_bound(const struct pipeline *pipeline, const struct binding *binding)
{
    struct size_bound bound;
    if (pipeline->buckets.node)
        return order_bound(pipeline);
    if (recipe_own_bound(&pipeline->recipe, &bound))
        return bound;
    bound = (struct size_bound){{1, 1}, 1};
    for (int64_t id = 0; id < binding->dataset->catalog.count; id++) {
        if (!binding->sizes[id].width)
            continue;
        struct size_bound own = recipe_bound(&pipeline->recipe, binding->sizes[id]);
        bound.sides.width = MAX(bound.sides.width, own.sides.width);
        bound.sides.height = MAX(bound.sides.height, own.sides.height);
        bound.pixels = MAX(bound.pixels, own.pixels);
    }
    return bound;
}

/* Returns the mean pixels of a few samples, or 0. A sample that fails is left to its worker. */
static int64_t estimate_pixels(const struct pipeline *pipeline, const struct binding *binding)
{
    struct steps *steps = malloc(sizeof *steps);
    struct prong_error ignored;
    int64_t samples = order_samples(pipeline, binding->dataset), pixels = 0, drawn = 0;
    for (int64_t i = 0; steps && i < ESTIMATED_SAMPLES; i++) {
        struct sample_key key = {.seed = pipeline->seed,
                                 .position = i * samples / ESTIMATED_SAMPLES};
        int64_t id = order_id_at(pipeline, binding->dataset, 0, key.position / pipeline->repeats);
        struct extent image = binding->sizes ? binding->sizes[id] : (struct extent){0};
        if ((!binding->sizes && image_sizes_read(binding->dataset, id, 1, &image, &ignored) < 0) ||
            !image.width ||
            recipe_draw(order_recipe_at(pipeline, 0, key.position), 0, key, image, steps,
                        &ignored) < 0)
            continue;
        pixels += (int64_t)steps->size.width * steps->size.height;
        drawn++;
    }
    free(steps);
    return pixels / MAX(drawn, 1);
}

static void settle_images(struct pipeline *pipeline, const struct binding *binding)
{
    const struct recipe *recipe = &pipeline->recipe;
    struct store_contents contents = {.targets = binding->targets,
                                      .mask_fill = recipe_mask_fill(recipe),
                                      .has_buckets = pipeline->buckets.node != NULL};
    if (contents.has_buckets || recipe_size_varies(recipe)) {
        contents.bound = find_bound(pipeline, binding);
        contents.typical_pixels = estimate_pixels(pipeline, binding);
    }
    store_settle(&pipeline->store, recipe, contents);
}

static int bind_one(struct job *job, struct binding *binding, struct prong_error *err)
{
    struct pipeline *pipeline = &job->pipeline;
    const struct recipe *recipe = &pipeline->recipe;
    bool is_array = job_takes_float_path(job, binding->dataset);
    if (is_array ? job_bind_arrays(job, binding->dataset, binding->targets, err) < 0
                 : job_check_image_recipe(job, err) < 0 ||
                       recipe_check_targets(recipe, binding->targets, err) < 0)
        return -1;
    if (binding->first)
        order_share(pipeline, binding->first);
    else if (order_bind(pipeline, binding->dataset, binding->sizes, &job->attachments, err) < 0)
        return -1;
    binding->first = pipeline;
    if (!is_array)
        settle_images(pipeline, binding);
    if (pipeline->store.sample_bytes > MAX_SAMPLE_BYTES)
        return fail_at(job->recipe_node, err,
                       "gives samples of up to %zu MiB; keep them within %zu, as with a resize",
                       pipeline->store.sample_bytes >> 20, MAX_SAMPLE_BYTES >> 20);
    job->is_bound = true;
    return 0;
}

static int bind_all(struct phases *phases, struct binding *binding, struct prong_error *err)
{
    bool has_base = false;
    for (int i = 0; i < phases->count; i++) {
        has_base |= phases->phase[i].job == phases->base;
        if (bind_one(phases->phase[i].job, binding, err) < 0)
            return -1;
    }
    return has_base ? 0 : bind_one((struct job *)phases->base, binding, err);
}

int phases_bind(struct phases *phases, const struct dataset *dataset, const struct extent *sizes,
                struct prong_error *err)
{
    struct binding binding = {.dataset = dataset, .sizes = sizes};
    if (dataset_target_kinds(dataset, &binding.targets, err) < 0)
        return -1;
    if (sizes || !phases_need_image_sizes(phases, dataset))
        return bind_all(phases, &binding, err);
    struct extent *own = calloc((size_t)dataset->catalog.count, sizeof *own);
    binding.sizes = own;
    int result =
        own ? image_sizes_read(dataset, 0, dataset->catalog.count, own, err) : fail_memory(err);
    if (result == 0)
        result = bind_all(phases, &binding, err);
    free(own);
    return result;
}

int job_bind(struct job *job, const struct dataset *dataset, struct prong_error *err)
{
    struct phases alone = {.base = job, .count = 1, .phase = {{.job = job}}};
    return phases_bind(&alone, dataset, NULL, err);
}
