#ifndef PRONG_ENGINE_BAD_BUDGET_H
#define PRONG_ENGINE_BAD_BUDGET_H

#include "io/dataset/dataset.h"
#include "src/base/log.h"

/* Fails if `bad` of `count` images are more than dataset.on_error and dataset.bad_budget allow. */
int bad_budget_check(const struct dataset_settings *settings, int64_t count, int64_t bad,
                     struct prong_error *err);

/* The warning for a bad image that another has replaced. */
int bad_image_warn(const struct logger *log, const struct dataset *dataset, int64_t id,
                   const char *reason, struct prong_error *err);

#endif
