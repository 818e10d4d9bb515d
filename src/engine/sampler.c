#include "src/engine/sampler.h"

#include "src/base/clock.h"
#include "src/engine/array_sample.h"
#include "src/engine/order.h"

#include <limits.h>
#include <stdlib.h>

enum { MAX_REPLACEMENTS = 1000, NEAR_REPLACEMENTS = 100 };

struct sampler *sampler_create(const struct pipeline *pipeline, const struct dataset *dataset,
                               const struct kernels *kernels)
{
    struct sampler *sampler = calloc(1, sizeof *sampler);
    if (!sampler)
        return NULL;
    sampler->pipeline = pipeline;
    sampler->reader.dataset = dataset;
    sampler->reader.decoder.kernels = sampler->renderer.kernels = kernels;
    sampler->array.renderer.kernels = kernels;
    sampler->renderer.strip_bytes = pipeline->strip_bytes;
    return sampler;
}

void sampler_destroy(struct sampler *sampler)
{
    if (!sampler)
        return;
    dataset_reader_free(&sampler->reader);
    renderer_free(&sampler->renderer);
    array_renderer_free(&sampler->array.renderer);
    target_reader_free(&sampler->target_reader);
    target_maker_free(&sampler->target_maker);
    buffer_free(&sampler->objects);
    free(sampler);
}

static int64_t id_in_order(const struct sampler *sampler, int64_t epoch, int64_t index)
{
    return order_id_at(sampler->pipeline, sampler->reader.dataset, epoch, index);
}

int64_t sampler_epoch_length(const struct sampler *sampler)
{
    return order_samples(sampler->pipeline, sampler->reader.dataset);
}

int64_t sampler_id_at(const struct sampler *sampler, int64_t epoch, int64_t position)
{
    return id_in_order(sampler, epoch, position / sampler->pipeline->repeats);
}

int sampler_add_path(const struct sampler *sampler, struct prong_error *err)
{
    char path[PATH_MAX];
    struct prong_error ignored;
    if (dataset_file_path(sampler->reader.dataset, sampler->metadata.id, path, &ignored) < 0)
        return -1;
    return fail_in(err, "%s", path);
}

static int refuse_bad_image(struct sampler *sampler, struct prong_error *err)
{
    const char *way_out = sampler->pipeline->dataset.on_error == ON_ERROR_FAIL
                              ? "fix or remove it, or set dataset.on_error to replace"
                              : "the images after it are bad too, so check dataset.path";
    error_set(err, PRONG_ERROR_BAD_IMAGE, "bad image: %.500s; %s", sampler->bad_reason.text,
              way_out);
    sampler->metadata.id = sampler->bad_id;
    return sampler_add_path(sampler, err);
}

/* The first tries are the next images in the epoch's order. The rest spread over the whole epoch,
 * since without a shuffle a whole class may be bad. */
static int64_t replacement_distance(int64_t attempt, int64_t samples)
{
    if (attempt < NEAR_REPLACEMENTS)
        return attempt;
    int64_t stride = MAX((samples - NEAR_REPLACEMENTS) / (MAX_REPLACEMENTS - NEAR_REPLACEMENTS), 1);
    return NEAR_REPLACEMENTS + (attempt - NEAR_REPLACEMENTS) * stride;
}

/* Returns 1 if the image opens, 0 if it is bad, or -1. */
static int try_image(struct sampler *sampler, int64_t id, struct prong_error *err)
{
    const struct dataset *dataset = sampler->reader.dataset;
    sampler->metadata.id = id;
    sampler->metadata.label = dataset->catalog.labels[id];
    sampler->source = dataset_open_image(&sampler->reader, id, err);
    if (sampler->source || error_is_bad_image(err))
        return sampler->source != NULL;
    return dataset_stored(dataset, &id)->pack ? sampler_add_path(sampler, err) : -1;
}

