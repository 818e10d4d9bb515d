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
    store->view_count = store->depth = 0;
    store->is_array = false;
}

static struct view_store *add_view(struct store *store, const struct chain *chain)
{
    struct view_store *view = &store->view[store->view_count++];
    *view = (struct view_store){.size = chain->size, .channels = chain->channels, .deferred = "[]"};
    for (int i = 0; i < (int)COUNT_OF(view->table); i++)
        view->table[i] = stored_bits(chain, store->dtype, i / PIXEL_VALUES, i % PIXEL_VALUES);
    return view;
}

static size_t pixels_in(struct extent size)
{
    return (size_t)size.width * (size_t)size.height;
}

static size_t voxels_in(const struct store *store, struct extent size)
{
    return pixels_in(size) * (size_t)MAX(store->depth, 1);
}

static size_t room_for(const struct store *store, struct extent size, size_t pixel_bytes)
{
    if (!store->sizes_vary)
        return voxels_in(store, size) * pixel_bytes;
    return ROUND_UP((size_t)store->bound.pixels * pixel_bytes, PART_ALIGNMENT);
}

static void lay_out(struct store *store, struct store_contents contents)
{
    struct view_store *first = store->view, *end = first + store->view_count;
    store->sizes_vary = contents.has_buckets || first->size.width == 0;
    store->has_buckets = contents.has_buckets;
    store->targets = contents.targets;
    store->has_objects = contents.targets.boxes;
    if (store->sizes_vary)
        first->size = (struct extent){0, 0};
    store->bound = store->sizes_vary
                       ? contents.bound
                       : (struct size_bound){first->size, (int64_t)pixels_in(first->size)};
    size_t offset = 0;
    for (struct view_store *view = first; view < end; view++) {
        view->offset = offset;
        view->bytes = room_for(store, view->size, (size_t)view->channels * store->value_bytes);
        offset += view->bytes;
    }
    /* The mask, and the floats of the next slot, must be aligned. */
    size_t alignment = contents.targets.mask ? sizeof(float) : 1;
    store->mask_offset = ROUND_UP(offset, alignment);
    store->mask_bytes = contents.targets.mask ? room_for(store, first->size, sizeof(uint16_t)) : 0;
    offset = store->tail_offset = ROUND_UP(store->mask_offset + store->mask_bytes, alignment);
    for (struct view_store *view = first; view < end; view++) {
        view->erasure_offset = offset;
        offset += (size_t)view->erasure_count * sizeof(struct stored_erasure);
    }
    store->size_offset = offset;
    store->sample_bytes =
        offset + (store->sizes_vary + store->has_buckets) * sizeof(struct stored_size);
    store->mask_fill = contents.mask_fill;
    struct used_bytes pixel = store_used(store, (struct extent){1, 1});
    store->typical_bytes =
        store->sizes_vary && contents.typical_pixels
            ? (size_t)contents.typical_pixels * (pixel.view + pixel.mask) + store_tail_bytes(store)
            : store->sample_bytes;
}

int store_prepare(struct store *store, const struct recipe *recipe, enum dtype dtype,
                  enum layout layout, struct prong_error *err)
{
    begin(store, dtype, layout);
    for (int v = 0; v < recipe->view_count; v++) {
        const struct chain *chain = &recipe->view[v]->result;
        struct view_store *view = add_view(store, chain);
        if (chain->stores_uint8)
            view->erasure_count = chain->erasure_count;
        else if (chain->erasure_count || chain->convolution_count)
            view->chain = chain;
        FILE *stream = fmemopen(view->deferred, sizeof view->deferred, "w");
        if (!stream)
            return fail_memory(err);
        deferred_write_json(stream, chain);
        fclose(stream);
    }
    lay_out(store, (struct store_contents){0});
    return 0;
}

void store_settle(struct store *store, const struct recipe *recipe, struct store_contents contents)
{
    store->view->size = recipe->view[0]->result.size;
    lay_out(store, contents);
}

void store_prepare_arrays(struct store *store, struct array_store_contents contents,
                          enum dtype dtype, enum layout layout)
{
    const int *size = contents.shape.size;
    struct chain view = {.size = {size[AXIS_WIDTH], size[AXIS_HEIGHT]},
                         .channels = size[AXIS_CHANNEL]};
    begin(store, dtype, layout);
    store->is_array = true;
    store->depth = contents.shape.has_depth ? size[AXIS_DEPTH] : 0;
    add_view(store, &view);
    view.channels = contents.target_channels;
    if (view.channels)
        add_view(store, &view);
    lay_out(store, (struct store_contents){.targets.mask = contents.has_mask});
}

int store_shape(const struct store *store, int view, int shape[ARRAY_AXES])
{
    struct extent size = store->view[MAX(view, 0)].size;
    int count = 0;
    if (view != MASK_PART && store->layout == LAYOUT_NCHW)
        shape[count++] = store->view[view].channels;
    if (store->depth)
        shape[count++] = store->depth;
    shape[count++] = size.height;
    shape[count++] = size.width;
    if (view != MASK_PART && store->layout == LAYOUT_NHWC)
        shape[count++] = store->view[view].channels;
    return count;
}

struct sample_places store_places_in_slot(const struct store *store, uint8_t *slot)
{
    struct sample_places places = {.mask = store->mask_bytes ? slot + store->mask_offset : NULL};
    for (int v = 0; v < store->view_count; v++)
        places.view[v] = slot + store->view[v].offset;
    return places;
}

