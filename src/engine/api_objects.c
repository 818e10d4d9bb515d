#include "src/engine/api_objects.h"

#include <stdlib.h>
#include <string.h>

enum { BOX_VALUES = 4, KEYPOINT_VALUES = 3 };

/* The same arrays, while they are being filled. */
struct arrays {
    int64_t *offsets, *mask_offsets, *labels;
    float *boxes, *keypoints;
    int32_t *rectangles;
    uint8_t *crowds, *bits;
};

/* With no block yet, it only adds up the size. */
static void *take(uint8_t *block, size_t *used, size_t bytes)
{
    size_t offset = *used;
    *used += ROUND_UP(bytes, sizeof(int64_t));
    return block ? block + offset : NULL;
}

static size_t lay_out(struct arrays *arrays, uint8_t *block, size_t samples,
                      const struct objects *sum, struct target_kinds kinds)
{
    size_t used = sizeof(struct prong_objects), count = sum->count;
    size_t keypoint_values = count * (size_t)kinds.keypoint_count * KEYPOINT_VALUES;
    *arrays = (struct arrays){0};
    arrays->offsets = take(block, &used, (samples + 1) * sizeof *arrays->offsets);
    arrays->labels = take(block, &used, count * sizeof *arrays->labels);
    arrays->boxes = take(block, &used, count * BOX_VALUES * sizeof *arrays->boxes);
    arrays->crowds = take(block, &used, count);
    if (kinds.keypoint_count)
        arrays->keypoints = take(block, &used, keypoint_values * sizeof *arrays->keypoints);
    if (kinds.instance_masks) {
        arrays->mask_offsets = take(block, &used, (samples + 1) * sizeof *arrays->mask_offsets);
        arrays->rectangles = take(block, &used, count * BOX_VALUES * sizeof *arrays->rectangles);
        arrays->bits = take(block, &used, sum->bit_bytes);
    }
    return used;
}

static void add_masks(const struct arrays *arrays, size_t sample, const struct objects *objects)
{
    memcpy(arrays->rectangles + (size_t)arrays->offsets[sample] * BOX_VALUES, objects->rectangles,
           objects->count * sizeof *objects->rectangles);
    memcpy(arrays->bits + arrays->mask_offsets[sample], objects->bits, objects->bit_bytes);
    arrays->mask_offsets[sample + 1] = arrays->mask_offsets[sample] + (int64_t)objects->bit_bytes;
}

static void add_sample(const struct arrays *arrays, size_t sample, const struct objects *objects)
{
    size_t first = (size_t)arrays->offsets[sample], count = objects->count;
    size_t each = objects->keypoint_count * KEYPOINT_VALUES;
    arrays->offsets[sample + 1] = (int64_t)(first + count);
    memcpy(arrays->labels + first, objects->labels, count * sizeof *arrays->labels);
    memcpy(arrays->boxes + first * BOX_VALUES, objects->boxes, count * BOX_VALUES * sizeof(float));
    memcpy(arrays->crowds + first, objects->crowd, count);
    if (arrays->keypoints)
        memcpy(arrays->keypoints + first * each, objects->keypoints, count * each * sizeof(float));
    if (arrays->mask_offsets)
        add_masks(arrays, sample, objects);
}

static int view_sample(struct objects *objects, const struct buffer *blob,
                       const struct store *store, struct prong_error *err)
{
    return objects_view(objects, blob->data, blob->size, store->targets, store->bound.sides, err);
}

struct prong_objects *api_join_objects(const struct work_item *item, const struct store *store,
                                       struct prong_error *err)
{
    size_t samples = (size_t)item->count;
    struct objects sum = {0}, objects;
    for (size_t i = 0; i < samples; i++) {
        if (view_sample(&objects, &item->objects[i], store, err) < 0)
            return NULL;
        sum.count += objects.count;
        sum.bit_bytes += objects.bit_bytes;
    }
    struct arrays arrays;
    void *block = malloc(lay_out(&arrays, NULL, samples, &sum, store->targets));
    if (!block) {
        (void)fail_memory(err);
        return NULL;
    }
    lay_out(&arrays, block, samples, &sum, store->targets);
    arrays.offsets[0] = 0;
    if (arrays.mask_offsets)
        arrays.mask_offsets[0] = 0;
    for (size_t i = 0; i < samples && view_sample(&objects, &item->objects[i], store, err) == 0;
         i++)
        add_sample(&arrays, i, &objects);
    struct prong_objects *joined = block;
    *joined = (struct prong_objects){.count = (int64_t)sum.count,
                                     .offsets = arrays.offsets,
                                     .labels = arrays.labels,
                                     .boxes = arrays.boxes,
                                     .crowds = arrays.crowds,
                                     .keypoint_count = store->targets.keypoint_count,
                                     .keypoints = arrays.keypoints,
                                     .mask_rectangles = arrays.rectangles,
                                     .mask_bits = arrays.bits,
                                     .mask_offsets = arrays.mask_offsets};
    return joined;
}

void prong_free_objects(struct prong_objects *objects)
{
    free(objects);
}
