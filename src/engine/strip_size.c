#include "src/engine/strip_size.h"

#include "src/base/clock.h"
#include "src/recipe/narrow.h"

#include <unistd.h>

enum { CANDIDATES = 3, MAX_SAMPLES = 32, DEFAULT_CACHE_BYTES = 1 << 20 };

static const double max_seconds = 0.25;

static bool has_stencils(const struct recipe *recipe)
{
    for (int v = 0; v < recipe->view_count; v++)
        if (recipe->view[v]->result.classes & CLASS_STENCIL)
            return true;
    return false;
}

static bool would_cut(const struct plan *plan, size_t strip_bytes)
{
    for (const struct view_plan *view = plan->view; view < plan->view + plan->view_count; view++)
        for (int i = 0, length; i < view->count; i += length) {
            length = view->count - i;
            if (stages_strip_rows(&plan->stage[view->first + i], &length, strip_bytes))
                return true;
        }
    return false;
}

/* Drawing plans opens no image. If none is cut even for a very large image, as when a crop to a
 * small size comes first, there is nothing to measure. */
static bool may_cut(struct sampler *sampler, size_t strip_bytes)
{
    const struct extent large = {8192, 8192};
    struct prong_error ignored;
    for (int i = 0; i < MAX_SAMPLES; i++)
        if (sampler_plan(sampler, (struct sample_key){.position = i}, large, &ignored) < 0 ||
            would_cut(&sampler->plan, strip_bytes))
            return true;
    return false;
}

/* Each sample tries every candidate, starting with another, since the first warms the caches. */
static int time_sample(struct sampler *sampler, int number, const size_t *candidates,
                       double *seconds, void *sample)
{
    struct prong_error ignored;
    int64_t samples = sampler_epoch_length(sampler);
    for (int turn = 0; turn < CANDIDATES; turn++) {
        int i = (number + turn) % CANDIDATES;
        if (sampler_choose(sampler, number / samples, number % samples, &ignored) < 0)
            return -1;
        if (!would_cut(&sampler->plan, candidates[CANDIDATES - 1]))
            return 0;
        sampler->renderer.strip_bytes = candidates[i];
        double start = clock_thread_seconds();
        if (sampler_render_images(sampler, sample, &ignored) < 0)
            return -1;
        seconds[i] += number ? clock_thread_seconds() - start : 0;
    }
    return 0;
}

size_t strips_choose(const struct job *job, const struct dataset *dataset,
                     const struct kernels *kernels)
{
    if (!job->pipeline.fuses || job->pipeline.store.is_array ||
        !has_stencils(&job->pipeline.recipe))
        return 0;
    if (job->plan.strip_kib != STRIP_AUTO)
        return (size_t)job->plan.strip_kib << 10;
    /* A strip is in the cache about three times: as input, as output and in a stencil's scratch. */
    long known = sysconf(_SC_LEVEL2_CACHE_SIZE);
    size_t cache = known > 0 ? (size_t)known : DEFAULT_CACHE_BYTES;
    const size_t candidates[CANDIDATES] = {cache / 4, 0, cache / 8};
    double seconds[CANDIDATES] = {0}, start = clock_now();
    struct prong_error ignored;
    struct buffer sample = {0};
    struct sampler *sampler = sampler_create(&job->pipeline, dataset, kernels);
    bool is_measuring = sampler && may_cut(sampler, candidates[CANDIDATES - 1]) &&
                        buffer_reserve(&sample, job->pipeline.store.sample_bytes, &ignored) == 0;
    for (int i = 0; is_measuring && i < MAX_SAMPLES && clock_now() - start < max_seconds; i++)
        is_measuring = time_sample(sampler, i, candidates, seconds, sample.data) == 0;
    sampler_destroy(sampler);
    buffer_free(&sample);
    int best = 0;
    for (int i = 1; is_measuring && i < CANDIDATES; i++)
        best = seconds[i] < seconds[best] ? i : best;
    return candidates[best];
}
