/* One image's objects, as a row of the field OBJECTS_FIELD. Packs store these rows, and
 * docs/pack-format.md gives the layout. */
#ifndef PRONG_IO_DATASET_OBJECT_ROW_H
#define PRONG_IO_DATASET_OBJECT_ROW_H

#include "io/dataset/varint.h"
#include "src/recipe/objects.h"

#define OBJECTS_FIELD ".objects"

enum {
    MAX_IMAGE_OBJECTS = 1 << 20,
    MAX_IMAGE_KEYPOINTS = 1 << 24,
    KEYPOINT_VALUES = 3,
    /* pycocotools rounds a polygon's vertices to this many steps for each pixel. */
    POLYGON_SCALE = 5,
    MAX_COORDINATE = 1 << 24, /* in pixels, either side of 0 */
};

/* All but `size` and `count` are the same in every row of a dataset. */
struct object_row_head {
    struct extent size;
    bool has_shapes;
    int keypoint_count, count;
};

enum shape_kind { SHAPE_NONE, SHAPE_POLYGONS, SHAPE_RUNS };

/* An instance mask before it is drawn. Each polygon is its number of vertices, and then the signed
 * steps in x and y from one vertex to the next, starting from (0, 0). Runs are lengths of zeros and
 * ones in turn, down the image's columns. All are varints. */
struct shape {
    enum shape_kind kind;
    const uint8_t *bytes;
    size_t size;
};

struct stored_object {
    int32_t label;
    bool is_crowd;
    float box[4];          /* XYXY, within the image and not empty */
    int keypoint_count;    /* at most the row's */
    const void *keypoints; /* floats, at any alignment */
    struct shape shape;
};

/* Both append to `out`. A row is its head, and then that many objects. */
int object_row_add_head(struct buffer *out, const struct object_row_head *head,
                        struct prong_error *err);
int object_row_add(struct buffer *out, const struct stored_object *object, struct prong_error *err);

struct object_row {
    struct object_row_head head;
    struct varint_reader rest;
};

/* These check what they return, except the inside of a shape, so the bytes may come from a file. */
int object_row_open(struct object_row *row, const void *bytes, size_t size,
                    struct prong_error *err);
int object_row_next(struct object_row *row, struct stored_object *object, struct prong_error *err);

#define fail_damaged_objects(err) \
    fail_with(err, "its stored objects are damaged; make a new pack with prong pack")

#endif
