#include "io/dataset/source/parquet_layout.h"

#include "io/dataset/source/field_rows.h"
#include "io/dataset/source/names.h"
#include "src/base/text.h"

static const char *const image_names[] = {"image", "img", "jpg", "jpeg", "png", NULL};
static const char *const path_names[] = {"image",      "img",      "path",      "file",
                                         "filename",   "filepath", "file_name", "file_path",
                                         "image_path", NULL};
static const char *const label_names[] = {"label", "labels", "class", "cls", "target", NULL};

enum { LIST_BYTES = 400 };

static const char *list_columns(char *text, const struct parquet_file *file)
{
    *text = '\0';
    for (size_t i = 0; i < file->column_count; i++)
        text_append(text, LIST_BYTES, "%s%s", i ? ", " : "", parquet_column_at(file, i)->name);
    return text;
}

const struct parquet_column *parquet_layout_column(const struct parquet_file *file,
                                                   const char *name, const char *key,
                                                   struct prong_error *err)
{
    const struct parquet_column *column = parquet_find_column(file, name, "");
    char columns[LIST_BYTES];
    if (!column)
        error_set(err, PRONG_ERROR_OTHER,
                  "it has no column '%.200s'; in dataset.%s, name one of: %s", name, key,
                  list_columns(columns, file));
    else if (column->unreadable)
        error_set(err, PRONG_ERROR_OTHER,
                  "the column '%s' holds %s, and Prong reads text, numbers, booleans and lists of "
                  "numbers; convert it, or change dataset.%s",
                  name, column->unreadable, key);
    return column && !column->unreadable ? column : NULL;
}

static bool has_feature_type(struct json_view feature, const char *type)
{
    struct json_view found = json_view_find(feature, "_type");
    return found.kind == VIEW_STRING && found.size == strlen(type) + 2 &&
           memcmp(found.text + 1, type, strlen(type)) == 0;
}

static struct json_view names_of_classes(struct json_view feature)
{
    struct json_view names = json_view_find(feature, "names");
    return has_feature_type(feature, "ClassLabel") && names.kind == VIEW_ARRAY
               ? names
               : (struct json_view){0};
}

struct json_view parquet_layout_list_classes(const struct parquet_layout *layout,
                                             const struct parquet_column *column)
{
    if (!column->max_repetition || column->unreadable)
        return (struct json_view){0};
    /* A List or a Sequence names its feature, and a Python list of one feature is written so. */
    struct json_view list = json_view_find(layout->features, column->name);
    return names_of_classes(json_view_find(list, list.kind == VIEW_ARRAY ? "0" : "feature"));
}

static const struct parquet_column *if_byte_arrays(const struct parquet_column *column)
{
    return column && column->type == PARQUET_BYTE_ARRAY && !column->unreadable ? column : NULL;
}

/* The best of some columns, by a rank that is 0 for one that will not do. */
struct choice {
    int rank;
    char name[256], rival[256];
};

static void consider(struct choice *choice, const char *name, int rank)
{
    if (rank > choice->rank)
        *choice = (struct choice){.rank = rank};
    if (rank && rank == choice->rank && strcmp(name, choice->name) != 0)
        snprintf(*choice->name ? choice->rival : choice->name, sizeof choice->name, "%s", name);
}

static void consider_as_image(struct choice *choice, const struct parquet_column *column,
                              struct json_view features)
{
    char name[sizeof column->name];
    memcpy(name, column->name, sizeof name);
    bool is_member = name_ends_with(name, column->is_text ? ".path" : ".bytes");
    if (is_member)
        *strrchr(name, '.') = '\0';
    struct json_view feature = json_view_find(features, name);
    int rank = 0;
    if (has_feature_type(feature, "Image"))
        rank = 4;
    else if (!column->is_text && (!is_member || !json_view_find(feature, "_type").kind))
        rank = 2;
    if (rank)
        rank += name_is_among(name, image_names);
    else
        rank = column->is_text && name_is_among(name, path_names);
    consider(choice, name, rank);
}

