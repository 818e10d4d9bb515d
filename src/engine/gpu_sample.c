#include "src/engine/gpu_sample.h"

#include "src/engine/array_sample.h"

enum { MEASURED_SAMPLES = 4 };

static int open_views(struct sampler *sampler, struct batch_array arrays[MAX_ARRAY_VIEWS],
                      struct prong_error *err)
{
    const struct store *store = &sampler->pipeline->store;
    for (int v = 0; v < store->view_count; v++) {
        arrays[v].offset = store->view[v].offset;
        if (!(arrays[v].source = array_sample_open_view(sampler, v, &arrays[v].form, err)))
            return -1;
    }
    return 0;
}

int gpu_sample_add(struct sampler *sampler, struct batch_builder *builder, struct prong_error *err)
{
    const struct store *store = &sampler->pipeline->store;
    if (!store->is_array) {
        int added =
            batch_add(builder, sampler->source, &sampler->reader.tiled, &sampler->plan, err);
        return added < 0 ? sampler_add_path(sampler, err) : added;
    }
    struct batch_array arrays[MAX_ARRAY_VIEWS];
    int added =
        open_views(sampler, arrays, err) < 0
            ? -1
            : batch_add_arrays(builder, &sampler->array.steps, arrays, store->view_count, err);
    return added < 0 ? array_sample_fail(sampler, err) : added;
}

struct array_usage gpu_sample_usage(const struct pipeline *pipeline, const struct dataset *dataset,
                                    const struct kernels *kernels)
{
    struct array_usage max = {0}, usage;
    struct batch_array arrays[MAX_ARRAY_VIEWS];
    struct prong_error ignored;
    struct sampler *sampler = sampler_create(pipeline, dataset, kernels);
    for (int i = 0; sampler && i < MEASURED_SAMPLES; i++) {
        if (sampler_choose(sampler, i, 0, &ignored) < 0 ||
            open_views(sampler, arrays, &ignored) < 0 ||
            batch_measure_arrays(&sampler->array.steps, arrays, pipeline->store.view_count, &usage,
                                 &ignored) < 0)
            continue;
        max = (struct array_usage){MAX(max.upload, usage.upload), MAX(max.scratch, usage.scratch),
                                   MAX(max.tasks, usage.tasks)};
    }
    sampler_destroy(sampler);
    return max;
}
