/* The `dataset` section of a job. */
#ifndef PRONG_IO_DATASET_SETTINGS_H
#define PRONG_IO_DATASET_SETTINGS_H

#include "src/config/fields.h"

enum on_error { ON_ERROR_REPLACE, ON_ERROR_FAIL };

enum dataset_format {
    FORMAT_AUTO,
    FORMAT_FOLDERS,
    FORMAT_LIST,
    FORMAT_TAR,
    FORMAT_CIFAR10,
    FORMAT_CIFAR100,
    FORMAT_IDX,
    FORMAT_PARQUET,
    FORMAT_ZIP,
    FORMAT_NPY,
    FORMAT_HDF5,
};

static inline bool format_is_array(enum dataset_format format)
{
    return format == FORMAT_NPY || format == FORMAT_HDF5;
}

enum label_kind { LABELS_AUTO, LABELS_NUMBERS, LABELS_NAMES, LABELS_NONE };
enum keep_choice { CHOICE_AUTO, CHOICE_DROP, CHOICE_KEEP };
enum image_depth { DEPTH_AUTO, DEPTH_8, DEPTH_FULL };
enum list_separator {
    SEPARATOR_AUTO,
    SEPARATOR_TAB,
    SEPARATOR_COMMA,
    SEPARATOR_SEMICOLON,
    SEPARATOR_SPACE
};

#define IMAGE_FIELD_ALL "all"
#define LABEL_FIELD_FOLDER "folder"
#define LABEL_FIRST_WORD ":first_word"

extern const char *const dataset_format_names[];

/* docs/datasets.md explains each. Any pointer but `path` may be NULL. */
struct dataset_settings {
    const char *path;         /* the first, if there are several */
    const struct node *paths; /* as the job has it: text, or a list of texts */
    const char *cache, *scans;
    enum on_error on_error;
    double bad_budget;                           /* the share of the files that may be bad */
    bool exif_orientation, has_exif_orientation; /* the second: whether the job gives the key */

    /* docs/arrays.md explains these. */
    enum image_depth depth;
    const char *axes;
    int64_t steps_ahead; /* 0 for none */

    enum dataset_format format;
    enum label_kind labels;
    const struct node *classes;
    const char *image_field, *label_field;
    const struct node *fields; /* for field_specs.h */

    /* docs/detection.md explains these. `crowds` and `targets` apply as a sample is read. */
    const char *annotations, *masks;
    const char *image_suffix, *mask_suffix;
    enum keep_choice crowds, empty_images;
    const struct node *targets;

    const struct node *select, *split;
    int64_t limit; /* 0 for none */

    /* Of a list. */
    const char *root, *suffix;
    enum list_separator separator;
    bool has_header; /* even if the first row does not look like one */

    /* Not a key. Relative paths are joined to it, for a process that may change its own. */
    const char *working_folder;
    /* Nor are these. The first stands for LABEL_FIRST_WORD, once that is cut from `label_field`. */
    bool label_is_first_word;
    bool is_joined; /* it is one of several paths, so a key may be meant for another */
    bool is_cache;  /* a copy of a dataset that has been described to the user already */
};

extern const struct dataset_settings dataset_defaults;

/* One of the two keys that pair images with masks, or NULL if neither is set. */
static inline const char *dataset_suffix_key(const struct dataset_settings *settings)
{
    return settings->mask_suffix ? "mask_suffix" : settings->image_suffix ? "image_suffix" : NULL;
}

/* Checks what `fields_read` has stored, and sets `path`. */
int dataset_settings_complete(struct dataset_settings *settings, struct prong_error *err);

/* The settings for reading the pack at `path`. It was made with `settings`, so their keys for
 * labels have been applied already. */
struct dataset_settings dataset_settings_of_pack(const struct dataset_settings *settings,
                                                 const char *path);

/* For a failure to load a dataset. Puts "dataset.path: " before a message that is not already
 * about a key, and returns -1. */
int fail_in_dataset(struct prong_error *err);

/* Expands "~/" in each key of a job's tree that may name a file. */
int dataset_expand_home(struct node *tree, struct prong_error *err);

/* The tree of a command with no job: dataset.path, and --set `assignments`, which must outlive it.
 * The caller frees `*tree`, also after a failure. */
int dataset_make_tree(const char *path, const char *const *assignments, int assignment_count,
                      struct node **tree, struct prong_error *err);

extern const struct field dataset_fields[];

#endif
