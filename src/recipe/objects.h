/* A sample's targets: as the dataset hands them over, and the blob that holds its objects once they
 * have followed the steps. */
#ifndef PRONG_RECIPE_OBJECTS_H
#define PRONG_RECIPE_OBJECTS_H

#include "src/base/image.h"

enum { MAX_KEYPOINTS = 4096, MAX_MASK_VALUE = UINT16_MAX };

/* The targets that every sample of a dataset has. All zeros for none. */
struct target_kinds {
    bool boxes;          /* with their labels and crowd flags */
    bool instance_masks; /* only with boxes */
    bool mask;           /* semantic */
    int keypoint_count;  /* of each object; only with boxes */
};

static inline bool has_targets(struct target_kinds kinds)
{
    return kinds.boxes || kinds.mask;
}

/* A part of an instance mask, with one byte, 0 or 1, for each pixel. The rest of the mask is 0. */
struct instance_pixels {
    struct region region; /* within the image; may be empty */
    const uint8_t *pixels;
    ptrdiff_t stride;
};

/* One sample's targets, in the pixels of its upright image. Embed it in a larger struct to give the
 * callbacks their state. */
struct source_targets {
    struct target_kinds kinds;
    int count;              /* of objects */
    const float *boxes;     /* [count][4]: x0, y0, x1, y1, all finite */
    const int64_t *labels;  /* [count] */
    const uint8_t *crowd;   /* [count], 0 or 1 */
    const float *keypoints; /* [count][keypoint_count][3]: x, y, visibility, all finite */

    /* Draws an object's mask. It may leave out what lies outside `wanted`, which is within the
     * image and not empty. The pixels live until the next call. It is not called for an object that
     * the recipe drops. */
    int (*draw_instance)(struct source_targets *source, int object, struct region wanted,
                         struct instance_pixels *instance, struct prong_error *err);
    /* Decodes a region of the semantic mask, which is within the image and not empty, into `values`
     * [region.height][region.width]. It is called at most once for a sample. */
    int (*decode_mask)(struct source_targets *source, struct region region, uint16_t *values,
                       struct prong_error *err);
};

/* The blob is little-endian, and its length is a multiple of OBJECTS_ALIGNMENT. It holds this
 * header, the arrays of `struct objects` in their order with no gaps, and then zeros. */
enum { OBJECTS_ALIGNMENT = 8 };

struct objects_header {
    uint32_t count, keypoint_count;
    uint32_t has_instance_masks; /* 0 or 1 */
    uint32_t reserved;           /* 0 */
    uint64_t bit_bytes;
};

/* A view of a blob. An array that the dataset lacks is NULL. */
struct objects {
    size_t count, keypoint_count, bit_bytes;
    size_t bytes;           /* of the whole blob, so that blobs may follow each other */
    const int64_t *labels;  /* [count] */
    const float *boxes;     /* [count][4]: x0, y0, x1, y1 */
    const float *keypoints; /* [count][keypoint_count][3]: x, y, visibility */
    /* [count]: four int32, left, top, width and height. An instance mask is 0 outside its
     * rectangle. `left` is a multiple of 8. An empty mask has four zeros. */
    const struct region *rectangles;
    const uint8_t *crowd; /* [count] */
    /* For each object in turn, `rectangle_bytes`: its rows, each packed as numpy.packbits does. */
    const uint8_t *bits;
};

static inline size_t rectangle_bytes(struct region rectangle)
{
    return ((size_t)rectangle.width + 7) / 8 * (size_t)rectangle.height;
}

/* Points `objects` into the blob at the start of `available` bytes, which must be aligned to
 * OBJECTS_ALIGNMENT. Fails unless the blob is whole, has the given kinds, and has every rectangle
 * within `image`. The bytes may come from anywhere. */
int objects_view(struct objects *objects, const void *blob, size_t available,
                 struct target_kinds kinds, struct extent image, struct prong_error *err);

/* Appends the blob of `objects`, whose `bytes` is ignored. */
int objects_append(struct buffer *blob, const struct objects *objects, struct target_kinds kinds,
                   struct prong_error *err);

#endif
