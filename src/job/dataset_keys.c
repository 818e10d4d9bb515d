#include "src/job/job.h"

#define AT(member) offsetof(struct job, dataset.member)

static const char *const on_error_names[] = {"replace", "fail", NULL};

const struct dataset_settings dataset_defaults = {.bad_budget = 0.01};

const struct field dataset_fields[] = {
    {"path", FIELD_TEXT, AT(path), .required = true},
    {"on_error", FIELD_CHOICE, AT(on_error), .choices = on_error_names},
    {"bad_budget", FIELD_NUMBER, AT(bad_budget), .most = 1},
    {"exif_orientation", FIELD_SWITCH, .offset = AT(exif_orientation)},
    {"cache", FIELD_TEXT, .offset = AT(cache)},
    {0},
};
