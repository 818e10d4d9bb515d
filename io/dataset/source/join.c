#include "io/dataset/source/join.h"

#include "io/dataset/repeats.h"
#include "io/dataset/source/array_join.h"
#include "io/dataset/source/join_classes.h"
#include "src/base/files.h"

#include <stdlib.h>
#include <string.h>

/* A pack has its source's real path, which need not exist on this machine. */
static const char *real_folder(const struct dataset *dataset, char *folder)
{
    int64_t id = 0;
    if (dataset_stored(dataset, &id)->pack || !realpath(dataset->source, folder))
        snprintf(folder, PATH_MAX, "%s", dataset->source);
    return folder;
}

/* Cuts `root` to the components that `folder` starts with. */
static void keep_common_parent(char *root, const char *folder)
{
    size_t length = 0;
    for (size_t at = 0;; at++) {
        if ((!root[at] || root[at] == '/') && (!folder[at] || folder[at] == '/'))
            length = at;
        if (!root[at] || root[at] != folder[at])
            break;
    }
    root[MAX(length, (size_t)(*root == '/'))] = '\0';
}

static int find_prefixes(struct join *join, struct prong_error *err)
{
    char folder[PATH_MAX], prefix[PATH_MAX];
    real_folder(join->members, join->root);
    for (int m = 1; m < join->count; m++)
        keep_common_parent(join->root, real_folder(&join->members[m], folder));
    for (int m = 0; m < join->count; m++) {
        const char *rest = real_folder(&join->members[m], folder);
        if (strncmp(rest, join->root, strlen(join->root)) == 0)
            rest += strlen(join->root);
        rest += *rest == '/';
        if (path_format(prefix, err, "%s%s", rest, *rest ? "/" : "") < 0 ||
            names_add(&join->prefixes, prefix, err) < 0)
            return -1;
    }
    return 0;
}

static int fail_missing_field(const struct sample_field *field, const struct dataset *with,
                              const struct dataset *without, struct prong_error *err)
{
    if (field_is_internal(field))
        return fail_with(err,
                         "%s has boxes or masks that %s lacks; pack each with the same "
                         "dataset.annotations and dataset.masks, and join the packs",
                         with->path, without->path);
    return fail_with(err,
                     "%s has the field '%s', which %s lacks; name in dataset.fields only those "
                     "that every path has, or set it to {} for none",
                     with->path, field->name, without->path);
}

static int merge_field(struct sample_field *field, const struct dataset *first,
                       const struct dataset *member, const struct logger *log,
                       struct prong_error *err)
{
    const struct sample_field *own = field_table_find(&member->catalog.fields, field->name);
    if (!own)
        return fail_missing_field(field, first, member, err);
    if (!own->offsets != !field->offsets)
        return fail_with(err,
                         "the field '%s' holds text in %s and numbers in %s; give it a type in "
                         "dataset.fields, as in {from: ..., type: text}",
                         field->name, (own->offsets ? member : first)->path,
                         (own->offsets ? first : member)->path);
    if (own->columns != field->columns)
        return fail_with(err,
                         "the field '%s' has %d numbers for each sample in %s and %d in %s; leave "
                         "it out of dataset.fields, or take it from the same columns",
                         field->name, MAX(field->columns, 1), first->path, MAX(own->columns, 1),
                         member->path);
    if (own->type != field->type && field->type != VALUES_FLOAT64)
        log_warning(log,
                    "the field '%s' holds whole numbers in %s, and fractions or missing values in "
                    "%s, so all are float64; give it a type in dataset.fields",
                    field->name, first->path, member->path);
    if (own->type != field->type)
        field->type = VALUES_FLOAT64;
    if (!field_is_internal(field) && strcmp(own->source, field->source) != 0)
        log_warning(log,
                    "the field '%s' comes from %.200s in %s, and from %.200s in %s; if those mean "
                    "different things, leave it out of dataset.fields",
                    field->name, field->source, first->path, own->source, member->path);
    return 0;
}

static int merge_fields(struct join *join, const struct logger *log, struct prong_error *err)
{
    const struct dataset *first = join->members;
    join->fields = first->catalog.fields;
    for (const struct dataset *member = first + 1; member < first + join->count; member++) {
        const struct field_table *own = &member->catalog.fields;
        for (int f = 0; f < own->count; f++)
            if (!field_table_find(&join->fields, own->field[f].name))
                return fail_missing_field(&own->field[f], member, first, err);
        for (int f = 0; f < join->fields.count; f++)
            if (merge_field(&join->fields.field[f], first, member, log, err) < 0)
                return -1;
    }
    return 0;
}

static int write_path(const void *join, int64_t row, char *key, struct prong_error *err)
{
    return join_path(join, row, key, err);
}

