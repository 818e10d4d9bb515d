#include "src/render/array_copy.h"
#include "src/render/array_parts.h"

static int run_later_pass(struct array_renderer *renderer, const struct array_pass *pass,
                          const void *in, void *out, struct prong_error *err)
{
    if (pass->max_taps)
        return array_resize(renderer, pass, in, out, err);
    struct memory_array memory;
    memory_array_open(&memory, in, (struct array_shape){0},
                      (struct element_format){ELEMENT_FLOAT32}, false);
    memory.whole = array_dense_piece(in, pass->in, sizeof(float), false);
    return array_gather(renderer, pass, &memory.source, out, err);
}

int array_render(struct array_renderer *renderer, struct array_source *source,
                 const struct array_steps *steps, struct array_form form, void *out,
                 struct prong_error *err)
{
    struct array_plan *plan = &renderer->plan;
    if (array_plan_compile(plan, steps, source->shape, form, err) < 0 ||
        source->select(source, &array_plan_pass(plan, 0)->in, plan->wanted, err) < 0)
        return -1;
    const void *in = NULL;
    for (int i = 0, last = array_plan_count(plan) - 1; i <= last; i++) {
        const struct array_pass *pass = array_plan_pass(plan, i);
        struct buffer *scratch = &renderer->result[i % 2];
        size_t bytes = (size_t)array_elements(pass->out.size) * sizeof(float);
        if (i < last && buffer_reserve(scratch, bytes, err) < 0)
            return -1;
        void *result = i < last ? scratch->data : out;
        if (i == 0 ? array_gather(renderer, pass, source, result, err)
                   : run_later_pass(renderer, pass, in, result, err))
            return -1;
        in = result;
    }
    return 0;
}

struct rendered_mask {
    struct array_mask_reader reader;
    struct array_renderer *renderer;
    struct array_source *source;
};

static struct buffer *read_mask(struct array_mask_reader *reader, const struct array_steps *steps,
                                struct prong_error *err)
{
    struct rendered_mask *mask = (struct rendered_mask *)reader;
    struct array_renderer *renderer = mask->renderer;
    renderer->foreground.size = 0;
    if (array_render(renderer, mask->source, steps, (struct array_form){ARRAY_MASK}, NULL, err) < 0)
        return NULL;
    return &renderer->foreground;
}

int array_draw(struct array_renderer *renderer, const struct array_recipe *recipe,
               struct sample_key key, struct array_shape shape, struct array_source *mask,
               struct array_steps *steps, struct prong_error *err)
{
    struct rendered_mask rendered = {{read_mask}, renderer, mask};
    return array_recipe_draw(recipe, key, shape, mask ? &rendered.reader : NULL, steps, err);
}

void array_renderer_free(struct array_renderer *renderer)
{
    array_plan_free(&renderer->plan);
    struct buffer *buffers[] = {&renderer->tiles,     &renderer->runs,      &renderer->copy,
                                &renderer->result[0], &renderer->result[1], &renderer->foreground};
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        buffer_free(buffers[i]);
}
