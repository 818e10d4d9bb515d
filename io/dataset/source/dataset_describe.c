#include "io/dataset/source/describe.h"

#include "io/dataset/source/label_checks.h"

int dataset_describe(const struct dataset_settings *settings, struct buffer *description,
                     const struct logger *log, struct prong_error *err)
{
    struct catalog catalog;
    struct label_origin origin;
    if (path_describe(settings, description, log, err) < 0 ||
        description_open(description, &catalog, &origin, err) < 0)
        return -1;
    label_checks_warn(settings, &catalog, &origin, log);
    dataset_summary_log(settings, &catalog, &origin, log);
    return 0;
}
