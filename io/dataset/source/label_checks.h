/* Tells the user how a dataset is labelled, and warns where that looks wrong. It needs only the
 * catalog, so it serves every source. Neither call says anything of a cache. */
#ifndef PRONG_IO_DATASET_SOURCE_LABEL_CHECKS_H
#define PRONG_IO_DATASET_SOURCE_LABEL_CHECKS_H

#include "io/dataset/label_origin.h"
#include "io/dataset/settings.h"
#include "io/pack/catalog.h"
#include "src/base/log.h"

/* Warns of no labels, one class, a class for nearly every sample, and names that are alike or are
 * numbers out of order. Call it before any subset is taken, since a small one often looks wrong. */
void label_checks_warn(const struct dataset_settings *settings, const struct catalog *catalog,
                       const struct label_origin *origin, const struct logger *log);

/* One line with the samples, the classes, the labels' origin and the fields. */
void dataset_summary_log(const struct dataset_settings *settings, const struct catalog *catalog,
                         const struct label_origin *origin, const struct logger *log);

#endif
