#include "io/dataset/source/array_scan.h"

#include "io/dataset/source/array_survey.h"
#include "src/base/bulk.h"
#include "src/base/files.h"
#include "src/base/stop.h"

#include <stdlib.h>
#include <string.h>

#define LABEL_VECTOR_FIELD "label"

struct array_scan {
    struct dataset base;
    struct array_layout layout;
    struct array_survey survey;
    struct scan_builder builder;
    int field[MAX_SAMPLE_FIELDS + 2]; /* of each target, or -1 */
    int array_field;
    const struct array_target *labels;
    bool has_label_field; /* some target is that key's, whatever it holds */
    bool has_file_labels; /* those of the base count */
    struct buffer row;
};

bool array_files_match(const struct file_set *files, const struct dataset_settings *settings)
{
    const char *name = names_at(&files->names, 0);
    char path[PATH_MAX], head[8];
    struct prong_error ignored;
    struct stat status;
    if (settings->format != FORMAT_AUTO)
        return format_is_array(settings->format);
    if (name_is_array(name) || (settings->depth == DEPTH_FULL && name_is_image(name)))
        return true;
    if (file_set_path(files, 0, path, &ignored) < 0 || stat(path, &status) < 0 ||
        !S_ISREG(status.st_mode))
        return false;
    file_read_text(path, head, sizeof head);
    return strncmp(head, NPY_MAGIC, strlen(NPY_MAGIC)) == 0 ||
           strncmp(head, "\x89HDF", strlen("\x89HDF")) == 0;
}

int array_files_scan(const struct file_set *files, struct scan_builder *builder,
                     struct prong_error *err)
{
    builder->header.folders_up = files->folders_up;
    builder->header.flags = SCAN_OF_ARRAYS;
    for (size_t i = 0; i < names_count(&files->names); i++)
        if (catalog_add_sample(&builder->catalog, names_at(&files->names, i), NO_LABEL, err) < 0)
            return -1;
    return 0;
}

bool array_scan_applies(const struct scan *scan, const struct dataset_settings *settings)
{
    if (scan->header->kind > SCAN_MEMBERS)
        return false;
    return settings->depth == DEPTH_FULL || scan->header->flags & SCAN_OF_ARRAYS ||
           (scan->header->kind == SCAN_FILES && name_is_array(catalog_name(&scan->catalog, 0)));
}

static const char *file_name(const struct array_scan *scan, size_t file)
{
    return catalog_name(&scan->base.catalog, array_layout_id(&scan->layout, file));
}

/* A folder often holds the stacks of several splits. */
static int check_one_set(const struct array_scan *scan, struct prong_error *err)
{
    const struct dataset *base = &scan->base;
    const char *first = file_name(scan, 0);
    if (!base->scan.input_count ||
        base->catalog.labels[array_layout_id(&scan->layout, 0)] != NO_LABEL)
        return 0;
    for (size_t file = 1; file < array_layout_files(&scan->layout); file++)
        if (!names_differ_only_in_digits(first, file_name(scan, file)))
            return fail_with(err,
                             "%s holds %s and %s, which may be of different splits, or inputs and "
                             "targets; name the files that you want by a pattern, such as '%s/*%s'",
                             base->path, first, file_name(scan, file), base->path,
                             strrchr(first, '.') ? strrchr(first, '.') : "");
    return 0;
}

/* One file of targets has no names, so nothing but its length shows whose they are. */
static int warn_of_unnamed_rows(struct array_scan *scan, const struct array_target *target,
                                struct prong_error *err)
{
    const struct dataset_settings *settings = &scan->base.settings;
    const struct array_origin *origin = &target->origin;
    if (!origin->has_own_file || origin->pairing.has_key)
        return 0;
    if (settings->is_joined && !origin->pairing.is_from_source)
        return scan_warn(
            &scan->builder, err,
            "dataset.%s: %s gives every path the same targets, from its first row; if each has its "
            "own, name them by a pattern, or by their path from each dataset's folder",
            target->key, target->text);
    for (size_t file = 1;
         settings->labels == LABELS_AUTO && file < array_layout_files(&scan->layout); file++)
        if (name_has_longer_number(file_name(scan, file - 1), file_name(scan, file)))
            return scan_warn(
                &scan->builder, err,
                "dataset.%s: the files are in the order of their names as text, so the rows of %s "
                "go to %s and then to %s; if the rows go by the numbers, give dataset.path a range "
                "such as {0..99}, or else set dataset.labels to numbers",
                target->key, target->text, file_name(scan, file - 1), file_name(scan, file));
    return 0;
}

