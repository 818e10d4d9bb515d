#include "io/dataset/source/class_list.h"

#include "io/dataset/source/class_folders.h"
#include "io/dataset/source/json_text.h"
#include "io/dataset/source/json_view.h"
#include "io/dataset/source/labeler.h"
#include "io/dataset/source/text_file.h"
#include "io/pack/index.h"
#include "src/base/files.h"
#include "src/base/text.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_JSON_BYTES = 256 << 20 };

static int add_class(struct name_set *classes, const char *name, struct prong_error *err)
{
    if (!name || !*name)
        return fail_with(err,
                         "class %zu is not a name; make it text that is not empty, with no NUL or "
                         "half of a character",
                         names_count(&classes->names));
    if (name_set_find(classes, name) >= 0)
        return fail_with(err, "the class '%.200s' is listed twice; remove or rename one", name);
    return name_set_add(classes, name, err) < 0 ? -1 : 0;
}

/* A spreadsheet quotes a name that holds a comma. */
static char *unquote(char *name)
{
    size_t length = strlen(name);
    if (length < 2 || name[0] != '"' || name[length - 1] != '"')
        return name;
    name[length - 1] = '\0';
    char *to = name;
    for (const char *from = name + 1; *from; from += 1 + (from[0] == '"' && from[1] == '"'))
        *to++ = *from;
    *to = '\0';
    return name;
}

/* A heading would shift every label by one, and nothing would show it. */
static int check_first_line(const char *name, struct prong_error *err)
{
    static const char *const headings[] = {"class",    "classes", "class_name", "class_names",
                                           "label",    "labels",  "name",       "names",
                                           "category", NULL};
    if (name[0] != '#' && !name_is_among(name, headings))
        return 0;
    return fail_with(err,
                     "'%.200s' may be a heading or the first class; remove it, or put it in double "
                     "quotes if it is a class",
                     name);
}

static int read_lines(struct name_set *classes, const char *path, struct prong_error *err)
{
    struct text_file file;
    int result = text_file_open(&file, path, err);
    for (char *line; result >= 0 && (result = text_file_next(&file, &line, err)) > 0;) {
        line = text_trim(line);
        if (*line && ((!names_count(&classes->names) && check_first_line(line, err) < 0) ||
                      add_class(classes, unquote(line), err) < 0))
            result = fail_in(err, "%s:%lld", path, (long long)file.line);
    }
    text_file_close(&file);
    return result;
}

/* Jansson reads each name, for the escapes that json_text.h describes. */
static int add_json_class(struct name_set *classes, struct json_view item, struct prong_error *err)
{
    char name[PATH_MAX] = "", list[PATH_MAX];
    int size = item.size < sizeof list - 2
                   ? snprintf(list, sizeof list, "[%.*s]", (int)item.size, item.text)
                   : 0;
    json_t *tree = json_text_parse(list, (size_t)size, NULL);
    const json_t *value = json_array_get(tree, 0);
    if (json_is_integer(value))
        snprintf(name, sizeof name, "%lld", (long long)json_integer_value(value));
    else
        json_text_get(value, name, sizeof name);
    json_decref(tree);
    return add_class(classes, name, err);
}

static int read_json(struct name_set *classes, const char *path, struct prong_error *err)
{
    struct buffer text = {0};
    struct json_view list;
    if (file_read(path, MAX_JSON_BYTES, &text, err) < 0) {
        buffer_free(&text);
        return -1;
    }
    int result = json_view_open(&list, text.size ? (const char *)text.data : "", text.size, err);
    if (result == 0 && list.kind != VIEW_ARRAY &&
        (list = json_view_find(list, "classes")).kind != VIEW_ARRAY)
        result = fail_with(err, "it must be a list of names, [\"cat\", ...]");
    for (struct json_view item = {0}; result == 0 && json_view_next(list, NULL, &item);)
        result = add_json_class(classes, item, err);
    buffer_free(&text);
    return result < 0 ? fail_in(err, "%s", path) : 0;
}

int class_list_read_file(struct name_set *classes, const char *path, struct prong_error *err)
{
    if (!path_exists(path))
        return fail_errno(err, "open", path);
    return name_ends_with(path, ".json") ? read_json(classes, path, err)
                                         : read_lines(classes, path, err);
}

static int read_pack(struct name_set *classes, const char *path, struct prong_error *err)
{
    struct buffer bytes = {0};
    struct pack_index index;
    int result = pack_index_load(&index, path, &bytes, err);
    for (int64_t label = 0; result == 0 && label < index.catalog.class_count; label++)
        result = add_class(classes, catalog_class(&index.catalog, label), err);
    buffer_free(&bytes);
    return result;
}

static int read_folder(struct name_set *classes, const char *folder, struct prong_error *err)
{
    char path[PATH_MAX];
    if (folder_contains(folder, PACK_INDEX))
        return path_format(path, err, "%s/" PACK_INDEX, folder) < 0 ? -1
                                                                    : read_pack(classes, path, err);
    if (folder_contains(folder, "manifest.json"))
        return path_format(path, err, "%s/manifest.json", folder) < 0
                   ? -1
                   : read_json(classes, path, err);
    struct names folders = {0};
    int result = class_folders_list(folder, &folders, err);
    for (size_t i = 0; result == 0 && i < names_count(&folders); i++)
        result = add_class(classes, names_at(&folders, i), err);
    names_free(&folders);
    return result;
}

