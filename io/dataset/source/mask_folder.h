/* Pairs images with the PNG files of a folder that have their stems. */
#ifndef PRONG_IO_DATASET_SOURCE_MASK_FOLDER_H
#define PRONG_IO_DATASET_SOURCE_MASK_FOLDER_H

#include "io/dataset/dataset.h"
#include "io/dataset/source/names.h"

/* Starts as zeros. */
struct mask_folder {
    struct names files;
    struct buffer matches; /* an int64_t for each image */
};

/* `ids` are of the images in `base`, as int64_t. Free the result after a failure too. */
int mask_folder_match(struct mask_folder *masks, const struct dataset_settings *settings,
                      const struct dataset *base, const struct buffer *ids,
                      struct prong_error *err);

/* The mask of image `index` of those, within the folder. It is "" if there is none, and NULL if the
 * image is itself one of the masks, and so no sample. */
const char *mask_folder_name(const struct mask_folder *masks, size_t index);

void mask_folder_free(struct mask_folder *masks);

#endif
