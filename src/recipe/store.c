#include "src/recipe/store.h"

#include "src/pixel/floats.h"
#include "src/recipe/stored_steps.h"

#include <string.h>

const char *const dtype_names[] = {"uint8", "float32", "float16", "bfloat16", NULL};
const char *const layout_names[] = {"nchw", "nhwc", NULL};

const size_t dtype_bytes[DTYPE_COUNT] = {1, 4, 2, 2};

static uint32_t stored_bits(const struct chain *chain, enum dtype dtype, int channel, int pixel)
{
    if (dtype == DTYPE_UINT8)
        return (uint32_t)pixel;
    /* torchvision's own operations, in its order. */
    float value = (float)pixel * (float)(1.0 / 255);
    if (chain->normalizes)
        value = (value - (float)chain->mean[channel]) / (float)chain->std[channel];
    if (dtype == DTYPE_FLOAT32 || chain->convolution_count)
        return bits_of_float(value);
    return dtype == DTYPE_FLOAT16 ? float16_bits(value) : bfloat16_bits(value);
}

static void begin(struct store *store, enum dtype dtype, enum layout layout)
{
    store->dtype = dtype;
    store->layout = layout;
    store->value_bytes = dtype_bytes[dtype];
    store->sample_bytes = 0;
    store->view_count = 0;
}

static struct view_store *add_view(struct store *store, const struct chain *chain)
{
    struct view_store *view = &store->view[store->view_count++];
    size_t pixels = (size_t)chain->size.width * (size_t)chain->size.height;
    *view = (struct view_store){.size = chain->size,
                                .channels = chain->channels,
                                .offset = store->sample_bytes,
                                .bytes = pixels * (size_t)chain->channels * store->value_bytes,
                                .deferred = "[]"};
    store->sample_bytes += view->bytes;
    for (int i = 0; i < (int)COUNT_OF(view->table); i++)
        view->table[i] = stored_bits(chain, store->dtype, i / PIXEL_VALUES, i % PIXEL_VALUES);
    return view;
}

int store_prepare(struct store *store, const struct recipe *recipe, enum dtype dtype,
                  enum layout layout, struct prong_error *err)
{
    begin(store, dtype, layout);
    for (int v = 0; v < recipe->view_count; v++)
        add_view(store, &recipe->view[v]->result);
    for (int v = 0; v < recipe->view_count; v++) {
        const struct chain *chain = &recipe->view[v]->result;
        struct view_store *view = &store->view[v];
        if (chain->stores_uint8)
            view->erasure_count = chain->erasure_count;
        else if (chain->erasure_count || chain->convolution_count)
            view->chain = chain;
        view->erasure_offset = store->sample_bytes;
        store->sample_bytes += (size_t)view->erasure_count * sizeof(struct stored_erasure);
        FILE *stream = fmemopen(view->deferred, sizeof view->deferred, "w");
        if (!stream)
            return fail_memory(err);
        deferred_write_json(stream, chain);
        fclose(stream);
    }
    return 0;
}

void store_prepare_plain(struct store *store, struct extent size, enum dtype dtype,
                         enum layout layout)
{
    begin(store, dtype, layout);
    add_view(store, &(struct chain){.size = size, .channels = RGB_CHANNELS});
}

void store_erasures(const struct view_store *view, const struct patch *erasures, uint8_t *sample)
{
    for (size_t i = 0; i < (size_t)view->erasure_count; i++) {
        struct region box = erasures[i].box;
        struct stored_erasure stored = {.top = (uint32_t)box.top,
                                        .left = (uint32_t)box.left,
                                        .height = (uint32_t)box.height,
                                        .width = (uint32_t)box.width,
                                        .seed = erasures[i].seed};
        memcpy(sample + view->erasure_offset + i * sizeof stored, &stored, sizeof stored);
    }
}
