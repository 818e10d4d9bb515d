/* A segment's annotations: the fields and objects of its rows. Their lengths are
 * known only once all rows are made, so they are added to the file's end as it closes. This is the
 * form in which they are written and checked. docs/output.md describes the datasets. */
#ifndef PRONG_IO_OUTPUT_ANNOTATIONS_H
#define PRONG_IO_OUTPUT_ANNOTATIONS_H

#include "io/pack/field_table.h"
#include "src/pixel/kernels.h"

#include <hdf5.h>

#define ANNOTATED_ATTRIBUTE "annotated"
#define ANNOTATION_HASHES_DATASET "annotation_hashes"
#define BOXES_DATASET "boxes"
#define FIELDS_GROUP "fields"

/* The columns that follow the fields, in the order in which a row's hash covers them. */
enum annotation_kind {
    ANNOTATION_BOXES,
    ANNOTATION_LABELS,
    ANNOTATION_KEYPOINTS,
    ANNOTATION_CROWDS,
    ANNOTATION_RECTANGLES,
    ANNOTATION_BITS,
    ANNOTATION_KINDS,
};

enum { ANNOTATION_NAME_BYTES = MAX_FIELD_NAME + 24, MAX_ANNOTATION_RANK = 3 };

struct annotation {
    char name[ANNOTATION_NAME_BYTES];
    /* "" if each row has one entry. Otherwise row i has those from offsets[i] to offsets[i + 1]. */
    char offsets_name[ANNOTATION_NAME_BYTES];
    struct buffer values, offsets;
    size_t entry_bytes;
};

/* Starts as zeros. */
struct annotations {
    int count;
    struct annotation column[MAX_SAMPLE_FIELDS + ANNOTATION_KINDS];
};

/* Each names a new, empty column. */
struct annotation *annotations_add(struct annotations *annotations, enum annotation_kind kind);
struct annotation *annotations_add_field(struct annotations *annotations, const char *name,
                                         bool is_text);

/* Fills `hashes` with a uint64 for each row: the hash of its entries in all columns. */
int annotations_hash(const struct annotations *annotations, int64_t rows,
                     const struct kernels *kernels, struct buffer *hashes, struct prong_error *err);

void annotations_free(struct annotations *annotations);

/* Reads those of an open segment, if it has any, and compares them with their hashes. */
int annotations_check(hid_t file, const char *path, int64_t rows, const struct kernels *kernels,
                      struct prong_error *err);

#endif
