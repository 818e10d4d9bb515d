#include "io/output/annotations.h"

#include "io/output/hdf5_rows.h"

#include <stdlib.h>
#include <string.h>

#define OBJECT_OFFSETS "object_offsets"

static const struct {
    const char *name, *offsets_name;
} kind_names[ANNOTATION_KINDS] = {
    [ANNOTATION_BOXES] = {BOXES_DATASET, OBJECT_OFFSETS},
    [ANNOTATION_LABELS] = {"box_labels", OBJECT_OFFSETS},
    [ANNOTATION_KEYPOINTS] = {"keypoints", OBJECT_OFFSETS},
    [ANNOTATION_CROWDS] = {"crowds", OBJECT_OFFSETS},
    [ANNOTATION_RECTANGLES] = {"instance_masks/rectangles", OBJECT_OFFSETS},
    [ANNOTATION_BITS] = {"instance_masks/bytes", "instance_masks/offsets"},
};

struct annotation *annotations_add(struct annotations *annotations, enum annotation_kind kind)
{
    struct annotation *column = &annotations->column[annotations->count++];
    snprintf(column->name, sizeof column->name, "%s", kind_names[kind].name);
    snprintf(column->offsets_name, sizeof column->offsets_name, "%s",
             kind_names[kind].offsets_name);
    return column;
}

struct annotation *annotations_add_field(struct annotations *annotations, const char *name,
                                         bool is_text)
{
    struct annotation *column = &annotations->column[annotations->count++];
    snprintf(column->name, sizeof column->name, FIELDS_GROUP "/%.*s%s", MAX_FIELD_NAME, name,
             is_text ? "/bytes" : "");
    if (is_text)
        snprintf(column->offsets_name, sizeof column->offsets_name, FIELDS_GROUP "/%.*s/offsets",
                 MAX_FIELD_NAME, name);
    return column;
}

static int append_row(const struct annotation *column, int64_t row, struct buffer *bytes,
                      struct prong_error *err)
{
    const int64_t *offsets = *column->offsets_name ? (const int64_t *)column->offsets.data : NULL;
    size_t first = (size_t)(offsets ? offsets[row] : row),
           count = offsets ? (size_t)offsets[row + 1] - first : 1;
    return buffer_append(bytes, column->values.data + first * column->entry_bytes,
                         count * column->entry_bytes, err);
}

int annotations_hash(const struct annotations *annotations, int64_t rows,
                     const struct kernels *kernels, struct buffer *hashes, struct prong_error *err)
{
    struct buffer bytes = {0};
    int result = buffer_reserve(&bytes, 0, err);
    for (int64_t row = 0; result == 0 && row < rows; row++) {
        bytes.size = 0;
        for (int i = 0; result == 0 && i < annotations->count; i++)
            result = append_row(&annotations->column[i], row, &bytes, err);
        uint64_t hash = kernels->hash(bytes.data, bytes.size);
        if (result == 0)
            result = buffer_append(hashes, &hash, sizeof hash, err);
    }
    buffer_free(&bytes);
    return result;
}

void annotations_free(struct annotations *annotations)
{
    for (int i = 0; i < annotations->count; i++) {
        buffer_free(&annotations->column[i].values);
        buffer_free(&annotations->column[i].offsets);
    }
    annotations->count = 0;
}

struct source {
    hid_t file;
    const char *path;
    int64_t rows;
};

static int fail_shape(const struct source *source, const char *name, struct prong_error *err)
{
    return fail_with(err, "%s is damaged: '%s' does not fit its rows", source->path, name);
}

/* Reads a whole dataset, which must have `entries` along its first axis. */
static int read_entries(const struct source *source, const char *name, int64_t entries,
                        struct buffer *values, size_t *entry_bytes, struct prong_error *err)
{
    hid_t dataset = H5Dopen2(source->file, name, H5P_DEFAULT);
    if (dataset < 0)
        return fail_hdf5(err, "read", source->path);
    hid_t type = H5Dget_type(dataset);
    hsize_t file_bytes = 0;
    H5Fget_filesize(source->file, &file_bytes);
    int result = hdf5_measure_rows(dataset, entries, entry_bytes) &&
                         !__builtin_mul_overflow(*entry_bytes, entries, &values->size) &&
                         values->size <= file_bytes
                     ? buffer_reserve(values, values->size, err)
                     : fail_shape(source, name, err);
    if (result == 0 && values->size)
        result = hdf5_read_rows(dataset, type, 0, entries, values->data, source->path, err);
    H5Tclose(type);
    H5Dclose(dataset);
    return result;
}

static int read_words(const struct source *source, const char *name, int64_t count,
                      struct buffer *words, struct prong_error *err)
{
    size_t bytes;
    if (read_entries(source, name, count, words, &bytes, err) < 0)
        return -1;
    return bytes == sizeof(int64_t) ? 0 : fail_shape(source, name, err);
}

static int read_column(const struct source *source, struct annotation *column,
                       struct prong_error *err)
{
    int64_t entries = source->rows;
    if (*column->offsets_name) {
        if (read_words(source, column->offsets_name, source->rows + 1, &column->offsets, err) < 0)
            return -1;
        const int64_t *offsets = (const int64_t *)column->offsets.data;
        for (int64_t row = 0; row < source->rows; row++)
            if (offsets[0] != 0 || offsets[row] > offsets[row + 1])
                return fail_shape(source, column->offsets_name, err);
        entries = offsets[source->rows];
    }
    return read_entries(source, column->name, entries, &column->values, &column->entry_bytes, err);
}

static bool has_link(hid_t owner, const char *name)
{
    return H5Lexists(owner, name, H5P_DEFAULT) > 0;
}

/* A column that is missing shows up as hashes that do not match. */
static void find_columns(hid_t file, struct annotations *annotations)
{
    char name[MAX_FIELD_NAME + 1], path[ANNOTATION_NAME_BYTES];
    for (hsize_t i = 0; i < MAX_SAMPLE_FIELDS &&
                        H5Lget_name_by_idx(file, FIELDS_GROUP, H5_INDEX_CRT_ORDER, H5_ITER_INC, i,
                                           name, sizeof name, H5P_DEFAULT) > 0;
         i++) {
        snprintf(path, sizeof path, FIELDS_GROUP "/%s/bytes", name);
        annotations_add_field(annotations, name, has_link(file, path));
    }
    for (int kind = 0; kind < ANNOTATION_KINDS; kind++)
        if (has_link(file, kind_names[kind].name))
            annotations_add(annotations, (enum annotation_kind)kind);
}

int annotations_check(hid_t file, const char *path, int64_t rows, const struct kernels *kernels,
                      struct prong_error *err)
{
    if (H5Aexists(file, ANNOTATED_ATTRIBUTE) == 0)
        return 0;
    const struct source source = {.file = file, .path = path, .rows = rows};
    struct annotations annotations = {0};
    struct buffer stored = {0}, found = {0};
    find_columns(file, &annotations);
    int result = read_words(&source, ANNOTATION_HASHES_DATASET, rows, &stored, err);
    for (int i = 0; result == 0 && i < annotations.count; i++)
        result = read_column(&source, &annotations.column[i], err);
    if (result == 0)
        result = annotations_hash(&annotations, rows, kernels, &found, err);
    for (int64_t row = 0; result == 0 && row < rows; row++)
        if (((const uint64_t *)stored.data)[row] != ((const uint64_t *)found.data)[row])
            result = fail_with(
                err, "%s is damaged: the fields or objects of row %lld do not match their checksum",
                path, (long long)row);
    annotations_free(&annotations);
    buffer_free(&stored);
    buffer_free(&found);
    return result;
}
