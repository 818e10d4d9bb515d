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

/* For reading the pack at `path`, which was made with `settings` and so has their labels. */
struct dataset_settings dataset_settings_of_pack(const struct dataset_settings *settings,
                                                 const char *path);

/* The settings of a command with no job: `path`, and --set `assignments` of dataset keys, which
 * must outlive them. Their text lives in `*tree`, which the caller frees, also after a failure. */
int dataset_settings_read(struct dataset_settings *settings, const char *path,
                          const char *const *assignments, int assignment_count, struct node **tree,
                          struct prong_error *err);

/* Their offsets are those of `struct job`. */
extern const struct field dataset_fields[];

#endif
