#include "src/engine/cost_model.h"

#include "io/dataset/arrays.h"
#include "io/pack/transcode.h"
#include "src/base/clock.h"
#include "src/base/files.h"

#include <stdlib.h>
#include <string.h>

enum { WARM_SAMPLES = 2, MIN_SAMPLES = 4, MAX_SAMPLES = 1024, DRAWN_SAMPLES = 4096 };

struct fit {
    struct sampler *sampler;
    struct transcoder transcoder;
    struct buffer sample;
    bool as_packed;
    int count;
    double cpu_start, objects_bytes;
    struct extent sizes[MAX_SAMPLES];
    double seconds[WORK_COUNT], units[WORK_COUNT];
};

static double area(struct region region)
{
    return (double)region.width * region.height;
}

/* The weights within a kind are those of bench/stages.c, roughly. */
static double stage_units(const struct stage *stage)
{
    const struct warp *warp = &stage->warp;
    double in = (double)stage->in.width * stage->in.height;
    if (stage->kind == STAGE_PASS)
        return in + area(stage->keep);
    if (stage->kind == STAGE_GAUSSIAN)
        return in * (4 + stage->gaussian.x.radius + stage->gaussian.y.radius);
    if (stage->kind != STAGE_WARP)
        return in;
    bool turns = warp->mode == WARP_PERSPECTIVE || (warp->matrix[1] != 0 && warp->matrix[3] != 0);
    static const double weights[2][3] = {{1, 2.5, 4.5}, {1, 5, 16}};
    return area(warp->out) * (warp->mode == WARP_SUMMED ? 12 : weights[turns][warp->filter]);
}

static void add_units(double *units, const struct fit *fit, struct extent image)
{
    const struct plan *plan = &fit->sampler->plan;
    struct region region = plan->region;
    bool is_packed = fit->as_packed || fit->sampler->reader.dataset->pack;
    /* A loose file is read whole, and scanned as far down as the crop. */
    units[WORK_READ] += is_packed ? area(region) : 1;
    units[WORK_DECODE] +=
        area(region) + (is_packed ? 0 : (double)image.width * (region.top + region.height));
    units[WORK_PLAN]++;
    units[WORK_STORE]++;
    units[WORK_CONVOLVE]++;
    for (int i = 0; i < plan->stage_count; i++)
        units[plan->stage[i].kind] += stage_units(&plan->stage[i]);
}

static void start_sample(struct fit *fit)
{
    struct renderer *renderer = &fit->sampler->renderer;
    memset(renderer->seconds, 0, sizeof renderer->seconds);
    fit->cpu_start = clock_thread_seconds();
    renderer->mark = clock_now();
}

/* A job has its cores to itself, but other processes may have preempted this measurement. Such a
 * wait usually makes the work that it falls in the longest, so it is taken off that. */
static void remove_waits(double *seconds, double on_core)
{
    double waited = -on_core;
    for (int work = 0; work < WORK_COUNT; work++)
        waited += seconds[work];
    for (int turn = 0; waited > 0 && turn < WORK_COUNT; turn++) {
        double *longest = seconds;
        for (int work = 1; work < WORK_COUNT; work++)
            longest = seconds[work] > *longest ? &seconds[work] : longest;
        double taken = MIN(waited, *longest);
        *longest -= taken;
        waited -= taken;
    }
}

static int swap_in_record(struct fit *fit, struct record *record, struct prong_error *err)
{
    struct sampler *sampler = fit->sampler;
    struct dataset_reader *reader = &sampler->reader;
    if (reader->stored->pack || dataset_holds_pixels(reader->stored, &record->entry))
        return 0;
    if (transcode(&fit->transcoder, reader->bytes.data, reader->bytes.size, &record->entry, err) <
        0)
        return -1;
    record->memory = fit->transcoder.record.data;
    start_sample(fit);
    if (sampler_plan(sampler, sampler->key, sampler->source->size, err) < 0)
        return -1;
    renderer_add_time(&sampler->renderer, WORK_PLAN);
    sampler->source = dataset_open_record(reader, record, err);
    if (sampler->source && sampler->pipeline->dataset.exif_orientation)
        sampler->source = decoder_upright(&reader->decoder, sampler->source, err);
    return sampler->source ? 0 : -1;
}