int class_list_read(struct name_set *classes, const struct node *node, struct prong_error *err)
{
    struct stat status;
    int result = 0;
    if (node->kind == NODE_LIST)
        for (const struct node *item = node->first; result == 0 && item; item = item->next)
            result = add_class(classes, item->kind == NODE_SCALAR ? item->text : NULL, err);
    else if (node->kind != NODE_SCALAR)
        result =
            fail_with(err, "must be a list of names, or the path of a file, an output or a pack");
    else if (stat(node->text, &status) == 0 && S_ISDIR(status.st_mode))
        result = read_folder(classes, node->text, err);
    else
        result = class_list_read_file(classes, node->text, err);
    if (result == 0 && names_count(&classes->names) == 0)
        result = fail_with(err, "%s names no classes", node->text ? node->text : "the list");
    if (result < 0)
        node_add_location(node, err);
    return result;
}

static int fail_unknown_class(const struct name_set *classes, const char *name, const char *sample,
                              struct prong_error *err)
{
    char examples[300] = "";
    for (size_t i = 0; i < 3 && i < names_count(&classes->names); i++)
        text_append(examples, sizeof examples, "'%.80s', ", names_at(&classes->names, i));
    return fail_with(err,
                     "%.500s is of the class '%.200s', which dataset.classes (%s...) lacks; add it",
                     sample, name, examples);
}

static int relabel_names(const struct name_set *classes, const struct catalog *catalog,
                         int64_t *labels, struct prong_error *err)
{
    int64_t *final = calloc((size_t)catalog->class_count, sizeof *final);
    int result = final ? 0 : fail_memory(err);
    for (int64_t label = 0; result == 0 && label < catalog->class_count; label++)
        final[label] = name_set_find(classes, catalog_class(catalog, label));
    for (int64_t id = 0; result == 0 && id < catalog->count; id++) {
        int64_t label = labels[id];
        if (label < 0 || label >= catalog->class_count)
            continue;
        labels[id] = final[label];
        if (labels[id] < 0)
            result = fail_unknown_class(classes, catalog_class(catalog, label),
                                        catalog_name(catalog, id), err);
    }
    free(final);
    return result;
}

/* Whether the names are all numbers but differ from their labels, as class folders 1 to 102 do. */
static bool names_are_other_numbers(const struct name_set *classes)
{
    bool differ = false;
    for (size_t i = 0; i < names_count(&classes->names); i++) {
        int64_t number;
        if (!label_parse_number(names_at(&classes->names, i), &number))
            return false;
        differ |= number != (int64_t)i;
    }
    return differ;
}

static int relabel_numbers(const struct name_set *classes, enum label_kind requested,
                           const struct catalog *catalog, int64_t *labels, struct prong_error *err)
{
    int64_t count = (int64_t)names_count(&classes->names);
    bool is_ambiguous = requested == LABELS_AUTO && names_are_other_numbers(classes);
    for (int64_t id = 0; id < catalog->count; id++) {
        char name[24];
        if (labels[id] < 0)
            continue;
        if (is_ambiguous)
            return fail_with(
                err,
                "the label %lld may be the name of a class or its place in "
                "dataset.classes, whose names are numbers; set dataset.labels to names "
                "or to numbers",
                (long long)labels[id]);
        if (requested == LABELS_NAMES) {
            snprintf(name, sizeof name, "%lld", (long long)labels[id]);
            if ((labels[id] = name_set_find(classes, name)) < 0)
                return fail_unknown_class(classes, name, catalog_name(catalog, id), err);
        } else if (labels[id] >= count) {
            return fail_with(err,
                             "%.500s has label %lld, and dataset.classes has names for 0 to %lld; "
                             "add the rest",
                             catalog_name(catalog, id), (long long)labels[id],
                             (long long)count - 1);
        }
    }
    return 0;
}

static bool has_classes(const struct catalog *catalog, const struct name_set *classes)
{
    bool same = (size_t)catalog->class_count == names_count(&classes->names);
    for (int64_t label = 0; same && label < catalog->class_count; label++)
        same = name_set_find(classes, catalog_class(catalog, label)) == label;
    return same;
}

int class_list_apply(const struct name_set *classes, enum label_kind requested,
                     struct buffer *block, size_t start, struct prong_error *err)
{
    struct catalog catalog;
    if (catalog_open(&catalog, block->data + start, block->size - start, err) < 0)
        return -1;
    if (has_classes(&catalog, classes))
        return 0;
    int64_t *labels = (int64_t *)catalog.labels;
    const struct buffer *text = &classes->names.text;
    if ((catalog.class_count ? relabel_names(classes, &catalog, labels, err)
                             : relabel_numbers(classes, requested, &catalog, labels, err)) < 0 ||
        catalog_replace_classes(block, start, (const char *)text->data, text->size, err) < 0)
        return -1;
    return 1;
}
