/* Warns where a dataset's labels look wrong. It needs only the catalog, so it serves every source.
 */
#ifndef PRONG_IO_DATASET_SOURCE_LABEL_CHECKS_H
#define PRONG_IO_DATASET_SOURCE_LABEL_CHECKS_H

#include "io/dataset/label_origin.h"
#include "io/dataset/settings.h"
#include "io/pack/catalog.h"
#include "src/base/log.h"

struct label_range {
    int64_t min, max;
    int64_t distinct; /* 0 if memory ran out */
};

struct label_range label_range_of(const struct catalog *catalog);

static inline bool label_range_has_labels(struct label_range range)
{
    return range.min != NO_LABEL || range.max != NO_LABEL;
}

enum label_check {
    CHECK_NO_LABELS = 1,
    CHECK_ONE_CLASS = 2,
    CHECK_MANY_CLASSES = 4, /* one for nearly every sample */
    CHECK_SIMILAR_NAMES = 8,
    CHECK_NUMERIC_NAMES = 16, /* that sort as text */
    CHECK_ALL = 31,
};

/* Makes the `wanted` checks, and returns those that have warned. */
int label_checks_warn(const struct dataset_settings *settings, const struct catalog *catalog,
                      const struct label_origin *origin, int wanted, const struct logger *log);

#endif
