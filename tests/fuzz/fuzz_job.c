/* Job files. An input is the file, then --set arguments, each after a NUL. A job that is accepted
 * must then draw and plan for images of any size, and render if that is quick. */
#include "src/engine/job.h"
#include "src/render/render.h"
#include "tests/fuzz/fuzz.h"

enum { MAX_SETS = 8, MAX_RENDERED_SIDE = 100, MAX_RENDERED_BYTES = 1 << 18 };

static bool is_quick(const struct plan *plan, const struct store *store)
{
    int longest = MAX(plan->region.width, plan->region.height);
    for (const struct stage *stage = plan->stage; stage < plan->stage + plan->stage_count;
         stage++) {
        longest = MAX(longest, MAX(stage->in.width, stage->in.height));
        longest = MAX(longest, MAX(stage->keep.width, stage->keep.height));
        if (stage->kind == STAGE_PASS)
            longest = MAX(longest, MAX(stage->pass.x.source_length, stage->pass.y.source_length));
    }
    return longest <= MAX_RENDERED_SIDE && store->sample_bytes <= MAX_RENDERED_BYTES;
}

static void render(const struct job *job, struct extent size, const struct plan *plan)
{
    struct prong_error err;
    struct kernels kernels;
    struct renderer renderer = {.kernels = &kernels};
    struct buffer memory = {0};
    struct planes image;
    struct memory_source source;
    void *sample = malloc(job->pipeline.store.sample_bytes);
    kernels_select(&kernels, kernels_isa_count() - 1);
    require(sample && planes_allocate(&image, &memory, size, RGB_CHANNELS, &err) == 0);
    memset(memory.data, 100, memory.capacity);
    require(render_sample(&renderer, memory_source_open(&source, image), plan, &job->pipeline.store,
                          sample, &err) == 0);
    free(sample);
    buffer_free(&memory);
    renderer_free(&renderer);
}

static void use_job(struct job *job, struct extent image)
{
    static struct steps steps;
    static struct plan plan;
    struct prong_error err = {0};
    struct store *store = &job->pipeline.store;
    store_settle(store, &job->pipeline.recipe,
                 (struct store_contents){.bound = recipe_bound(&job->pipeline.recipe, image)});
    plan_begin(&plan);
    for (int v = 0; v < job->pipeline.recipe.view_count; v++) {
        const struct view_store *view = &job->pipeline.store.view[v];
        if (recipe_draw(&job->pipeline.recipe, v,
                        (struct sample_key){.seed = job->pipeline.seed, .epoch = 0, .position = 0},
                        image, &steps, &err) < 0) {
            require_message(&err);
            return;
        }
        require(steps.count <= job->pipeline.recipe.view[v]->result.max_steps &&
                steps.channels == view->channels);
        require(store->sizes_vary ? store_fits(store, steps.size)
                                  : steps.size.width == view->size.width &&
                                        steps.size.height == view->size.height);
        plan_add_view(&plan, image, &steps, job->pipeline.fuses);
    }
    struct region region = plan.region;
    require(region.left >= 0 && region.width > 0 && region.left + region.width <= image.width);
    require(region.top >= 0 && region.height > 0 && region.top + region.height <= image.height);
    if (MAX(image.width, image.height) <= MAX_RENDERED_SIDE &&
        is_quick(&plan, &job->pipeline.store))
        render(job, image, &plan);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct extent images[] = {{1, 1}, {37, 23}, {500, 375}, {1, 65535}, {65535, 2}};
    char *text = calloc(size + 1, 1);
    require(text);
    memcpy(text, data, size);
    const char *sets[MAX_SETS];
    int count = 0;
    for (size_t i = 0; i < size && count < MAX_SETS; i++)
        if (text[i] == '\0')
            sets[count++] = text + i + 1;

    struct prong_error err = {0};
    struct job *job = job_parse_attached("job.yaml", text, strlen(text), sets, count,
                                         (struct attachments){.is_closed = true}, &err);
    if (!job)
        require_message(&err);
    for (size_t i = 0; job && i < COUNT_OF(images); i++)
        use_job(job, images[i]);
    job_free(job);
    free(text);
    return 0;
}
