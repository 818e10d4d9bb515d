#include "io/dataset/source/zip_warnings.h"

#include "io/dataset/source/other_files.h"

#include <stdlib.h>

struct found {
    size_t count;
    const char *first;
};

struct survey {
    struct found rare_images, loose_images, unread, label_files, sidecars, lists;
    size_t images;
    bool *has_images;        /* for each class */
    bool all_lie_deeper;     /* no image is in its class's own folder */
    bool all_have_one_class; /* of the archives */
};

static void note(struct found *found, const char *name)
{
    if (found->count++ == 0)
        found->first = name;
}

static void survey_members(struct survey *survey, const struct zip_tree *tree,
                           const struct names *names)
{
    static const char *const lists[] = {".csv", ".tsv", ".jsonl", NULL};
    static const char *const sidecars[] = {".txt", ".json", ".xml", NULL};
    for (size_t i = 0; i < names_count(names); i++) {
        const char *name = names_at(names, i), *dot = strrchr(name, '.');
        if (!dot || name_is_hidden(name))
            continue;
        if (name_is_among(dot, lists))
            note(&survey->lists, name);
        else if (zip_tree_within(tree, name) && name_ends_with(name, ".cls"))
            note(&survey->label_files, name);
        else if (zip_tree_within(tree, name) && name_is_image(name) && !name_is_folder_image(name))
            note(&survey->rare_images, name);
        else if (zip_tree_within(tree, name) && other_files_hides_images(name))
            note(&survey->unread, name);
        else if (zip_tree_within(tree, name) && name_is_among(dot, sidecars))
            note(&survey->sidecars, name);
    }
}

static void survey_images(struct survey *survey, const struct zip_tree *tree,
                          const struct zip_part *part)
{
    for (size_t image = 0; image < zip_image_count(part); image++) {
        const char *name = zip_image_name(part, image), *within = name + strlen(tree->top);
        int64_t class = zip_tree_class_of(tree, name);
        if (class < 0)
            note(&survey->loose_images, name);
        else
            survey->has_images[class] = true;
        survey->all_lie_deeper &= strchr(within, '/') != strrchr(within, '/');
        survey->all_have_one_class &= strncmp(name, zip_image_name(part, 0),
                                              strlen(tree->top) + strcspn(within, "/") + 1) == 0;
    }
}

static int warn_of_classes(const struct survey *survey, const struct zip_tree *tree,
                           const char *path, struct scan_builder *builder, struct prong_error *err)
{
    static const char *const splits[] = {"train", "val", "valid", "validation", "test", NULL};
    const struct names *classes = &tree->classes.names;
    const char *split = NULL, *empty = NULL;
    bool are_splits = true;
    for (size_t class = 0; class < names_count(classes); class ++) {
        const char *name = names_at(classes, class);
        are_splits &= !survey->has_images[class] || name_is_among(name, splits);
        if (survey->has_images[class] && (!split || strcasecmp(name, "train") == 0))
            split = name;
        if (!survey->has_images[class] && !empty)
            empty = name;
    }
    uint8_t had_warning = builder->header.labels.has_warning;
    builder->header.labels.has_warning = true;
    if (are_splits)
        return scan_warn(
            builder, err,
            "the classes of %s look like splits; set dataset.root to one, such as %s%s", path,
            tree->top, split);
    if (survey->all_lie_deeper && survey->all_have_one_class)
        return scan_warn(
            builder, err,
            "the classes of %s are the archives' top folders, such as %s; if the "
            "folders within them are the classes, set dataset.label_field to " LABEL_FIELD_FOLDER,
            path, split);
    if (survey->label_files.count)
        return scan_warn(builder, err,
                         "the labels of %s are its folders, and not its members such as %s; set "
                         "dataset.label_field to cls to use those",
                         path, survey->label_files.first);
    builder->header.labels.has_warning = had_warning;
    return empty ? scan_warn(builder, err,
                             "the class folder %s#%s%s has no images, and still takes a label; set "
                             "dataset.label_field to " LABEL_FIELD_FOLDER " to leave it out",
                             path, tree->top, empty)
                 : 0;
}

static int warn(const struct survey *survey, const struct zip_tree *tree,
                const struct dataset_settings *settings, bool uses_classes,
                struct scan_builder *builder, struct prong_error *err)
{
    struct label_origin *origin = &builder->header.labels;
    if (survey->rare_images.count && !settings->image_field &&
        scan_warn(builder, err,
                  "images of %s that ImageFolder would not take are left out: %zu, such as %s; set "
                  "dataset.image_field to " IMAGE_FIELD_ALL " to take them",
                  settings->path, survey->rare_images.count, survey->rare_images.first) < 0)
        return -1;
    if (survey->unread.count && settings->format != FORMAT_ZIP &&
        scan_warn(builder, err,
                  "members of %s that are archives, or images that Prong cannot decode, are left "
                  "out: %zu, such as %s; unpack or convert them, or set dataset.format to zip to "
                  "leave them out",
                  settings->path, survey->unread.count, survey->unread.first) < 0)
        return -1;
    if (uses_classes && survey->loose_images.count &&
        scan_warn(builder, err,
                  "images beside the class folders of %s are left out: %zu, such as %s; set "
                  "dataset.labels to none to take all images",
                  settings->path, survey->loose_images.count, survey->loose_images.first) < 0)
        return -1;
    if (uses_classes && warn_of_classes(survey, tree, settings->path, builder, err) < 0)
        return -1;
    bool has_sidecars = uses_classes && !settings->fields && survey->sidecars.count > 1 &&
                        2 * survey->sidecars.count >= survey->images;
    if ((!survey->lists.count && !has_sidecars) || settings->label_field || settings->annotations ||
        settings->labels != LABELS_AUTO || origin->has_warning)
        return 0;
    origin->has_warning = true;
    if (!survey->lists.count)
        return scan_warn(builder, err,
                         "%zu members beside the images of %s, such as %s, are not used, so the "
                         "labels come from the class folders; set dataset.label_field or "
                         "dataset.fields to their ending, or else dataset.labels to names",
                         survey->sidecars.count, settings->path, survey->sidecars.first);
    return scan_warn(builder, err,
                     "%s holds %s, which is not read; if that has the labels, unpack the archive "
                     "and name it in dataset.path, or else set dataset.labels to %s",
                     settings->path, survey->lists.first, uses_classes ? "names" : "none");
}

int zip_warn(const struct zip_tree *tree, const struct dataset_settings *settings,
             bool uses_classes, struct scan_builder *builder, struct prong_error *err)
{
    struct survey survey = {.has_images =
                                calloc(names_count(&tree->classes.names) + 1, sizeof(bool)),
                            .all_lie_deeper = true,
                            .all_have_one_class = tree->count > 1};
    if (!survey.has_images)
        return fail_memory(err);
    for (const struct zip_part *part = tree->parts; part < tree->parts + tree->count; part++) {
        survey_members(&survey, tree, &part->directory.names);
        survey.images += zip_image_count(part);
        if (uses_classes)
            survey_images(&survey, tree, part);
    }
    int result = warn(&survey, tree, settings, uses_classes, builder, err);
    free(survey.has_images);
    return result;
}