static int open_replacement(struct sampler *sampler, int64_t epoch, struct prong_error *err)
{
    const struct pipeline *pipeline = sampler->pipeline;
    int64_t count = sampler->reader.dataset->catalog.count;
    int64_t index = sampler->metadata.position / pipeline->repeats;
    /* A sampler's draws may repeat, so as many as there are images may not reach them all. */
    int64_t tries = pipeline->sampling.node ? MAX_REPLACEMENTS : MIN(count, MAX_REPLACEMENTS);
    if (pipeline->dataset.on_error == ON_ERROR_FAIL)
        tries = 0;
    for (int64_t attempt = 0; attempt < tries; attempt++) {
        int64_t id = id_in_order(sampler, epoch, index + replacement_distance(attempt, count));
        int opened = id == sampler->bad_id ? 0 : try_image(sampler, id, err);
        if (opened)
            return MIN(opened, 0);
    }
    return refuse_bad_image(sampler, err);
}

static int open_image(struct sampler *sampler, int64_t epoch, int64_t position, int64_t id,
                      struct prong_error *err)
{
    sampler->metadata = (struct prong_sample_metadata){.position = position};
    int opened = try_image(sampler, id, err);
    sampler->metadata.valid = opened > 0;
    if (opened)
        return MIN(opened, 0);
    sampler->bad_id = id;
    sampler->bad_reason = *err;
    return open_replacement(sampler, epoch, err);
}

int sampler_draw(struct sampler *sampler, int view, struct prong_error *err)
{
    struct sample_key key = sampler->key;
    return recipe_draw_sample(order_recipe_at(sampler->pipeline, key.epoch, key.position), view,
                              key, sampler->input, &sampler->steps, err);
}

/* Sets what the draws of the image `metadata.id` depend on. */
static int open_targets(struct sampler *sampler, struct extent image, struct prong_error *err)
{
    struct target_kinds kinds = sampler->pipeline->store.targets;
    sampler->input = (struct draw_input){.image = image};
    if (!has_targets(kinds))
        return 0;
    sampler->input.targets = target_reader_open(&sampler->target_reader, &sampler->reader, kinds,
                                                sampler->metadata.id, image, err);
    renderer_add_time(&sampler->renderer, WORK_TARGETS);
    return sampler->input.targets ? 0 : -1;
}

static bool is_same_size(struct extent a, struct extent b)
{
    return a.width == b.width && a.height == b.height;
}

int sampler_plan(struct sampler *sampler, struct sample_key key, struct extent image,
                 struct prong_error *err)
{
    const struct pipeline *pipeline = sampler->pipeline;
    sampler->key = key;
    if (!is_same_size(image, sampler->input.image))
        sampler->input = (struct draw_input){.image = image};
    plan_begin(&sampler->plan);
    for (int view = 0; view < pipeline->recipe.view_count; view++) {
        if (sampler_draw(sampler, view, err) < 0)
            return -1;
        plan_add_view(&sampler->plan, image, &sampler->steps, pipeline->fuses);
    }
    return 0;
}

static int check_fit(const struct sampler *sampler, struct prong_error *err)
{
    struct extent size = sampler->steps.size;
    if (!sampler->pipeline->store.sizes_vary || store_fits(&sampler->pipeline->store, size))
        return 0;
    return fail_with(err,
                     "it gives a sample of %d x %d pixels, more than the dataset's images could at "
                     "the start; if the file has changed, start the job again",
                     size.width, size.height);
}

/* No array counts as a bad image, so none is replaced. */
static int choose_array(struct sampler *sampler, int64_t epoch, int64_t position, int64_t id,
                        struct prong_error *err)
{
    sampler->metadata =
        (struct prong_sample_metadata){.label = sampler->reader.dataset->catalog.labels[id],
                                       .id = id,
                                       .position = position,
                                       .valid = true};
    sampler->key =
        (struct sample_key){.seed = sampler->pipeline->seed, .epoch = epoch, .position = position};
    return array_sample_choose(sampler, err);
}

int sampler_choose_image(struct sampler *sampler, int64_t epoch, int64_t position, int64_t id,
                         struct prong_error *err)
{
    const struct pipeline *pipeline = sampler->pipeline;
    if (pipeline->store.is_array)
        return choose_array(sampler, epoch, position, id, err);
    double *seconds = sampler->renderer.seconds;
    sampler->renderer.mark = clock_now();
    sampler->reader.decode_seconds = 0;
    if (open_image(sampler, epoch, position, id, err) < 0)
        return -1;
    if (pipeline->dataset.exif_orientation)
        sampler->source = decoder_upright(&sampler->reader.decoder, sampler->source, err);
    if (!sampler->source)
        return sampler_add_path(sampler, err);
    renderer_add_time(&sampler->renderer, WORK_READ);
    seconds[WORK_READ] -= sampler->reader.decode_seconds;
    seconds[WORK_DECODE] += sampler->reader.decode_seconds;
    if (open_targets(sampler, sampler->source->size, err) < 0 ||
        sampler_plan(
            sampler,
            (struct sample_key){.seed = pipeline->seed, .epoch = epoch, .position = position},
            sampler->source->size, err) < 0 ||
        check_fit(sampler, err) < 0)
        return sampler_add_path(sampler, err);
    renderer_add_time(&sampler->renderer, WORK_PLAN);
    return 0;
}

