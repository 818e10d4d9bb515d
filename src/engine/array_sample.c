#include "src/engine/array_sample.h"

#include "io/dataset/arrays.h"
#include "src/base/clock.h"

static struct array_source *open_array(struct sampler *sampler, enum sample_role role,
                                       struct prong_error *err)
{
    return dataset_open_array(&sampler->reader, sampler->metadata.id, role, err);
}

int array_sample_fail(const struct sampler *sampler, struct prong_error *err)
{
    return error_is_bad_image(err) ? sampler_add_path(sampler, err) : -1;
}

static bool fits_store(struct array_shape shape, const struct store *store)
{
    return shape.size[AXIS_DEPTH] == MAX(store->depth, 1) &&
           shape.size[AXIS_HEIGHT] == store->view->size.height &&
           shape.size[AXIS_WIDTH] == store->view->size.width;
}

int array_sample_choose(struct sampler *sampler, struct prong_error *err)
{
    const struct pipeline *pipeline = sampler->pipeline;
    struct array_sample *sample = &sampler->array;
    struct array_source *mask = NULL;
    sampler->renderer.mark = clock_now();
    if (!(sample->input = open_array(sampler, ROLE_INPUT, err)) ||
        (pipeline->array_recipe.draws_from_mask && !(mask = open_array(sampler, ROLE_MASK, err))))
        return -1;
    renderer_add_time(&sampler->renderer, WORK_READ);
    struct array_shape shape = sample->input->shape;
    if (array_draw(&sample->renderer, &pipeline->array_recipe, sampler->key, shape, mask,
                   &sample->steps, err) < 0)
        return sampler_add_path(sampler, err);
    if (!fits_store(sample->steps.shape, &pipeline->store))
        return dataset_refuse_array_size(sampler->reader.dataset, sampler->metadata.id, shape, err);
    sampler->steps.size = pipeline->store.view->size;
    renderer_add_time(&sampler->renderer, WORK_PLAN);
    return 0;
}

struct array_source *array_sample_open_view(struct sampler *sampler, int view,
                                            struct array_form *form, struct prong_error *err)
{
    const struct store *store = &sampler->pipeline->store;
    *form = (struct array_form){
        .role = ARRAY_INPUT, .dtype = store->dtype, .channels_last = store->layout == LAYOUT_NHWC};
    if (view == 0)
        return sampler->array.input;
    form->role = dataset_arrays(sampler->reader.dataset)->steps_ahead ? ARRAY_LATER : ARRAY_TARGET;
    return open_array(sampler, ROLE_TARGET, err);
}

static int render(struct sampler *sampler, struct array_source *source, struct array_form form,
                  uint8_t *out, struct prong_error *err)
{
    struct array_sample *sample = &sampler->array;
    if (!source || array_render(&sample->renderer, source, &sample->steps, form, out, err) < 0)
        return array_sample_fail(sampler, err);
    renderer_add_time(&sampler->renderer, form.role == ARRAY_MASK ? WORK_TARGETS : STAGE_PASS);
    return 0;
}

int array_sample_render_views(struct sampler *sampler, struct sample_places places,
                              struct prong_error *err)
{
    for (int view = 0; view < sampler->pipeline->store.view_count; view++) {
        struct array_form form;
        struct array_source *source = array_sample_open_view(sampler, view, &form, err);
        if (render(sampler, source, form, places.view[view], err) < 0)
            return -1;
    }
    return 0;
}

int array_sample_finish(struct sampler *sampler, struct sample_places places,
                        struct prong_error *err)
{
    const struct store *store = &sampler->pipeline->store;
    if (store->mask_bytes && render(sampler, open_array(sampler, ROLE_MASK, err),
                                    (struct array_form){.role = ARRAY_MASK}, places.mask, err) < 0)
        return -1;
    if (!sampler->pipeline->omits_hashes)
        sampler->metadata.image_hash =
            store_hash_places(store, sampler->renderer.kernels->hash, places);
    renderer_add_time(&sampler->renderer, WORK_STORE);
    return 0;
}
