/* How the name of an image leads to that of its mask. */
#ifndef PRONG_IO_DATASET_SOURCE_MASK_NAMES_H
#define PRONG_IO_DATASET_SOURCE_MASK_NAMES_H

#include "io/dataset/source/names.h"

/* Copies `name` to `stem`, of PATH_MAX bytes, without its extension and its `suffix`. That may be
 * NULL, and may include the extension. Returns whether the name has the suffix. */
bool name_cut_suffix(char *stem, const char *name, const char *suffix);

/* For images of which none has a mask with its stem. Fails with the keys that would pair them, if
 * the names show any. */
int mask_names_refuse_suffixes(const struct names *images, const struct names *masks,
                               struct prong_error *err);

#endif
