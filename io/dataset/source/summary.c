#include "io/dataset/source/summary.h"

#include "io/dataset/arrays.h"
#include "io/dataset/source/label_checks.h"
#include "io/dataset/source/pack_labels.h"
#include "src/base/text.h"

#include <string.h>

static struct label_origin origin_of(const struct dataset *dataset)
{
    struct label_origin origin;
    if (dataset->members)
        origin = origin_of(dataset->members);
    else if (dataset->scan.header)
        origin = label_origin_checked(&dataset->scan.header->labels);
    else
        origin = pack_labels_origin(&dataset->index);
    for (int i = 1; dataset->members && i < dataset->member_count; i++) {
        struct label_origin other = origin_of(&dataset->members[i]);
        origin.is_settled &= other.is_settled;
        if (strcmp(other.description, origin.description) != 0)
            label_origin_set(&origin, NULL, "each of the %d paths", dataset->member_count);
    }
    if (!*origin.description)
        label_origin_set(&origin, NULL, "the dataset");
    return origin;
}

static int check(const struct dataset *dataset, int wanted, const struct logger *log)
{
    struct label_origin origin = origin_of(dataset);
    return label_checks_warn(&dataset->settings, &dataset->catalog, &origin, wanted, log);
}

/* A small subset often looks wrong, so each path is judged as a whole. One of several may rightly
 * hold one class. */
static void check_selection(const struct dataset *view, const struct logger *log)
{
    const struct dataset_settings *settings = &view->settings;
    int warned = 0, wanted = view->member_count == 1 ? CHECK_ALL : CHECK_ALL & ~CHECK_ONE_CLASS;
    for (int i = 0; i < view->member_count; i++)
        warned |= check(&view->members[i], wanted & ~warned, log);
    bool is_subset = settings->select || settings->split || settings->limit;
    if (view->member_count > 1)
        check(view, (CHECK_SIMILAR_NAMES | (is_subset ? 0 : CHECK_ONE_CLASS)) & ~warned, log);
}

static const char *plural(int64_t count, const char *ending)
{
    return count == 1 ? "" : ending;
}

static void log_summary(const struct dataset *dataset, const struct label_origin *origin,
                        const struct logger *log)
{
    const struct dataset_settings *settings = &dataset->settings;
    const struct catalog *catalog = &dataset->catalog;
    const struct array_kinds *arrays = dataset_arrays(dataset);
    struct label_range range = label_range_of(catalog);
    int64_t classes = catalog->class_count ? catalog->class_count : range.distinct;
    char line[1024] = "", kinds[ARRAY_KINDS_TEXT];
    if (arrays)
        text_append(line, sizeof line, " (%s)", array_kinds_text(arrays, kinds));
    if (label_range_has_labels(range)) {
        text_append(line, sizeof line, " in %lld class%s", (long long)classes,
                    plural(classes, "es"));
        if (!catalog->class_count && classes > 1)
            text_append(line, sizeof line, " (%lld to %lld)", (long long)range.min,
                        (long long)range.max);
        text_append(line, sizeof line, ", with labels from %s", origin->description);
    } else if (!arrays ||
               !(arrays->role[ROLE_MASK].is_present || arrays->role[ROLE_TARGET].is_present ||
                 field_table_find(&catalog->fields, "label"))) {
        text_append(line, sizeof line, ", with no labels");
    }
    if (settings->annotations || settings->masks)
        text_append(line, sizeof line, "; targets from %s%s%s",
                    settings->annotations ? settings->annotations : "",
                    settings->annotations && settings->masks ? " and " : "",
                    settings->masks ? settings->masks : "");
    static const char *const types[] = {[VALUES_TEXT] = "text",
                                        [VALUES_INT64] = "int64",
                                        [VALUES_FLOAT64] = "float64",
                                        [VALUES_BYTES] = "bytes"};
    for (int f = 0, shown = 0; f < catalog->fields.count; f++) {
        const struct sample_field *field = &catalog->fields.field[f];
        if (field_is_internal(field))
            continue;
        text_append(line, sizeof line, "%s%s (", shown++ ? ", " : "; fields: ", field->name);
        if (field->columns)
            text_append(line, sizeof line, "%d x ", field->columns);
        text_append(line, sizeof line, "%s)", types[field->type]);
    }
    log_info(log, "dataset: %lld sample%s%s", (long long)catalog->count,
             plural(catalog->count, "s"), line);
}

void dataset_log_summary(const struct dataset *dataset, const struct logger *log)
{
    if (dataset->settings.is_cache)
        return;
    if (dataset->is_selection)
        check_selection(dataset, log);
    else
        check(dataset, CHECK_ALL, log);
    struct label_origin origin = origin_of(dataset);
    log_summary(dataset, &origin, log);
}
