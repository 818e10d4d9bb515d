/* The `dataset` section of a job. */
#ifndef PRONG_IO_DATASET_SETTINGS_H
#define PRONG_IO_DATASET_SETTINGS_H

#include "src/job/fields.h"

enum on_error { ON_ERROR_REPLACE, ON_ERROR_FAIL };

struct dataset_settings {
    const char *path;
    const char *cache; /* may be NULL */
    enum on_error on_error;
    double bad_budget; /* the share of the files that may be bad */
    bool exif_orientation;
};

extern const struct dataset_settings dataset_defaults;

/* Their offsets are those of `struct job`. */
extern const struct field dataset_fields[];

#endif
