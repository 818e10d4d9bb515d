#include "src/engine/bad_budget.h"

#include <limits.h>

/* A share of a small dataset is less than one file, so any budget but 0 allows this many. */
enum { MIN_BUDGET = 10 };

int bad_budget_check(const struct dataset_settings *settings, int64_t count, int64_t bad,
                     struct prong_error *err)
{
    if (bad && settings->on_error == ON_ERROR_FAIL)
        return fail_bad_image(err, "the dataset has bad images; fix or remove them, or set "
                                   "dataset.on_error to replace");
    /* The margin keeps 0.29 of 100 from being 28. */
    int64_t share = (int64_t)(settings->bad_budget * (double)count + 1e-6);
    int64_t max = settings->bad_budget > 0 ? MAX(share, MIN_BUDGET) : 0;
    if (bad <= max)
        return 0;
    return fail_bad_image(
        err,
        "more than %lld of the %lld images are bad, which is past dataset.bad_budget "
        "(%g); fix or remove them, or raise the budget",
        (long long)max, (long long)count, settings->bad_budget);
}

int bad_image_warn(const struct logger *log, const struct dataset *dataset, int64_t id,
                   const char *reason, struct prong_error *err)
{
    char path[PATH_MAX];
    if (dataset_file_path(dataset, id, path, err) < 0)
        return -1;
    log_warning(log, "%s: bad image: %s; another stands in for it, with valid = 0", path, reason);
    return 0;
}
