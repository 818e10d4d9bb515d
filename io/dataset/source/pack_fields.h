/* dataset.fields on a pack, where it picks among the fields that were packed. */
#ifndef PRONG_IO_DATASET_SOURCE_PACK_FIELDS_H
#define PRONG_IO_DATASET_SOURCE_PACK_FIELDS_H

#include "io/dataset/settings.h"
#include "src/base/buffer.h"

/* Changes the description of a pack to what it would be had it been made with `settings->fields`.
 */
int pack_fields_pick(const struct dataset_settings *settings, struct buffer *description,
                     struct prong_error *err);

#endif
