/* What an annotation file in COCO's format says, in about a third of the file's size. */
#ifndef PRONG_IO_DATASET_SOURCE_COCO_FILE_H
#define PRONG_IO_DATASET_SOURCE_COCO_FILE_H

#include "io/dataset/object_row.h"
#include "io/dataset/source/names.h"

#define NO_OBJECT SIZE_MAX

/* Annotations may come before their image, so an id that is only referred to has one of these. */
struct coco_image {
    bool is_listed;
    bool has_text_id;
    int64_t id;         /* unless it is text */
    size_t name;        /* its number in `names` */
    struct extent size; /* a side is 0 if it is not given, which only a sample needs */
    size_t first, last; /* its objects, or NO_OBJECT */
};

struct coco_object {
    size_t next;    /* of its image, in the file's order, or NO_OBJECT */
    size_t start;   /* in `details`: its keypoints as floats, and then its shape */
    double bbox[4]; /* x, y, width and height */
    int32_t label;
    uint32_t shape_bytes;
    struct extent code_size; /* as `struct coco_shape` has it */
    uint16_t keypoint_count;
    uint8_t shape_kind;
    bool is_crowd;
};

/* Starts as zeros. */
struct coco_file {
    struct name_set ids;  /* of images: digits, or a quote and the text */
    struct buffer images; /* a struct coco_image for each id */
    struct names names;   /* with / between folders */
    struct buffer objects, details;
    struct names categories;
    struct buffer category_ids; /* an int32_t for each */
    int keypoint_count;         /* the most that an object has */
    bool has_shapes;
};

/* Free the result after a failure too. */
int coco_file_read(struct coco_file *coco, const char *path, struct prong_error *err);
void coco_file_free(struct coco_file *coco);

static inline const struct coco_image *coco_image_at(const struct coco_file *coco, size_t index)
{
    return (const struct coco_image *)coco->images.data + index;
}

/* NULL for NO_OBJECT. */
static inline const struct coco_object *coco_object_at(const struct coco_file *coco, size_t index)
{
    return index == NO_OBJECT ? NULL : (const struct coco_object *)coco->objects.data + index;
}

#endif
