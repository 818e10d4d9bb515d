#include "src/render/sampler.h"

#include <stdlib.h>

enum { MOST_STAND_INS = 1000 };

struct sampler *sampler_create(const struct job *job, const struct dataset *dataset,
                               const struct kernels *kernels)
{
    struct sampler *sampler = calloc(1, sizeof *sampler);
    if (!sampler)
        return NULL;
    sampler->job = job;
    sampler->reader.dataset = dataset;
    sampler->reader.decoder.kernels = sampler->renderer.kernels = kernels;
    return sampler;
}

void sampler_destroy(struct sampler *sampler)
{
    if (!sampler)
        return;
    dataset_reader_free(&sampler->reader);
    renderer_free(&sampler->renderer);
    free(sampler);
}

int64_t sampler_id_at(const struct sampler *sampler, int64_t epoch, int64_t position)
{
    struct sample_key key = {sampler->job->seed, epoch, position};
    return sampler->job->shuffle ? random_shuffle(key, sampler->reader.dataset->catalog.count)
                                 : position;
}

int sampler_blame(const struct sampler *sampler, struct prong_error *err)
{
    const struct dataset *dataset = sampler->reader.dataset;
    return fail_in(err, "%s/%s", dataset->source,
                   catalog_name(&dataset->catalog, sampler->facts.id));
}

static int refuse_bad_image(struct sampler *sampler, struct prong_error *err)
{
    const char *way_out = sampler->job->dataset.on_error == ON_ERROR_FAIL
                              ? "mend or remove it, or set dataset.on_error to replace"
                              : "the images after it are bad too, so check dataset.path";
    error_set(err, false, "bad image: %.500s; %s", sampler->bad_reason.text, way_out);
    sampler->facts.id = sampler->bad_id;
    return sampler_blame(sampler, err);
}

/* The stand-in for a bad image is the next good one in the epoch's order. */
static int open_image(struct sampler *sampler, int64_t epoch, int64_t position,
                      struct prong_error *err)
{
    const struct catalog *catalog = &sampler->reader.dataset->catalog;
    int64_t tries =
        sampler->job->dataset.on_error == ON_ERROR_FAIL ? 1 : MIN(catalog->count, MOST_STAND_INS);
    for (int64_t ahead = 0; ahead < tries; ahead++) {
        int64_t id = sampler_id_at(sampler, epoch, (position + ahead) % catalog->count);
        sampler->facts = (struct sample_facts){0, catalog->labels[id], id, position, ahead == 0};
        sampler->source = dataset_open_image(&sampler->reader, id, err);
        if (sampler->source)
            return 0;
        if (!err->bad_image)
            return sampler->reader.dataset->pack ? sampler_blame(sampler, err) : -1;
        if (ahead == 0) {
            sampler->bad_id = id;
            sampler->bad_reason = *err;
        }
    }
    return refuse_bad_image(sampler, err);
}

int sampler_choose(struct sampler *sampler, int64_t epoch, int64_t position,
                   struct prong_error *err)
{
    if (open_image(sampler, epoch, position, err) < 0)
        return -1;
    struct sample_key key = {sampler->job->seed, epoch, position};
    if (recipe_draw(&sampler->job->recipe, key, sampler->source->size, &sampler->steps, err) < 0)
        return sampler_blame(sampler, err);
    plan_compile(&sampler->plan, sampler->source->size, &sampler->steps);
    return 0;
}

int sampler_render(struct sampler *sampler, void *out, struct prong_error *err)
{
    const struct store *store = &sampler->job->store;
    if (render_sample(&sampler->renderer, sampler->source, &sampler->plan, store, out, err) < 0)
        return sampler_blame(sampler, err);
    sampler->facts.image_hash = sampler->renderer.kernels->hash(out, store->sample_bytes);
    return 0;
}
