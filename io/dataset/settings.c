#include "io/dataset/settings.h"

#include "io/array/stored_array.h"
#include "io/dataset/field_specs.h"
#include "src/config/yaml_tree.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define AT(member) offsetof(struct dataset_settings, member)

const char *const dataset_format_names[] = {"auto", "folders", "list", "tar", "cifar10", "cifar100",
                                            "idx",  "parquet", "zip",  "npy", "hdf5",    NULL};

static const char *const on_error_names[] = {"replace", "fail", NULL};
static const char *const keep_names[] = {"auto", "drop", "keep", NULL};
static const char *const depth_names[] = {"auto", "8", "full", NULL};
static const char *const label_names[] = {"auto", "numbers", "names", "none", NULL};
static const char *const separator_names[] = {"auto", "tab", "comma", "semicolon", "space", NULL};

const struct dataset_settings dataset_defaults = {.bad_budget = 0.01};

const struct field dataset_fields[] = {
    {.name = "path", .type = FIELD_NODE, .offset = AT(paths), .required = true},
    {.name = "on_error", .type = FIELD_CHOICE, .offset = AT(on_error), .choices = on_error_names},
    {.name = "bad_budget", .type = FIELD_NUMBER, .offset = AT(bad_budget), .max = 1},
    {.name = "exif_orientation", .type = FIELD_BOOLEAN, .offset = AT(exif_orientation)},
    {.name = "depth", .type = FIELD_CHOICE, .offset = AT(depth), .choices = depth_names},
    {.name = "axes", .type = FIELD_TEXT, .offset = AT(axes)},
    {.name = "steps_ahead", .type = FIELD_INTEGER, .offset = AT(steps_ahead), .min = 1, .max = 1e9},
    {.name = "cache", .type = FIELD_TEXT, .offset = AT(cache)},
    {.name = "scans", .type = FIELD_TEXT, .offset = AT(scans)},
    {.name = "format", .type = FIELD_CHOICE, .offset = AT(format), .choices = dataset_format_names},
    {.name = "labels", .type = FIELD_CHOICE, .offset = AT(labels), .choices = label_names},
    {.name = "classes", .type = FIELD_NODE, .offset = AT(classes)},
    {.name = "image_field", .type = FIELD_TEXT, .offset = AT(image_field)},
    {.name = "label_field", .type = FIELD_TEXT, .offset = AT(label_field)},
    {.name = "fields", .type = FIELD_NODE, .offset = AT(fields)},
    {.name = "annotations", .type = FIELD_TEXT, .offset = AT(annotations)},
    {.name = "masks", .type = FIELD_TEXT, .offset = AT(masks)},
    {.name = "image_suffix", .type = FIELD_TEXT, .offset = AT(image_suffix)},
    {.name = "mask_suffix", .type = FIELD_TEXT, .offset = AT(mask_suffix)},
    {.name = "crowds", .type = FIELD_CHOICE, .offset = AT(crowds), .choices = keep_names},
    {.name = "empty_images",
     .type = FIELD_CHOICE,
     .offset = AT(empty_images),
     .choices = keep_names},
    {.name = "targets", .type = FIELD_NODE, .offset = AT(targets)},
    {.name = "select", .type = FIELD_NODE, .offset = AT(select)},
    {.name = "split", .type = FIELD_NODE, .offset = AT(split)},
    {.name = "limit", .type = FIELD_INTEGER, .offset = AT(limit), .min = 1, .max = 1e15},
    {.name = "root", .type = FIELD_TEXT, .offset = AT(root)},
    {.name = "suffix", .type = FIELD_TEXT, .offset = AT(suffix)},
    {.name = "separator",
     .type = FIELD_CHOICE,
     .offset = AT(separator),
     .choices = separator_names},
    {.name = "header", .type = FIELD_BOOLEAN, .offset = AT(has_header)},
    {0},
};

