#include "src/cli/stats/measure.h"

#include "io/dataset/arrays.h"
#include "src/base/text.h"
#include "src/render/array.h"
#include "src/render/render.h"

#include <limits.h>
#include <stdlib.h>

/* A larger array is made in slabs. Each may inflate a chunk again, so they are not small. */
enum { MAX_SLAB_VALUES = 1 << 26 };

struct measurer {
    const struct fixed_recipe *recipe;
    struct dataset_reader reader;
    struct buffer sample;

    struct array_renderer array_renderer;
    struct array_steps array_steps;

    struct renderer renderer;
    struct steps steps;
    struct plan plan;
    struct store store;
};

struct measurer *measurer_create(const struct fixed_recipe *recipe, const struct dataset *dataset,
                                 const struct kernels *kernels)
{
    struct measurer *measurer = calloc(1, sizeof *measurer);
    if (!measurer)
        return NULL;
    measurer->recipe = recipe;
    measurer->reader.dataset = dataset;
    measurer->reader.decoder.kernels = kernels;
    measurer->renderer.kernels = measurer->array_renderer.kernels = kernels;
    return measurer;
}

void measurer_destroy(struct measurer *measurer)
{
    if (!measurer)
        return;
    dataset_reader_free(&measurer->reader);
    array_renderer_free(&measurer->array_renderer);
    renderer_free(&measurer->renderer);
    buffer_free(&measurer->sample);
    free(measurer);
}

static int add_path(const struct measurer *measurer, int64_t id, struct prong_error *err)
{
    char path[PATH_MAX];
    struct prong_error ignored;
    if (dataset_file_path(measurer->reader.dataset, id, path, &ignored) < 0)
        return -1;
    return fail_in(err, "%s", path);
}

static int add_rendered_array(struct measurer *measurer, struct array_source *source,
                              struct moments *channels, struct prong_error *err)
{
    const struct array_steps *steps = &measurer->array_steps;
    size_t values = (size_t)array_elements(steps->shape.size);
    size_t plane = values / (size_t)measurer->recipe->channels;
    struct array_form form = {.role = ARRAY_INPUT, .dtype = DTYPE_FLOAT32};
    if (buffer_reserve(&measurer->sample, values * sizeof(float), err) < 0 ||
        array_render(&measurer->array_renderer, source, steps, form, measurer->sample.data, err) <
            0)
        return -1;
    const float *rendered = (const float *)measurer->sample.data;
    for (int c = 0; c < measurer->recipe->channels; c++, rendered += plane)
        moments_add_floats(&channels[c], rendered, plane);
    return 0;
}

static int measure_array(struct measurer *measurer, int64_t id, struct moments *channels,
                         struct prong_error *err)
{
    struct array_steps *steps = &measurer->array_steps;
    struct array_source *source = dataset_open_array(&measurer->reader, id, ROLE_INPUT, err);
    if (!source)
        return -1;
    if (array_draw(&measurer->array_renderer, &measurer->recipe->arrays, (struct sample_key){0},
                   source->shape, NULL, steps, err) < 0)
        return add_path(measurer, id, err);
    struct array_shape whole = steps->shape;
    int64_t values = array_elements(whole.size);
    if (values <= MAX_SLAB_VALUES || steps->count == MAX_ARRAY_STEPS)
        return add_rendered_array(measurer, source, channels, err);

    int axis = whole.size[AXIS_DEPTH] > 1 ? AXIS_DEPTH : AXIS_HEIGHT;
    int thickness = (int)MAX(MAX_SLAB_VALUES / (values / whole.size[axis]), 1);
    struct array_step *slab = &steps->step[steps->count++];
    *slab = (struct array_step){.kind = ARRAY_STEP_CROP, .shape = whole, .crop = {.start = {0}}};
    for (int start = 0; start < whole.size[axis]; start += thickness) {
        slab->crop.start[axis] = start;
        slab->shape.size[axis] = MIN(thickness, whole.size[axis] - start);
        steps->shape = slab->shape;
        if (add_rendered_array(measurer, source, channels, err) < 0)
            return -1;
    }
    return 0;
}

/* Gives the result of the recipe, which with no ops needs no more memory than the source's strips.
 */
static struct image_source *apply_ops(struct measurer *measurer, struct image_source *source,
                                      struct memory_source *memory, struct prong_error *err)
{
    const struct recipe *recipe = &measurer->recipe->images;
    if (!recipe->view[0]->ops.count)
        return source;
    if (recipe_draw(recipe, 0, (struct sample_key){0}, source->size, &measurer->steps, err) < 0)
        return NULL;
    plan_begin(&measurer->plan);
    plan_add_view(&measurer->plan, source->size, &measurer->steps, true);
    store_prepare_plain(&measurer->store, measurer->steps.size, DTYPE_UINT8, LAYOUT_NCHW);
    if (buffer_reserve(&measurer->sample, measurer->store.sample_bytes, err) < 0 ||
        render_sample(&measurer->renderer, source, &measurer->plan, &measurer->store,
                      measurer->sample.data, err) < 0)
        return NULL;
    return memory_source_open(memory,
                              planes_without_gaps(measurer->sample.data, measurer->steps.size));
}

static int count_pixels(struct image_source *source, int64_t histogram[][PIXEL_VALUES],
                        struct prong_error *err)
{
    struct extent size = source->size;
    if (source->select(source, (struct region){0, 0, size.width, size.height}, err) < 0)
        return -1;
    struct planes strip;
    for (int top = 0; top < size.height; top += strip.height) {
        if (source->next_strip(source, &strip, err) < 0)
            return -1;
        for (int c = 0; c < RGB_CHANNELS; c++)
            for (int y = 0; y < strip.height; y++) {
                const uint8_t *row = strip.plane[c % strip.channels] + y * strip.stride;
                for (int x = 0; x < size.width; x++)
                    histogram[c][row[x]]++;
            }
    }
    return 0;
}

static int measure_image(struct measurer *measurer, int64_t id, struct moments *channels,
                         struct prong_error *err)
{
    struct dataset_reader *reader = &measurer->reader;
    const struct dataset_settings *settings = &reader->dataset->settings;
    struct image_source *source = dataset_open_image(reader, id, err);
    if (!source && error_is_bad_image(err)) {
        add_path(measurer, id, err);
        if (settings->on_error != ON_ERROR_FAIL)
            return 0;
        text_append(err->text, sizeof err->text,
                    "; fix or remove it, or set dataset.on_error to replace");
        return -1;
    }
    if (source && settings->exif_orientation)
        source = decoder_upright(&reader->decoder, source, err);
    struct memory_source memory;
    int64_t histogram[RGB_CHANNELS][PIXEL_VALUES] = {0};
    if (!source || !(source = apply_ops(measurer, source, &memory, err)) ||
        count_pixels(source, histogram, err) < 0 ||
        tiled_crop_confirm(&reader->tiled.crop, measurer->renderer.kernels, err) < 0)
        return add_path(measurer, id, err);
    for (int c = 0; c < measurer->recipe->channels; c++)
        moments_add_histogram(&channels[c], histogram[c]);
    return 1;
}

int measure_sample(struct measurer *measurer, int64_t id, struct moments *channels,
                   struct prong_error *err)
{
    if (!measurer->recipe->is_array)
        return measure_image(measurer, id, channels, err);
    return measure_array(measurer, id, channels, err) < 0 ? -1 : 1;
}