static int add_stacks(struct array_scan *scan, struct array_origin *origin, enum sample_role role,
                      struct prong_error *err)
{
    size_t files = array_layout_files(&scan->layout);
    origin->first_input =
        (uint32_t)(scan->builder.section[SCAN_INPUTS].size / sizeof(struct scan_input));
    for (size_t file = 0; file < files; file++) {
        char path[PATH_MAX], real[PATH_MAX];
        const char *name = file_name(scan, file);
        if (origin->has_own_file) {
            if (array_origin_path(origin, &scan->base, name, path, err) < 0)
                return -1;
            /* One beside its input is named from there, since ranks may each have a copy. */
            size_t length = strlen(scan->base.source);
            bool is_beside = strncmp(path, scan->base.source, length) == 0 && path[length] == '/';
            name = is_beside ? path + length + strspn(path + length, "/") : realpath(path, real);
        }
        if (!name)
            return fail_errno(err, "open", path);
        if (scan_add_input(&scan->builder, name, scan->survey.inputs[role * files + file], err) < 0)
            return -1;
    }
    return 0;
}

static int add_origins(struct array_scan *scan, struct prong_error *err)
{
    const struct array_layout *layout = &scan->layout;
    struct array_origin origins[ROLE_COUNT] = {layout->input};
    for (int t = 0; t < layout->target_count; t++)
        if (layout->targets[t].role != ROLE_INPUT)
            origins[layout->targets[t].role] = layout->targets[t].origin;
    for (enum sample_role role = 0; layout->input.axes.is_stacked && role < ROLE_COUNT; role++)
        if ((role == ROLE_INPUT || origins[role].has_own_file) &&
            add_stacks(scan, &origins[role], role, err) < 0)
            return -1;
    return bulk_append(&scan->builder.section[SCAN_ARRAY_ORIGINS], origins, sizeof origins, err);
}

static int copy_sections(struct array_scan *scan, struct prong_error *err)
{
    const struct scan *base = &scan->base.scan;
    const void *starts[SCAN_SECTION_COUNT] = {[SCAN_INPUTS] = base->inputs,
                                              [SCAN_NAMES] = base->names,
                                              [SCAN_WARNINGS] = base->warnings,
                                              [SCAN_LOCATIONS] = base->locations,
                                              [SCAN_INLINE_PIXELS] = base->inline_pixels,
                                              [SCAN_CODINGS] = base->codings};
    bool is_stacked = scan->layout.input.axes.is_stacked;
    scan->builder.header = *base->header;
    if (is_stacked)
        scan->builder.header.kind = SCAN_STACKS;
    for (int s = 0; s < SCAN_SECTION_COUNT; s++)
        if (starts[s] && (!is_stacked || s == SCAN_WARNINGS) &&
            bulk_append(&scan->builder.section[s], starts[s], base->header->section_bytes[s], err) <
                0)
            return -1;
    return 0;
}

static const struct field_spec *find_label_spec(const struct field_specs *specs)
{
    for (int i = 0; i < specs->count; i++)
        if (strcmp(specs->spec[i].name, LABEL_VECTOR_FIELD) == 0)
            return &specs->spec[i];
    return NULL;
}

