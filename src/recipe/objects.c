#include "src/recipe/objects.h"

#include "src/base/numbers.h"

#include <string.h>

_Static_assert(sizeof(struct region) == 4 * sizeof(int32_t), "a rectangle is four int32");

static int fail_damaged(const char *fault, struct prong_error *err)
{
    return fail_with(err, "a sample's objects are damaged: %s", fault);
}

static int check_rectangles(const struct objects *objects, struct extent image,
                            struct prong_error *err)
{
    size_t bytes = 0;
    for (size_t i = 0; objects->rectangles && i < objects->count; i++) {
        struct region r = objects->rectangles[i];
        if (r.left < 0 || r.top < 0 || r.width < 0 || r.height < 0 || r.left % 8 != 0 ||
            r.width > image.width - r.left || r.height > image.height - r.top)
            return fail_damaged("a mask lies outside the image", err);
        bytes += rectangle_bytes(r);
        if (bytes > objects->bit_bytes)
            break;
    }
    return bytes == objects->bit_bytes ? 0 : fail_damaged("the masks have another length", err);
}

static const void *take(const uint8_t **at, size_t bytes)
{
    *at += bytes;
    return *at - bytes;
}

int objects_view(struct objects *objects, const void *blob, size_t available,
                 struct target_kinds kinds, struct extent image, struct prong_error *err)
{
    struct objects_header header;
    if ((uintptr_t)blob % OBJECTS_ALIGNMENT != 0)
        return fail_damaged("they are not aligned", err);
    if (available < sizeof header)
        return fail_damaged("they are cut short", err);
    memcpy(&header, blob, sizeof header);
    if (header.keypoint_count != (uint32_t)kinds.keypoint_count ||
        header.keypoint_count > MAX_KEYPOINTS ||
        header.has_instance_masks != kinds.instance_masks || header.reserved != 0)
        return fail_damaged("they are not of the dataset's kinds", err);
    size_t count = header.count, keypoint_bytes = count * header.keypoint_count * 3 * sizeof(float);
    size_t rectangles = kinds.instance_masks ? count * sizeof(struct region) : 0;
    size_t fixed = sizeof header + count * (sizeof(int64_t) + 4 * sizeof(float) + 1) +
                   keypoint_bytes + rectangles;
    size_t bytes = ROUND_UP(fixed + header.bit_bytes, OBJECTS_ALIGNMENT);
    if (header.bit_bytes > available || bytes > available)
        return fail_damaged("they are cut short", err);

    const uint8_t *at = (const uint8_t *)blob + sizeof header;
    *objects = (struct objects){.count = count,
                                .keypoint_count = header.keypoint_count,
                                .bit_bytes = header.bit_bytes,
                                .bytes = bytes};
    objects->labels = take(&at, count * sizeof(int64_t));
    objects->boxes = take(&at, count * 4 * sizeof(float));
    objects->keypoints = kinds.keypoint_count ? take(&at, keypoint_bytes) : NULL;
    objects->rectangles = kinds.instance_masks ? take(&at, rectangles) : NULL;
    objects->crowd = take(&at, count);
    objects->bits = kinds.instance_masks ? at : NULL;
    return check_rectangles(objects, image, err);
}

int objects_append(struct buffer *blob, const struct objects *objects, struct target_kinds kinds,
                   struct prong_error *err)
{
    size_t count = objects->count, start = blob->size;
    struct objects_header header = {.count = (uint32_t)count,
                                    .keypoint_count = (uint32_t)kinds.keypoint_count,
                                    .has_instance_masks = kinds.instance_masks,
                                    .bit_bytes = objects->bit_bytes};
    const struct {
        const void *data;
        size_t bytes;
    } parts[] = {
        {&header, sizeof header},
        {objects->labels, count * sizeof(int64_t)},
        {objects->boxes, count * 4 * sizeof(float)},
        {objects->keypoints, count * header.keypoint_count * 3 * sizeof(float)},
        {objects->rectangles, kinds.instance_masks ? count * sizeof(struct region) : 0},
        {objects->crowd, count},
        {objects->bits, objects->bit_bytes},
    };
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (parts[i].bytes && buffer_append(blob, parts[i].data, parts[i].bytes, err) < 0)
            return -1;
    size_t bytes = blob->size - start;
    return buffer_append(blob, NULL, ROUND_UP(bytes, OBJECTS_ALIGNMENT) - bytes, err);
}
