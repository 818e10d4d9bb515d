/* The samples of an annotation file, as torchvision's detection reference has them: in the order of
 * their ids, without empty images, and with boxes clamped to the image and empty ones dropped. */
#ifndef PRONG_IO_DATASET_SOURCE_COCO_SAMPLES_H
#define PRONG_IO_DATASET_SOURCE_COCO_SAMPLES_H

#include "io/dataset/dataset.h"
#include "io/dataset/source/coco_file.h"

/* torchvision's weights name an unused id so. */
#define UNUSED_CATEGORY "N/A"

/* Starts as zeros. */
struct coco_samples {
    struct coco_file file;
    struct buffer images; /* for each sample, its index in the file, as size_t */
};

/* Reads dataset.annotations, and adds each sample's id in `base` to `ids`, as int64_t. Free the
 * result after a failure too. */
int coco_samples_find(struct coco_samples *samples, const struct dataset_settings *settings,
                      const struct dataset *base, struct buffer *ids, const struct logger *log,
                      struct prong_error *err);

/* Replaces the contents of `row` with a sample's row of OBJECTS_FIELD. */
int coco_samples_write_row(const struct coco_samples *samples, size_t sample, struct buffer *row,
                           struct prong_error *err);

/* Class n is the category whose id is n. */
int coco_samples_add_classes(const struct coco_samples *samples, struct catalog_builder *out,
                             struct prong_error *err);

void coco_samples_free(struct coco_samples *samples);

#endif