/* The base's fields keep their indices. */
static int declare_fields(struct array_scan *scan, struct prong_error *err)
{
    const struct field_table *table = &scan->base.catalog.fields;
    struct field_builder *fields = &scan->builder.catalog.fields;
    char text[ARRAY_KINDS_TEXT];
    for (const struct sample_field *field = table->field; field < table->field + table->count;
         field++)
        if (field_builder_declare(fields, field->name, field->source, field->type, err) < 0)
            return -1;
    for (int t = 0; t < scan->layout.target_count; t++) {
        const struct array_target *target = &scan->layout.targets[t];
        const struct field_spec *spec = target->spec;
        scan->field[t] = -1;
        if (!spec && strcmp(target->key, "label_field") == 0) {
            scan->has_label_field = true;
            label_origin_set(&scan->builder.header.labels, target->text, "%s", target->text);
        }
        if (target->role != ROLE_INPUT)
            continue;
        if (!spec && !target->is_float && !target->columns) {
            scan->labels = target;
            scan->builder.header.labels.kind = LABELS_NUMBERS;
            continue;
        }
        const struct field_spec *namesake = spec ? NULL : find_label_spec(&scan->layout.specs);
        if (namesake && strcmp(namesake->first->text, target->text) == 0)
            continue;
        if (namesake)
            return fail_with(err,
                             "the target %s arrives as the field '" LABEL_VECTOR_FIELD
                             "', and dataset.fields has one of that name; rename that",
                             target->text);
        char *source = spec ? field_spec_source(spec) : strdup(LABEL_VECTOR_FIELD);
        enum value_type type = spec && spec->type ? spec->type
                               : target->is_float ? VALUES_FLOAT64
                                                  : VALUES_INT64;
        scan->field[t] = source
                             ? field_builder_declare(fields, spec ? spec->name : LABEL_VECTOR_FIELD,
                                                     source, type, err)
                             : fail_memory(err);
        free(source);
        if (scan->field[t] < 0)
            return -1;
    }
    scan->array_field = field_builder_declare(
        fields, ARRAY_FIELD, array_kinds_write(&scan->layout.kinds, text), VALUES_INT64, err);
    return MIN(scan->array_field, 0);
}

static int add_numbers(struct array_scan *scan, int t, int64_t sample, struct prong_error *err)
{
    const struct array_target *target = &scan->layout.targets[t];
    size_t count = (size_t)MAX(target->columns, 1), first = (size_t)sample * count;
    if (buffer_reserve(&scan->row, count * sizeof(struct field_value), err) < 0)
        return -1;
    struct field_value *row = (struct field_value *)scan->row.data;
    for (size_t i = 0; i < count; i++)
        row[i] =
            target->is_float
                ? (struct field_value){.kind = VALUE_REAL,
                                       .real = ((const double *)target->values.data)[first + i]}
                : (struct field_value){.kind = VALUE_INTEGER,
                                       .integer =
                                           ((const int64_t *)target->values.data)[first + i]};
    struct field_builder *fields = &scan->builder.catalog.fields;
    return target->columns ? field_builder_add_list(fields, scan->field[t], row, count, err)
                           : field_builder_add(fields, scan->field[t], *row, err);
}

static int add_sample(struct array_scan *scan, size_t file, int64_t sample, struct prong_error *err)
{
    const struct catalog *base = &scan->base.catalog;
    struct field_builder *fields = &scan->builder.catalog.fields;
    int64_t id = array_layout_id(&scan->layout, file),
            index = sample - scan->survey.first_sample[file];
    int64_t label = scan->labels            ? ((const int64_t *)scan->labels->values.data)[sample]
                    : scan->has_file_labels ? base->labels[id]
                                            : NO_LABEL;
    for (int f = 0; f < base->fields.count; f++)
        if (field_builder_add_row(fields, f, &base->fields.field[f], id, err) < 0)
            return -1;
    for (int t = 0; t < scan->layout.target_count; t++)
        if (scan->field[t] >= 0 && add_numbers(scan, t, sample, err) < 0)
            return fail_in(err, "%s", file_name(scan, file));
    if (stop_check(err) < 0 ||
        field_builder_add(fields, scan->array_field,
                          (struct field_value){.kind = VALUE_INTEGER, .integer = index}, err) < 0)
        return -1;
    if (!scan->layout.input.axes.is_stacked)
        return catalog_add_sample(&scan->builder.catalog, catalog_name(base, id), label, err);
    char part[24];
    snprintf(part, sizeof part, "%lld", (long long)index);
    return scan_add_part(&scan->builder, catalog_name(base, id), part,
                         (struct sample_location){.file = (uint32_t)file}, label, err);
}

