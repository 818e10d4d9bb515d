/* A pack's labels are fixed when it is made. These compare a job's keys with the pack's notes. */
#ifndef PRONG_IO_DATASET_SOURCE_PACK_LABELS_H
#define PRONG_IO_DATASET_SOURCE_PACK_LABELS_H

#include "io/dataset/label_origin.h"
#include "io/dataset/settings.h"
#include "io/pack/index.h"
#include "src/base/log.h"

struct label_origin pack_labels_origin(const struct pack_index *index);

/* Fails if dataset.label_field or image_field asks for other samples than the pack has. Warns where
 * that cannot be known, and of a dataset.labels that has no effect. */
int pack_labels_check(const struct dataset_settings *settings, const struct pack_index *index,
                      const struct logger *log, struct prong_error *err);

#endif
