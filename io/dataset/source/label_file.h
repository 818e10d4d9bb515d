/* A file that labels a folder of images: line i, or value i of a .npy file, is the label of sample
 * i. */
#ifndef PRONG_IO_DATASET_SOURCE_LABEL_FILE_H
#define PRONG_IO_DATASET_SOURCE_LABEL_FILE_H

#include "io/dataset/settings.h"
#include "src/base/buffer.h"
#include "src/base/log.h"

/* Labels the scan in `block`, which has no labels, from the file that dataset.label_field names. */
int label_file_apply(const struct dataset_settings *settings, struct buffer *block,
                     const struct logger *log, struct prong_error *err);

#endif
