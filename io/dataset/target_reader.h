/* Which targets a job has, and how a thread reads those of one sample. */
#ifndef PRONG_IO_DATASET_TARGET_READER_H
#define PRONG_IO_DATASET_TARGET_READER_H

#include "io/dataset/instance_mask.h"
#include "io/dataset/mask_reader.h"

/* The `source` of OBJECTS_FIELD and of MASK_FIELD from a folder: what became of empty images. */
#define EMPTY_IMAGES_KEPT "keep"
#define EMPTY_IMAGES_DROPPED "drop"

/* Those of dataset.targets, or else all that the dataset has. Fails if it lacks one, if a sample
 * lacks its mask, or if a key for targets does not apply. It looks at every sample. */
int dataset_target_kinds(const struct dataset *dataset, struct target_kinds *kinds,
                         struct prong_error *err);

/* Fails unless the size in an image's annotations is the one that the job sees. */
int objects_check_size(const struct dataset *dataset, struct extent stated, struct extent image,
                       struct prong_error *err);

/* One thread's state. Starts as zeros. */
struct target_reader {
    struct source_targets source;
    struct extent image;
    struct buffer boxes, labels, crowd, keypoints, shapes;
    struct instance_mask instance;
    struct mask_reader mask;
};

/* The image need not be open. `image` is its size as the recipe sees it. The result lasts until the
 * next call, and an instance's pixels lie in a `struct buffer`. The caller adds the image's name to
 * an error. */
struct source_targets *target_reader_open(struct target_reader *targets,
                                          struct dataset_reader *reader, struct target_kinds kinds,
                                          int64_t id, struct extent image, struct prong_error *err);

void target_reader_free(struct target_reader *targets);

#endif