struct sample_places store_places_after(const struct store *store, struct sample_places places,
                                        int64_t count)
{
    for (int v = 0; v < store->view_count; v++)
        places.view[v] += (size_t)count * store->view[v].bytes;
    if (store->mask_bytes)
        places.mask += (size_t)count * store->mask_bytes;
    return places;
}

void store_copy_to_places(const struct store *store, struct sample_places to, const uint8_t *from,
                          int64_t count)
{
    for (int64_t i = 0; i < count; i++, from += store->sample_bytes) {
        struct sample_places places = store_places_after(store, to, i);
        for (int v = 0; v < store->view_count; v++)
            memcpy(places.view[v], from + store->view[v].offset, store->view[v].bytes);
        if (store->mask_bytes)
            memcpy(places.mask, from + store->mask_offset, store->mask_bytes);
    }
}

void store_prepare_plain(struct store *store, struct extent size, enum dtype dtype,
                         enum layout layout)
{
    begin(store, dtype, layout);
    add_view(store, &(struct chain){.size = size, .channels = RGB_CHANNELS});
    lay_out(store, (struct store_contents){0});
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

static struct extent read_size(const struct store *store, const uint8_t *tail, size_t index)
{
    struct stored_size size;
    memcpy(&size, tail + (store->size_offset - store->tail_offset) + index * sizeof size,
           sizeof size);
    return (struct extent){(int)size.width, (int)size.height};
}

struct extent store_size_in_tail(const struct store *store, const uint8_t *tail)
{
    return store->sizes_vary ? read_size(store, tail, 0) : store->view->size;
}

struct extent store_padded_size_in_tail(const struct store *store, const uint8_t *tail)
{
    return store->has_buckets ? read_size(store, tail, 1) : store_size_in_tail(store, tail);
}

void store_write_sizes(const struct store *store, struct extent size, struct extent bucket,
                       uint8_t *sample)
{
    struct stored_size stored[] = {{(uint32_t)size.height, (uint32_t)size.width},
                                   {(uint32_t)bucket.height, (uint32_t)bucket.width}};
    memcpy(sample + store->size_offset, stored, store->sample_bytes - store->size_offset);
}

bool store_fits(const struct store *store, struct extent size)
{
    const struct size_bound *bound = &store->bound;
    return size.width > 0 && size.height > 0 && size.width <= bound->sides.width &&
           size.height <= bound->sides.height && (int64_t)pixels_in(size) <= bound->pixels;
}

struct used_bytes store_used(const struct store *store, struct extent size)
{
    size_t voxels = voxels_in(store, size);
    return (struct used_bytes){.view = voxels * (size_t)store->view->channels * store->value_bytes,
                               .mask = store->mask_bytes ? voxels * sizeof(uint16_t) : 0};
}

struct slot_parts store_parts(const struct store *store, struct extent size)
{
    struct used_bytes used = store_used(store, size);
    return (struct slot_parts){
        {[PART_VIEWS] = {0, store->sizes_vary ? used.view : store_views_bytes(store)},
         [PART_MASK] = {store->mask_offset, used.mask},
         [PART_TAIL] = {store->tail_offset, store_tail_bytes(store)}}};
}

void store_copy(const struct store *store, uint8_t *to, const uint8_t *from, int64_t count)
{
    size_t bytes = (size_t)count * store->sample_bytes;
    if (store_uses_whole_slot(store)) {
        memcpy(to, from, bytes);
        return;
    }
    for (size_t at = 0; at < bytes; at += store->sample_bytes) {
        struct slot_parts parts = store_parts(store, store_size_of(store, from + at));
        for (const struct slot_part *part = parts.part; part < parts.part + SLOT_PARTS; part++)
            memcpy(to + at + part->offset, from + at + part->offset, part->bytes);
    }
}

bool store_images_match(const struct store *store, struct extent size, const uint8_t *a,
                        const uint8_t *b)
{
    size_t draws = store->size_offset - store->tail_offset;
    return memcmp(a, b, store_parts(store, size).part[PART_VIEWS].bytes) == 0 &&
           memcmp(a + store->tail_offset, b + store->tail_offset, draws) == 0;
}

uint64_t store_hash(const struct store *store, uint64_t (*hash)(const void *, size_t),
                    const uint8_t *sample)
{
    if (store_is_plain(store))
        return hash(sample, store->sample_bytes);
    if (store->is_array)
        return store_hash_places(store, hash, store_places_in_slot(store, (uint8_t *)sample));
    struct slot_parts parts = store_parts(store, store_size_of(store, sample));
    uint64_t hashes[SLOT_PARTS];
    for (int i = 0; i < SLOT_PARTS; i++)
        hashes[i] = hash(sample + parts.part[i].offset, parts.part[i].bytes);
    return hash(hashes, sizeof hashes);
}

uint64_t store_hash_places(const struct store *store, uint64_t (*hash)(const void *, size_t),
                           struct sample_places places)
{
    uint64_t empty = hash("", 0);
    uint64_t hashes[SLOT_PARTS] = {
        hash(places.view[0], store->view[0].bytes),
        store->mask_bytes ? hash(places.mask, store->mask_bytes) : empty,
        store->view_count > 1 ? hash(places.view[1], store->view[1].bytes) : empty};
    return store_is_plain(store) ? hashes[0] : hash(hashes, sizeof hashes);
}