static int measure_sample(struct fit *fit, int64_t number, bool counts, struct prong_error *err)
{
    struct sampler *sampler = fit->sampler;
    int64_t samples = sampler_epoch_length(sampler);
    /* Spread out, in case the job does not shuffle. */
    int64_t position = random_shuffle((struct sample_key){.position = number % samples}, samples);
    struct record record = {.path = "a record in memory", .fd = -1};
    start_sample(fit);
    if (sampler_choose(sampler, number / samples, position, err) < 0 ||
        (fit->as_packed && swap_in_record(fit, &record, err) < 0) ||
        sampler_render(sampler, fit->sample.data, err) < 0)
        return -1;
    if (!counts)
        return 0;
    remove_waits(sampler->renderer.seconds, clock_thread_seconds() - fit->cpu_start);
    for (int work = 0; work < WORK_COUNT; work++)
        fit->seconds[work] += sampler->renderer.seconds[work];
    if (sampler->source) {
        add_units(fit->units, fit, sampler->source->size);
        fit->sizes[fit->count] = sampler->source->size;
    }
    fit->objects_bytes += (double)sampler->objects.size;
    fit->count++;
    return 0;
}

static double bytes_read_so_far(void)
{
    char line[64];
    bool is_known =
        strncmp(file_read_text("/proc/thread-self/io", line, sizeof line), "rchar:", 6) == 0;
    return is_known ? strtod(line + 6, NULL) : 0;
}

static int measure(struct fit *fit, struct cost_model *model, double seconds,
                   struct prong_error *err)
{
    for (int i = 0; i < WARM_SAMPLES; i++)
        if (measure_sample(fit, MAX_SAMPLES + i, false, err) < 0)
            return -1;
    double bytes = bytes_read_so_far(), start = clock_now();
    while (fit->count < MIN_SAMPLES || (fit->count < MAX_SAMPLES && clock_now() - start < seconds))
        if (measure_sample(fit, fit->count, true, err) < 0)
            return -1;
    model->bytes_read = fit->as_packed ? 0 : (bytes_read_so_far() - bytes) / fit->count;
    model->objects_bytes = fit->objects_bytes / fit->count;
    model->measured = fit->count;
    return 0;
}

static void predict(struct fit *fit, struct cost_model *model)
{
    double units[WORK_COUNT] = {0};
    struct prong_error ignored;
    int drawn = 0;
    /* Draws may depend on the boxes, which a size does not give. Those of arrays hardly change
     * their cost. */
    const struct store *store = &fit->sampler->pipeline->store;
    for (int i = 0; i < DRAWN_SAMPLES && !store->has_objects && !store->is_array; i++) {
        struct extent image = fit->sizes[i % fit->count];
        if (sampler_plan(fit->sampler, (struct sample_key){.position = i}, image, &ignored) < 0)
            continue;
        add_units(units, fit, image);
        drawn++;
    }
    for (int work = 0; work < WORK_COUNT; work++) {
        bool is_fitted = drawn && fit->units[work] > 0;
        model->seconds[work] = is_fitted
                                   ? fit->seconds[work] / fit->units[work] * units[work] / drawn
                                   : fit->seconds[work] / fit->count;
        model->total += model->seconds[work];
    }
}

int cost_model_fit(struct cost_model *model, const struct pipeline *pipeline,
                   const struct dataset *dataset, const struct kernels *kernels, bool as_packed,
                   double seconds, struct prong_error *err)
{
    *model = (struct cost_model){.total = 0};
    struct fit fit = {.sampler = sampler_create(pipeline, dataset, kernels),
                      .transcoder = {.decoder.kernels = kernels},
                      .as_packed = as_packed && !dataset->pack && !dataset_arrays(dataset)};
    int result = fit.sampler ? buffer_reserve(&fit.sample, pipeline->store.sample_bytes, err)
                             : fail_memory(err);
    if (result == 0)
        result = measure(&fit, model, seconds, err);
    if (result == 0)
        predict(&fit, model);
    buffer_free(&fit.sample);
    transcoder_free(&fit.transcoder);
    sampler_destroy(fit.sampler);
    return result;
}