int sampler_choose(struct sampler *sampler, int64_t epoch, int64_t position,
                   struct prong_error *err)
{
    return sampler_choose_image(sampler, epoch, position, sampler_id_at(sampler, epoch, position),
                                err);
}

struct sample_seconds sampler_seconds(const struct sampler *sampler)
{
    const double *seconds = sampler->renderer.seconds;
    struct sample_seconds sum = {.read = seconds[WORK_READ], .decode = seconds[WORK_DECODE]};
    for (int work = 0; work < WORK_COUNT; work++)
        sum.ops += work == WORK_READ || work == WORK_DECODE ? 0 : seconds[work];
    return sum;
}

int sampler_render_images(struct sampler *sampler, void *out, struct prong_error *err)
{
    const struct store *store = &sampler->pipeline->store;
    if (store->is_array)
        return array_sample_render_views(sampler, store_places_in_slot(store, out), err);
    if (render_sample(&sampler->renderer, sampler->source, &sampler->plan, store, out, err) < 0 ||
        tiled_crop_confirm(&sampler->reader.tiled.crop, sampler->renderer.kernels, err) < 0)
        return sampler_add_path(sampler, err);
    return 0;
}

/* A sample with targets or a size of its own has one view, so `steps` are still that one's. */
static int finish(struct sampler *sampler, uint8_t *out, struct prong_error *err)
{
    const struct store *store = &sampler->pipeline->store;
    if (store->is_array)
        return array_sample_finish(sampler, store_places_in_slot(store, out), err);
    const struct steps *steps = &sampler->steps;
    struct target_maker *maker = &sampler->target_maker;
    sampler->objects.size = 0;
    if ((store->has_objects && targets_make_objects(maker, steps, &sampler->objects, err) < 0) ||
        (store->mask_bytes && targets_make_mask(maker, steps, out + store->mask_offset, err) < 0))
        return sampler_add_path(sampler, err);
    if (has_targets(store->targets))
        renderer_add_time(&sampler->renderer, WORK_TARGETS);
    if (store->sizes_vary)
        store_write_sizes(
            store, steps->size,
            order_shape_at(sampler->pipeline, sampler->key.epoch, sampler->key.position), out);
    if (out && !sampler->pipeline->omits_hashes)
        sampler->metadata.image_hash = store_hash(store, sampler->renderer.kernels->hash, out);
    renderer_add_time(&sampler->renderer, WORK_STORE);
    return 0;
}

int sampler_render(struct sampler *sampler, void *out, struct prong_error *err)
{
    return sampler_render_images(sampler, out, err) < 0 ? -1 : finish(sampler, out, err);
}

int sampler_render_places(struct sampler *sampler, struct sample_places places,
                          struct prong_error *err)
{
    return array_sample_render_views(sampler, places, err) < 0
               ? -1
               : array_sample_finish(sampler, places, err);
}

int sampler_finish_other(struct sampler *sampler, int64_t epoch,
                         const struct prong_sample_metadata *metadata, struct extent image,
                         void *out, struct prong_error *err)
{
    sampler->renderer.mark = clock_now();
    sampler->source = NULL;
    sampler->metadata = *metadata;
    sampler->key = (struct sample_key){
        .seed = sampler->pipeline->seed, .epoch = epoch, .position = metadata->position};
    const struct store *store = &sampler->pipeline->store;
    if (store->is_array)
        return store->mask_bytes && array_sample_choose(sampler, err) < 0
                   ? -1
                   : finish(sampler, out, err);
    if (open_targets(sampler, image, err) < 0 || sampler_draw(sampler, 0, err) < 0)
        return sampler_add_path(sampler, err);
    return finish(sampler, out, err);
}
