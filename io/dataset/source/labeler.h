/* Turns the labels that a source spells out into numbers. They are all numbers, or all names, which
 * are numbered in their sorted order as class folders are. */
#ifndef PRONG_IO_DATASET_SOURCE_LABELER_H
#define PRONG_IO_DATASET_SOURCE_LABELER_H

#include "io/dataset/scan.h"
#include "io/dataset/settings.h"
#include "io/dataset/source/names.h"

struct labeler {
    enum label_kind requested, found;
    bool takes_first_word;
    bool has_decimal_comma; /* elsewhere "3,0" is more likely two labels */
    char first[64];         /* the label that decided `found` */
    struct name_set classes;
};

static inline struct labeler labeler_of(const struct dataset_settings *settings)
{
    return (struct labeler){.requested = settings->labels,
                            .takes_first_word = settings->label_is_first_word};
}

/* A name's label is provisional until `labeler_finish`. The caller adds the location to an
 * error. */
int labeler_read(struct labeler *labeler, const char *text, int64_t *label,
                 struct prong_error *err);

/* Adds the classes to `sorted`, if there are names, and makes `count` labels final. */
int labeler_sort(const struct labeler *labeler, int64_t *labels, size_t count, struct names *sorted,
                 struct prong_error *err);

/* Adds the classes, if there are names, and gives the samples their final labels. */
int labeler_finish(struct labeler *labeler, struct scan_builder *scan, struct prong_error *err);

void labeler_free(struct labeler *labeler);

/* Takes "3", and also "3.0" and "3.000000e+00", as pandas and NumPy write it. */
bool label_parse_number(const char *text, int64_t *number);

/* Whether a heading or a key is one that labels usually have, such as "Class ID". */
bool label_is_heading(const char *heading);

/* The last folder of a path, or NULL if it has none. `folder` holds PATH_MAX bytes. */
const char *label_of_folder(char *folder, const char *path);

#endif
