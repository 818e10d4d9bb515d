/* The samples of one tar in the WebDataset convention. A member's name is a key, which ends at the
 * first dot of its last component, and then a field: members with one key are one sample. */
#ifndef PRONG_IO_DATASET_SOURCE_WEBDATASET_H
#define PRONG_IO_DATASET_SOURCE_WEBDATASET_H

#include "io/dataset/settings.h"
#include "io/dataset/source/tar_members.h"

#define NO_MEMBER SIZE_MAX

struct tar_sample {
    size_t image, label; /* members; `label` may be NO_MEMBER */
};

/* Starts as zeros. */
struct tar_samples {
    struct buffer list; /* of struct tar_sample, in the order of their images */
    /* Images that are in no sample, and labels that have no image. */
    size_t unused_count, first_unused;
};

int webdataset_group(const struct names *members, const struct dataset_settings *settings,
                     struct tar_samples *samples, struct prong_error *err);

enum { MAX_LABEL_BYTES = 1024 };

/* Reads the label in a member's bytes. Returns 1, or 0 for JSON that has none, or -1. */
int webdataset_parse_label(char label[MAX_LABEL_BYTES], const char *member, const char *bytes,
                           size_t size, const char *json_key, struct prong_error *err);

#endif
