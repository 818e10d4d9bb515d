/* The "segmentation" of a COCO annotation: polygons, or a run-length code, plain or compressed. */
#ifndef PRONG_IO_DATASET_SOURCE_COCO_SHAPE_H
#define PRONG_IO_DATASET_SOURCE_COCO_SHAPE_H

#include "io/dataset/object_row.h"
#include "io/dataset/source/json_stream.h"

/* Starts as zeros, and is reused from one shape to the next. */
struct coco_shape {
    enum shape_kind kind;
    struct buffer bytes; /* as a `struct shape` has them */
    struct extent size;  /* of the image, according to a run-length code; otherwise zeros */
    struct buffer vertices;
};

/* Reads the next value. Null and an empty list are SHAPE_NONE. */
int coco_shape_read(struct coco_shape *shape, struct json_stream *json, struct prong_error *err);

void coco_shape_free(struct coco_shape *shape);

/* These read the next value, which must be a number: one that can be a coordinate, or a whole one
 * within a range. */
int coco_read_coordinate(struct json_stream *json, double *value, struct prong_error *err);
int coco_read_whole(struct json_stream *json, int64_t min, int64_t max, int64_t *value,
                    struct prong_error *err);

#endif