static int find_image(struct parquet_layout *layout, const struct parquet_file *file,
                      struct json_view features, const char *wanted, struct prong_error *err)
{
    struct choice choice = {0};
    char columns[LIST_BYTES];
    for (size_t i = 0; !wanted && i < file->column_count; i++)
        if (if_byte_arrays(parquet_column_at(file, i)))
            consider_as_image(&choice, parquet_column_at(file, i), features);
    if (*choice.rival)
        return fail_with(err, "either '%s' or '%s' could be its images; set dataset.image_field",
                         choice.name, choice.rival);
    const char *name = wanted ? wanted : choice.name;
    const struct parquet_column *whole = if_byte_arrays(parquet_find_column(file, name, ""));
    snprintf(layout->image_name, sizeof layout->image_name, "%s", name);
    if (whole) {
        *(whole->is_text ? &layout->path : &layout->bytes) = whole;
    } else {
        layout->bytes = if_byte_arrays(parquet_find_column(file, name, ".bytes"));
        layout->path = if_byte_arrays(parquet_find_column(file, name, ".path"));
    }
    if (layout->bytes || layout->path)
        return 0;
    return fail_with(err,
                     "it has no column%s%.200s%s with the bytes or the paths of images; set "
                     "dataset.image_field to one that has: %s",
                     wanted ? " '" : "", name, wanted ? "'" : "", list_columns(columns, file));
}

static int choose_label(struct choice *choice, const struct parquet_file *file,
                        struct json_view features, const struct field_specs *specs,
                        struct prong_error *err)
{
    static const char *const sure_names[] = {"label", NULL};
    for (size_t i = 0; i < file->column_count; i++) {
        const struct parquet_column *column = parquet_column_at(file, i);
        if (fields_use_source(specs, column->name) && !name_is_among(column->name, sure_names))
            continue;
        bool is_class = has_feature_type(json_view_find(features, column->name), "ClassLabel");
        if (!column->unreadable && !column->max_repetition &&
            (column->is_text || column->type != PARQUET_BYTE_ARRAY))
            consider(choice, column->name, is_class + 2 * name_is_among(column->name, label_names));
    }
    return *choice->rival ? fail_with(err,
                                      "either '%s' or '%s' could be its labels; set "
                                      "dataset.label_field, or set dataset.labels to none",
                                      choice->name, choice->rival)
                          : 0;
}

static int find_label(struct parquet_layout *layout, const struct parquet_file *file,
                      const struct field_specs *specs, const char *wanted, struct prong_error *err)
{
    struct choice choice = {0};
    if (!wanted && choose_label(&choice, file, layout->features, specs, err) < 0)
        return -1;
    if (!wanted && !choice.rank)
        return 0;
    const char *name = wanted ? wanted : choice.name;
    layout->label_is_folder = layout->path && strcmp(name, LABEL_FIELD_FOLDER) == 0 &&
                              !parquet_find_column(file, name, "");
    layout->label = layout->label_is_folder ? layout->path
                                            : parquet_layout_column(file, name, "label_field", err);
    if (!layout->label)
        return -1;
    if (layout->label->max_repetition)
        return fail_with(err,
                         "the column '%s' holds lists, and a label is one value; name it in "
                         "dataset.fields instead of dataset.label_field",
                         name);
    layout->class_names = names_of_classes(json_view_find(layout->features, name));
    return 0;
}

int parquet_layout_find(struct parquet_layout *layout, const struct parquet_file *file,
                        const struct dataset_settings *settings, const struct field_specs *specs,
                        struct prong_error *err)
{
    struct json_view metadata = {0};
    *layout = (struct parquet_layout){0};
    if (file->huggingface.size && json_view_open(&metadata, (const char *)file->huggingface.data,
                                                 file->huggingface.size, err) < 0)
        return fail_in(err, "its 'huggingface' metadata is damaged");
    struct json_view features = json_view_find(metadata, "info.features");
    layout->features = features;
    /* Each column is looked up in them. */
    if (features.size / 1024 * file->column_count > 1 << 20)
        return fail_with(err, "it has too many columns and features; write it again with fewer");
    if (find_image(layout, file, features, settings->image_field, err) < 0)
        return -1;
    layout->is_from_datasets =
        has_feature_type(json_view_find(features, layout->image_name), "Image");
    return settings->labels == LABELS_NONE
               ? 0
               : find_label(layout, file, specs, settings->label_field, err);
}
