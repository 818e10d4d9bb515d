#include "tests/gpu/check_arrays.h"

#include "src/gpu/accelerator.h"
#include "tests/unit/support/random_array.h"

enum { BATCH_SAMPLES = 3, VIEWS = 2, RECIPES_PER_BATCH = 8, MAX_DEVICE_BYTES = 32 << 20 };

struct fixture {
    struct kernels plain;
    struct array_renderer renderer;
    struct random_array array;
    struct array_steps steps;
    struct batch_array views[VIEWS];
    struct store store;
    struct buffer expected;
};

static int draw_sample(struct fixture *fixture, struct rng *rng, struct prong_error *err)
{
    struct random_array *array = &fixture->array;
    struct sample_key key = {.position = rng_int(rng, 0, 1000)};
    if (random_array_elements(array, rng, err) < 0)
        return -1;
    return array_draw(&fixture->renderer, &array->recipe, key, array->shape, NULL, &fixture->steps,
                      err);
}

/* The second view has the same source in another layout. */
static int make_recipe(struct fixture *fixture, struct rng *rng, struct prong_error *err)
{
    struct random_array *array = &fixture->array;
    if (random_array_recipe(array, rng, err) < 0)
        return -1;
    size_t bytes = random_array_result_bytes(array);
    fixture->views[0] = (struct batch_array){&array->chunked.memory.source, array->form};
    fixture->views[1] = (struct batch_array){&array->whole.source, array->form, bytes};
    fixture->views[1].form.channels_last = !array->form.channels_last;
    fixture->store.sample_bytes = VIEWS * bytes;
    return draw_sample(fixture, rng, err);
}

/* Adds samples until the batch refuses one. */
static int fill_batch(struct fixture *fixture, struct batch_builder *builder, struct rng *rng,
                      struct prong_error *err)
{
    size_t sample_bytes = fixture->store.sample_bytes;
    if (buffer_reserve(&fixture->expected, BATCH_SAMPLES * sample_bytes, err) < 0)
        return -1;
    batch_begin(builder, NULL);
    for (uint8_t *slot = fixture->expected.data;; slot += sample_bytes) {
        int added = batch_add_arrays(builder, &fixture->steps, fixture->views, VIEWS, err);
        if (added == 0 && fixture->array.chunked.selected)
            return fail_with(err, "a sample that found no room was read");
        if (added == 0 && builder->samples == 0)
            return fail_with(err, "the first sample found no room");
        if (added <= 0)
            return added;
        for (const struct batch_array *view = fixture->views; view < fixture->views + VIEWS; view++)
            if (array_render(&fixture->renderer, view->source, &fixture->steps, view->form,
                             slot + view->offset, err) < 0)
                return -1;
        if (draw_sample(fixture, rng, err) < 0)
            return -1;
    }
}

static int compare_batch(struct fixture *fixture, struct accelerator *accelerator, struct rng *rng,
                         struct prong_error *err)
{
    struct context_stream *stream = accelerator->contexts->streams;
    uint8_t *images = accelerator->contexts->downloads[0];
    if (fill_batch(fixture, &stream->builder, rng, err) < 0)
        return -1;
    struct gpu_command_list commands = batch_finish(&stream->builder, images);
    struct gpu_seconds seconds = {0};
    if (accelerator->backend->submit(stream->stream, &commands, err) < 0 ||
        accelerator->backend->finish(stream->stream, &seconds, err) < 0)
        return -1;
    for (size_t i = 0; i < commands.download_bytes; i++)
        if (images[i] != fixture->expected.data[i])
            return fail_with(err, "byte %zu, from %s to %s, is %d, not %d", i,
                             element_names[fixture->array.format.type],
                             dtype_names[fixture->array.form.dtype], images[i],
                             fixture->expected.data[i]);
    return stream->builder.samples;
}

static int run_recipe(struct fixture *fixture, const struct gpu_device_list *found, int number,
                      struct prong_error *err)
{
    struct rng rng = {(uint64_t)number};
    struct accelerator_config config = {.store = &fixture->store,
                                        .threads = 1,
                                        .shard_samples = BATCH_SAMPLES,
                                        .max_device_bytes = MAX_DEVICE_BYTES,
                                        .kernels = &fixture->plain};
    if (make_recipe(fixture, &rng, err) < 0 ||
        batch_measure_arrays(&fixture->steps, fixture->views, VIEWS, &config.arrays, err) < 0)
        return -1;
    /* Every other recipe gets streams with room for about two samples, if that is not tiny. */
    size_t sample = config.arrays.upload + config.arrays.scratch + fixture->store.sample_bytes;
    if (number % 2 || sample > MAX_DEVICE_BYTES / 8)
        config.max_device_bytes = (size_t)CONTEXT_STREAMS * (2 * sample + (64 << 10));
    struct accelerator *accelerator = accelerator_open(found, 0, &config, err);
    int samples = accelerator ? compare_batch(fixture, accelerator, &rng, err) : -1;
    accelerator_close(accelerator);
    return samples < 0 ? fail_in(err, "recipe %d [%s]", number, fixture->array.words) : samples;
}

long check_arrays(const struct gpu_device_list *found, int batches, struct prong_error *err)
{
    static struct fixture fixture;
    kernels_select(&fixture.plain, 0);
    fixture.renderer.kernels = &fixture.plain;
    long compared = 0;
    for (int number = 0; number < batches * RECIPES_PER_BATCH && compared >= 0; number++) {
        int samples = run_recipe(&fixture, found, number, err);
        compared = samples < 0 ? -1 : compared + samples;
    }
    random_array_free(&fixture.array);
    array_renderer_free(&fixture.renderer);
    buffer_free(&fixture.expected);
    return compared;
}