static int warn_of_overlap(const struct join *join, const struct logger *log,
                           struct prong_error *err)
{
    struct buffer repeats = {0};
    int result = repeats_find(join->rows, write_path, join, &repeats, err);
    const int64_t *first = (const int64_t *)repeats.data;
    int64_t count = 0, example = 0;
    for (int m = 1; result == 0 && m < join->count; m++)
        for (int64_t row = join->first_row[m]; row < join->first_row[m + 1]; row++)
            if (first[row] < join->first_row[m] && count++ == 0)
                example = row;
    char path[PATH_MAX];
    if (count && (result = join_path(join, example, path, err)) == 0)
        log_warning(log,
                    "%lld samples are images of an earlier path too, such as %s of %s, and so come "
                    "twice in an epoch; if that is not meant, check dataset.path",
                    (long long)count, path,
                    join->members[sample_ref_member(join_ref(join, example))].path);
    buffer_free(&repeats);
    return result;
}

int join_open(struct join *join, const struct dataset *members, int count, const struct logger *log,
              struct prong_error *err)
{
    *join = (struct join){.members = members,
                          .count = count,
                          .first_row = calloc((size_t)count + 1, sizeof(int64_t))};
    if (!join->first_row)
        return fail_memory(err);
    for (int m = 0; m < count; m++)
        join->first_row[m + 1] = join->rows += members[m].catalog.count;
    join->labels = malloc((size_t)MAX(join->rows, 1) * sizeof *join->labels);
    if (!join->labels)
        return fail_memory(err);
    if (array_join_check(members, count, err) < 0 || find_prefixes(join, err) < 0 ||
        merge_fields(join, log, err) < 0 ||
        join_classes(members, count, &join->classes, join->labels, log, err) < 0)
        return -1;
    return count > 1 ? warn_of_overlap(join, log, err) : 0;
}

void join_close(struct join *join)
{
    free(join->first_row);
    free(join->labels);
    names_free(&join->prefixes);
    names_free(&join->classes);
}

int64_t join_ref(const struct join *join, int64_t row)
{
    int low = 0;
    for (int high = join->count; high - low > 1;) {
        int middle = (low + high) / 2;
        *(row < join->first_row[middle] ? &high : &low) = middle;
    }
    return sample_ref(low, row - join->first_row[low]);
}

/* Writes the row's name after `length` bytes of `text`, or in their place if it is absolute. */
static int write_name(const struct join *join, int64_t row, char *text, size_t length,
                      struct prong_error *err)
{
    int64_t ref = join_ref(join, row);
    int member = sample_ref_member(ref);
    const char *name = catalog_name(&join->members[member].catalog, sample_ref_id(ref));
    const char *prefix = *name == '/' ? "" : names_at(&join->prefixes, (size_t)member);
    length = *name == '/' ? 0 : length;
    if (length + strlen(prefix) + strlen(name) >= PATH_MAX)
        return fail_with(err, "the path of %.200s... is too long", name);
    stpcpy(stpcpy(text + length, prefix), name);
    return 0;
}

int join_name(const struct join *join, int64_t row, char *name, struct prong_error *err)
{
    return write_name(join, row, name, 0, err);
}

int join_path(const struct join *join, int64_t row, char *path, struct prong_error *err)
{
    char *end = stpcpy(path, join->root);
    *end++ = '/';
    if (write_name(join, row, path, (size_t)(end - path), err) < 0)
        return -1;
    path_tidy(path);
    return 0;
}

static int add_field(const struct join *join, const struct sample_field *field, const int64_t *rows,
                     int64_t count, struct field_builder *builder, struct prong_error *err)
{
    int index = field_builder_declare(builder, field->name, field->source, field->type, err);
    const struct sample_field *from = NULL;
    int member = -1;
    for (int64_t i = 0; index >= 0 && i < count; i++) {
        int64_t ref = join_ref(join, rows[i]);
        if (sample_ref_member(ref) != member) {
            member = sample_ref_member(ref);
            from = field_table_find(&join->members[member].catalog.fields, field->name);
        }
        if (field_builder_add_row(builder, index, from, sample_ref_id(ref), err) < 0)
            return -1;
    }
    return MIN(index, 0);
}

int join_catalog(const struct join *join, const int64_t *rows, int64_t count,
                 struct catalog_builder *catalog, struct prong_error *err)
{
    char name[PATH_MAX];
    for (size_t label = 0; label < names_count(&join->classes); label++)
        if (catalog_add_class(catalog, names_at(&join->classes, label), err) < 0)
            return -1;
    for (int64_t i = 0; i < count; i++) {
        int64_t row = rows[i];
        if (join_name(join, row, name, err) < 0 ||
            catalog_add_sample(catalog, name, join->labels[row], err) < 0)
            return -1;
    }
    for (int f = 0; f < join->fields.count; f++)
        if (strcmp(join->fields.field[f].name, ARRAY_FIELD) != 0 &&
            add_field(join, &join->fields.field[f], rows, count, &catalog->fields, err) < 0)
            return -1;
    return 0;
}
