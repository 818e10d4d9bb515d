/* The samples of one tar in the WebDataset convention. A member's name is a key, which ends at the
 * first dot of its last component, and then a field: members with one key are one sample. */
#ifndef PRONG_IO_DATASET_SOURCE_WEBDATASET_H
#define PRONG_IO_DATASET_SOURCE_WEBDATASET_H

#include "io/dataset/settings.h"
#include "io/dataset/source/tar_members.h"

#define NO_MEMBER SIZE_MAX

struct tar_sample {
    size_t image, label, mask; /* members; the last two may be NO_MEMBER */
    size_t first_source;       /* an index into `sources` */
};

/* Where a sample has one of the sources in dataset.fields. */
struct tar_source {
    size_t member;   /* may be NO_MEMBER */
    const char *key; /* in that member's JSON, or NULL for all of it */
};

/* Starts as zeros. */
struct tar_samples {
    struct buffer list;    /* of struct tar_sample, in the order of their images */
    struct buffer sources; /* of struct tar_source: for each sample, all in their order */
    /* Images that are in no sample, and labels that have no image. */
    size_t unused_count, first_unused;
};

int webdataset_group(const struct names *members, const struct dataset_settings *settings,
                     struct tar_samples *samples, struct prong_error *err);

void webdataset_samples_free(struct tar_samples *samples);

/* The ending of the masks' members, or NULL if dataset.masks is not set or names a folder. */
const char *webdataset_mask_ending(const struct dataset_settings *settings);

#endif
