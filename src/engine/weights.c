#include "src/engine/weights.h"

#include "src/base/numbers.h"
#include "src/base/text.h"
#include "src/recipe/npy.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static int compare_labels(const void *a, const void *b)
{
    int64_t first = *(const int64_t *)a, second = *(const int64_t *)b;
    return (first > second) - (first < second);
}

/* How many of the sorted labels are below `label`, or also equal to it. */
static int64_t count_up_to(const int64_t *sorted, int64_t count, int64_t label, bool is_included)
{
    int64_t low = 0;
    for (int64_t high = count; low < high;) {
        int64_t middle = low + (high - low) / 2;
        if (sorted[middle] < label || (is_included && sorted[middle] == label))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static int balance(const struct catalog *catalog, double *weights, struct prong_error *err)
{
    int64_t count = catalog->count, *sorted = malloc((size_t)count * sizeof *sorted);
    if (!sorted)
        return fail_memory(err);
    memcpy(sorted, catalog->labels, (size_t)count * sizeof *sorted);
    qsort(sorted, (size_t)count, sizeof *sorted, compare_labels);
    bool has_labels = sorted[0] != NO_LABEL || sorted[count - 1] != NO_LABEL;
    for (int64_t id = 0; id < count; id++) {
        int64_t label = catalog->labels[id];
        weights[id] = id && label == catalog->labels[id - 1]
                          ? weights[id - 1]
                          : 1.0 / (double)(count_up_to(sorted, count, label, true) -
                                           count_up_to(sorted, count, label, false));
    }
    free(sorted);
    return has_labels ? 0
                      : fail_with(err, "the dataset has no labels to balance; set "
                                       "dataset.label_field, or name a field that holds weights");
}

static int read_file(const char *name, const struct catalog *catalog, struct attachments *files,
                     double *weights, struct prong_error *err)
{
    struct attachment file;
    struct npy_array array;
    if (attachments_get(files, name, &file, err) < 0)
        return -1;
    if (npy_parse(file.bytes, file.size, &array, err) < 0)
        return fail_in(err, "%s", name);
    bool fits = array.dimensions && array.shape[0] == catalog->count &&
                array.count == (size_t)catalog->count;
    for (size_t id = 0; fits && id < array.count; id++)
        weights[id] = array.values[id];
    free(array.values);
    char shape[128];
    return fits ? 0
                : fail_with(err,
                            "%s has the shape %s; save one weight for each of the %lld images that "
                            "the job selects, in the order of their ids",
                            name, npy_shape_text(&array, shape, sizeof shape),
                            (long long)catalog->count);
}

static int read_field(const char *name, const struct catalog *catalog, double *weights,
                      struct prong_error *err)
{
    const struct field_table *table = &catalog->fields;
    const struct sample_field *field = *name == '.' ? NULL : field_table_find(table, name);
    if (!field) {
        const char *choices[MAX_SAMPLE_FIELDS + 3] = {WEIGHTS_BALANCED, WEIGHTS_UNIFORM};
        char help[512];
        for (int i = 0, count = 2; i < table->count; i++)
            if (!field_is_internal(&table->field[i]))
                choices[count++] = table->field[i].name;
        return fail_with(err, "'%s' is neither a name in dataset.fields nor a .npy file; %s", name,
                         text_suggest(help, sizeof help, name, choices));
    }
    if (field->offsets || field->columns > 1)
        return fail_with(err, "the field '%s' holds %s; name one with a number for each image",
                         name, field->offsets ? "text" : "lists");
    for (int64_t id = 0; id < catalog->count; id++)
        weights[id] = field->type == VALUES_INT64 ? (double)((const int64_t *)field->values)[id]
                                                  : ((const double *)field->values)[id];
    return 0;
}

static int read_reals(const struct sampling *sampling, const struct catalog *catalog,
                      struct attachments *files, double *weights, struct prong_error *err)
{
    const char *name = sampling->weights;
    if (strcasecmp(name, WEIGHTS_BALANCED) == 0)
        return balance(catalog, weights, err);
    if (sampling_reads_file(sampling))
        return read_file(name, catalog, files, weights, err);
    if (strcasecmp(name, WEIGHTS_UNIFORM) != 0)
        return read_field(name, catalog, weights, err);
    for (int64_t id = 0; id < catalog->count; id++)
        weights[id] = 1;
    return 0;
}

static int make_whole(const struct catalog *catalog, const double *reals, uint64_t *weights,
                      struct prong_error *err)
{
    int64_t max_weight = (INT64_C(1) << 62) / catalog->count;
    double largest = 0, scale = (double)max_weight;
    for (int64_t id = 0; id < catalog->count; id++) {
        if (!isfinite(reals[id]) || reals[id] < 0)
            return fail_with(err, "the weight of %s (id %lld) is %s; make it a number of 0 or more",
                             catalog_name(catalog, id), (long long)id,
                             isnan(reals[id]) ? "missing"
                             : reals[id] < 0  ? "negative"
                                              : "infinite");
        largest = MAX(largest, reals[id]);
    }
    if (largest == 0)
        return fail_with(err, "all the weights are 0; give at least one image more");
    for (int64_t id = 0; id < catalog->count; id++)
        weights[id] = MAX((uint64_t)(reals[id] / largest * scale), (uint64_t)(reals[id] > 0));
    return 0;
}

int weights_read(const struct sampling *sampling, const struct catalog *catalog,
                 struct attachments *files, uint64_t *weights, struct prong_error *err)
{
    double *reals = calloc((size_t)catalog->count, sizeof *reals);
    if (!reals)
        return fail_memory(err);
    int result = read_reals(sampling, catalog, files, reals, err);
    if (result == 0)
        result = make_whole(catalog, reals, weights, err);
    free(reals);
    const struct node *key = node_find(sampling->node, "weights");
    if (result < 0 && key)
        node_add_location(key, err);
    return result;
}
