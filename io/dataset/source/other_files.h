/* The files in a folder of images that are not samples, but may be meant as samples or labels. */
#ifndef PRONG_IO_DATASET_SOURCE_OTHER_FILES_H
#define PRONG_IO_DATASET_SOURCE_OTHER_FILES_H

#include "io/dataset/scan.h"
#include "io/dataset/settings.h"

enum other_kind {
    OTHER_IMAGE,   /* of an extension that ImageFolder does not take */
    OTHER_ARRAY,   /* in a folder that is scanned for images */
    OTHER_ARCHIVE, /* that has not been unpacked */
    OTHER_LIST,    /* whose name suggests labels */
    OTHER_SIDECAR, /* of a kind that often holds one image's labels */
    OTHER_KIND_COUNT,
};

/* Starts as zeros. */
struct other_files {
    struct {
        size_t count;
        char *first; /* the path that sorts first */
    } of[OTHER_KIND_COUNT];
};

/* Whether a member is an image of a kind that Prong cannot decode, or is an archive itself. */
bool other_files_hides_images(const char *name);

/* Counts the file `name` of a folder, if it is of one of those kinds. */
int other_files_add(struct other_files *files, const char *folder, const char *name,
                    struct prong_error *err);

/* Moves all of `from` to `files`. */
void other_files_merge(struct other_files *files, struct other_files *from);

/* Warns of what the finished scan leaves out or does not use. `top` has the files of the dataset's
 * own folder, and `below` the rest. */
int other_files_warn(struct other_files *top, struct other_files *below,
                     const struct dataset_settings *settings, struct scan_builder *builder,
                     struct prong_error *err);

void other_files_free(struct other_files *files);

/* Finds a list beside a folder that is named after it, such as train_labels.csv for train. `path`
 * holds PATH_MAX bytes. */
bool other_files_find_list(const char *folder, char *path);

#endif
