/* Job files. An input is the file, then --set arguments, each after a NUL. A job that is accepted
 * must then draw and plan for images of any size, and render if that is quick. */
#include "src/job/job.h"
#include "src/render/render.h"
#include "tests/fuzz/fuzz.h"

enum { MOST_SETS = 8, MOST_RENDERED_SIDE = 100 };

static bool is_quick(const struct plan *plan)
{
    int longest = MAX(plan->region.width, plan->region.height);
    for (const struct pass *pass = plan->pass; pass < plan->pass + plan->count; pass++) {
        longest = MAX(longest, MAX(pass->x.length, pass->x.source_length));
        longest = MAX(longest, MAX(pass->y.length, pass->y.source_length));
    }
    return longest <= MOST_RENDERED_SIDE;
}

static void render(const struct job *job, struct extent size, const struct plan *plan)
{
    struct prong_error err;
    struct kernels kernels;
    struct renderer renderer = {.kernels = &kernels};
    struct buffer memory = {0};
    struct planes image;
    struct memory_source source;
    void *sample = malloc(job->store.sample_bytes);
    kernels_select(&kernels, kernels_level_count() - 1);
    require(sample && planes_allocate(&image, &memory, size, RGB_CHANNELS, &err) == 0);
    memset(memory.data, 100, memory.capacity);
    require(render_sample(&renderer, memory_source_open(&source, image), plan, &job->store, sample,
                          &err) == 0);
    free(sample);
    buffer_free(&memory);
    renderer_free(&renderer);
}

static void use_job(const struct job *job, struct extent image)
{
    static struct steps steps;
    static struct plan plan;
    struct prong_error err = {0};
    if (recipe_draw(&job->recipe, (struct sample_key){job->seed, 0, 0}, image, &steps, &err) < 0) {
        require_message(&err);
        return;
    }
    plan_compile(&plan, image, &steps);
    const struct pass *last = &plan.pass[plan.count - 1];
    struct region region = plan.region;
    require(last->x.length == job->store.size.width && last->y.length == job->store.size.height);
    require(region.left >= 0 && region.width > 0 && region.left + region.width <= image.width);
    require(region.top >= 0 && region.height > 0 && region.top + region.height <= image.height);
    if (MAX(image.width, image.height) <= MOST_RENDERED_SIDE && is_quick(&plan))
        render(job, image, &plan);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct extent images[] = {{1, 1}, {37, 23}, {500, 375}, {1, 65535}, {65535, 2}};
    char *text = calloc(size + 1, 1);
    require(text);
    memcpy(text, data, size);
    const char *sets[MOST_SETS];
    int count = 0;
    for (size_t i = 0; i < size && count < MOST_SETS; i++)
        if (text[i] == '\0')
            sets[count++] = text + i + 1;

    struct prong_error err = {0};
    struct job *job = job_parse("job.yaml", text, strlen(text), sets, count, &err);
    if (!job)
        require_message(&err);
    for (size_t i = 0; job && i < COUNT_OF(images); i++)
        use_job(job, images[i]);
    job_free(job);
    free(text);
    return 0;
}