int dataset_settings_complete(struct dataset_settings *settings, struct prong_error *err)
{
    static const struct field text = {.type = FIELD_TEXT};
    const struct node *paths = settings->paths;
    const struct node *first = paths->kind == NODE_LIST && paths->first ? paths->first : paths;
    for (const struct node *item = first; item; item = item == paths ? NULL : item->next)
        if (field_read(&text, item, (void *)&settings->path, err) < 0)
            return -1;
    settings->path = first->text;
    const struct node *orientation = node_find(paths->parent, "exif_orientation");
    settings->has_exif_orientation = orientation && orientation->kind != NODE_NULL;
    if (settings->axes && !axis_letters_are_valid(settings->axes))
        return fail_at(node_find(paths->parent, "axes"), err,
                       "must be the axes of one sample, such as hw, chw, hwc, dhw, cdhw or dhwc, "
                       "not '%s'; leave out the axis that counts samples",
                       settings->axes);
    if (dataset_suffix_key(settings) && !settings->masks)
        return fail_at(node_find(paths->parent, dataset_suffix_key(settings)), err,
                       "only pairs images with a folder of masks; set dataset.masks, or remove it");
    struct field_specs specs;
    return field_specs_read(&specs, settings->fields, err);
}

struct dataset_settings dataset_settings_of_pack(const struct dataset_settings *settings,
                                                 const char *path)
{
    struct dataset_settings packed = dataset_defaults;
    packed.path = path;
    packed.is_cache = true;
    packed.on_error = settings->on_error;
    packed.bad_budget = settings->bad_budget;
    packed.exif_orientation = settings->exif_orientation;
    packed.has_exif_orientation = settings->has_exif_orientation;
    packed.depth = settings->depth;
    packed.crowds = settings->crowds;
    packed.targets = settings->targets;
    return packed;
}

/* As in "job.yaml:3: dataset.split.fold: ", but not in advice such as "set dataset.depth: full". */
static bool has_key_as_context(const char *text)
{
    for (const char *at = text; (at = strstr(at, "dataset.")); at++) {
        const char *key = at + strlen("dataset.");
        size_t length = strcspn(key, ".: ");
        if ((at != text && (at < text + 2 || strncmp(at - 2, ": ", 2) != 0)) || key[length] == ' ')
            continue;
        for (const struct field *field = dataset_fields; field->name; field++)
            if (strlen(field->name) == length && strncmp(field->name, key, length) == 0)
                return true;
    }
    return false;
}

int fail_in_dataset(struct prong_error *err)
{
    return has_key_as_context(err->text) ? -1 : fail_in(err, "dataset.path");
}

int dataset_expand_home(struct node *tree, struct prong_error *err)
{
    static const char *const keys[] = {"path", "cache",       "scans", "classes", "label_field",
                                       "root", "annotations", "masks", "select",  NULL};
    for (const char *const *key = keys; *key; key++)
        if (node_expand_home(tree, "dataset", *key, err) < 0)
            return -1;
    struct node *section = node_find(tree, "dataset");
    return section ? node_expand_home(section, "select", "ids", err) : 0;
}

static int add_path(struct node *tree, const char *path, struct prong_error *err)
{
    struct node *section = node_add(tree, "dataset", "SOURCE", 0, err);
    struct node *node = section ? node_add(section, "path", "SOURCE", 0, err) : NULL;
    if (!node)
        return -1;
    tree->kind = section->kind = NODE_MAP;
    node->kind = NODE_SCALAR;
    node->text = strdup(path);
    return node->text ? 0 : fail_memory(err);
}

int dataset_make_tree(const char *path, const char *const *assignments, int assignment_count,
                      struct node **tree, struct prong_error *err)
{
    *tree = node_add(NULL, NULL, "SOURCE", 0, err);
    if (!*tree || add_path(*tree, path, err) < 0)
        return -1;
    for (int i = 0; i < assignment_count; i++)
        if (yaml_tree_set(*tree, assignments[i], err) < 0)
            return -1;
    return dataset_expand_home(*tree, err);
}