/* A folder of inputs beside one of targets is no class. */
static bool are_file_labels_meant(const struct array_scan *scan)
{
    const struct array_layout *layout = &scan->layout;
    const struct catalog *base = &scan->base.catalog;
    size_t files = array_layout_files(layout);
    return !scan->base.scan.input_count || (int64_t)files == base->count ||
           base->labels[array_layout_id(layout, 0)] !=
               base->labels[array_layout_id(layout, files - 1)];
}

static int build(struct array_scan *scan, const struct dataset_settings *settings,
                 struct prong_error *err)
{
    const struct catalog *base = &scan->base.catalog;
    if (array_layout_find(&scan->layout, &scan->base, settings, &scan->builder, err) < 0 ||
        (scan->layout.input.axes.is_stacked && check_one_set(scan, err) < 0) ||
        array_survey_run(&scan->survey, &scan->layout, err) < 0 || copy_sections(scan, err) < 0 ||
        add_origins(scan, err) < 0 || declare_fields(scan, err) < 0)
        return -1;
    for (int t = 0; t < scan->layout.target_count; t++)
        if (warn_of_unnamed_rows(scan, &scan->layout.targets[t], err) < 0)
            return -1;
    scan->has_file_labels = !scan->labels && !scan->has_label_field && are_file_labels_meant(scan);
    for (int64_t label = 0; scan->has_file_labels && label < base->class_count; label++)
        if (catalog_add_class(&scan->builder.catalog, catalog_class(base, label), err) < 0)
            return -1;
    const int64_t *first = scan->survey.first_sample;
    for (size_t file = 0; file < array_layout_files(&scan->layout); file++)
        for (int64_t sample = first[file]; sample < first[file + 1]; sample++)
            if (add_sample(scan, file, sample, err) < 0)
                return -1;
    return 0;
}

int array_scan_apply(const struct dataset_settings *settings, struct buffer *description,
                     struct prong_error *err)
{
    struct array_scan *scan = calloc(1, sizeof *scan);
    if (!scan)
        return fail_memory(err);
    bool failed = dataset_open(&scan->base, settings, description, err) < 0 ||
                  build(scan, settings, err) < 0 ||
                  scan_finish(&scan->builder, description, err) < 0;
    array_survey_free(&scan->survey);
    array_layout_free(&scan->layout);
    scan_builder_free(&scan->builder);
    buffer_free(&scan->row);
    dataset_close(&scan->base);
    free(scan);
    return failed ? -1 : 0;
}

int array_keys_check(const struct dataset_settings *settings, const struct catalog *catalog,
                     const struct pack_index *pack, struct prong_error *err)
{
    const struct sample_field *arrays = field_table_find(&catalog->fields, ARRAY_FIELD);
    const char *axes = pack ? pack_index_note(pack, "axes") : NULL;
    if (arrays && settings->annotations)
        return fail_with(err,
                         "%s is read as arrays, which have no boxes; remove dataset.annotations%s",
                         settings->path, settings->depth == DEPTH_FULL ? " or dataset.depth" : "");
    if (arrays && settings->exif_orientation)
        return fail_with(
            err, "%s is read as arrays, which are never turned; remove dataset.exif_orientation",
            settings->path);
    if (arrays && settings->axes && axes && strcmp(settings->axes, axes) != 0)
        return fail_with(err,
                         "the pack %s was made with dataset.axes: %s; remove the key, or make a "
                         "new pack with it",
                         settings->path, axes);
    if (!arrays && pack && !settings->is_cache && settings->depth == DEPTH_FULL)
        return fail_with(err,
                         "the pack %s holds 8-bit images; make a new one with --set "
                         "dataset.depth=full, or remove that key",
                         settings->path);
    if (!arrays && settings->axes)
        return fail_with(err,
                         "%s holds images, so dataset.axes does not apply; remove it, or set "
                         "dataset.depth: full, or dataset.image_field to a list's column of arrays",
                         settings->path);
    return 0;
}
