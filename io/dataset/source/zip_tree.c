#include "io/dataset/source/zip_tree.h"

#include "src/base/bulk.h"
#include "src/base/files.h"
#include "src/base/numbers.h"
#include "src/base/parallel.h"

#include <stdlib.h>

struct tree_reader {
    struct zip_tree *tree;
    const struct file_set *files;
    const char *image_field;
};

const char *zip_tree_within(const struct zip_tree *tree, const char *name)
{
    size_t length = strlen(tree->top);
    return strncmp(name, tree->top, length) == 0 && !name_is_hidden(name + length) ? name + length
                                                                                   : NULL;
}

/* False for a name that is in no folder. */
static bool copy_first_folder(char folder[PATH_MAX], const char *name)
{
    const char *slash = name ? strchr(name, '/') : NULL;
    if (slash)
        *(char *)mempcpy(folder, name, (size_t)(slash - name)) = '\0';
    return slash != NULL;
}

int64_t zip_tree_class_of(const struct zip_tree *tree, const char *name)
{
    char folder[PATH_MAX];
    return copy_first_folder(folder, zip_tree_within(tree, name))
               ? name_set_find(&tree->classes, folder)
               : -1;
}

static bool is_wanted(const char *name, const char *image_field)
{
    if (!image_field)
        return name_is_folder_image(name);
    if (strcmp(image_field, IMAGE_FIELD_ALL) == 0)
        return name_is_image(name);
    image_field += *image_field == '.';
    return strlen(name) > strlen(image_field) && name_ends_with(name, image_field) &&
           name[strlen(name) - strlen(image_field) - 1] == '.';
}

static int read_part(void *context, size_t index, struct prong_error *err)
{
    const struct tree_reader *reader = context;
    struct zip_part *part = &reader->tree->parts[index];
    const struct names *names = &part->directory.names;
    char path[PATH_MAX];
    if (file_set_path(reader->files, index, path, err) < 0)
        return -1;
    int result = zip_directory_open(&part->directory, path, err);
    archive_file_close(&part->directory.archive);
    if (result < 0)
        return fail_in(err, "%s", path);
    for (size_t member = 0; member < names_count(names); member++) {
        const char *name = names_at(names, member);
        if (strcmp(name, "[Content_Types].xml") == 0 || strcmp(name, "META-INF/manifest.xml") == 0)
            return fail_with(err, "%s is a spreadsheet or another document; save it as CSV", path);
        if (zip_tree_within(reader->tree, name) && is_wanted(name, reader->image_field) &&
            bulk_append(&part->images, &member, sizeof member, err) < 0)
            return -1;
    }
    return 0;
}

static size_t folder_length(const char *name, size_t size)
{
    const char *slash = memrchr(name, '/', size);
    return slash ? (size_t)(slash + 1 - name) : 0;
}

static void find_top(struct zip_tree *tree)
{
    const char *first = NULL;
    size_t length = 0;
    for (const struct zip_part *part = tree->parts; part < tree->parts + tree->count; part++)
        for (size_t image = 0; image < zip_image_count(part); image++) {
            const char *name = zip_image_name(part, image);
            if (!first)
                length = folder_length(first = name, strlen(name));
            while (strncmp(name, first, length) != 0)
                length = folder_length(first, length - 1);
        }
    snprintf(tree->top, sizeof tree->top, "%.*s", (int)length, first ? first : "");
}

static int compare_prefixes(const char *a, size_t a_length, const char *b, size_t b_length)
{
    int order = memcmp(a, b, MIN(a_length, b_length));
    return order ? order : (a_length > b_length) - (a_length < b_length);
}

struct image_order {
    const struct names *names;
    size_t top_length;
};

/* ImageFolder sorts by class, by folder and then by name, which is not the order of whole paths. */
static int compare_images(const void *left, const void *right, void *context)
{
    const struct image_order *by = context;
    const char *a = names_at(by->names, *(const size_t *)left) + by->top_length,
               *b = names_at(by->names, *(const size_t *)right) + by->top_length;
    size_t a_folder = folder_length(a, strlen(a)), b_folder = folder_length(b, strlen(b));
    int order =
        compare_prefixes(a, a_folder ? strcspn(a, "/") : 0, b, b_folder ? strcspn(b, "/") : 0);
    if (!order)
        order = compare_prefixes(a, a_folder - (a_folder > 0), b, b_folder - (b_folder > 0));
    return order ? order : strcmp(a, b);
}

static int sort_part(void *context, size_t index, struct prong_error *err)
{
    const struct tree_reader *reader = context;
    struct zip_part *part = &reader->tree->parts[index];
    struct image_order by = {.names = &part->directory.names,
                             .top_length = strlen(reader->tree->top)};
    if (zip_image_count(part))
        qsort_r(part->images.data, zip_image_count(part), sizeof(size_t), compare_images, &by);
    for (size_t image = 1; image < zip_image_count(part); image++)
        if (strcmp(zip_image_name(part, image - 1), zip_image_name(part, image)) == 0)
            return fail_with(err, "%s/%s holds %.500s twice; unpack it, or make it again",
                             reader->files->folder, names_at(&reader->files->names, index),
                             zip_image_name(part, image));
    return 0;
}

static bool has_images_in_folders(const struct zip_tree *tree)
{
    for (const struct zip_part *part = tree->parts; part < tree->parts + tree->count; part++)
        if (zip_image_count(part) &&
            strchr(zip_image_name(part, zip_image_count(part) - 1) + strlen(tree->top), '/'))
            return true;
    return false;
}

static int find_classes(struct zip_tree *tree, struct prong_error *err)
{
    struct name_set found = {0};
    char folder[PATH_MAX];
    int64_t result = 0;
    for (const struct zip_part *part = tree->parts; part < tree->parts + tree->count; part++)
        for (size_t i = 0; result >= 0 && i < names_count(&part->directory.names); i++) {
            const char *name = names_at(&part->directory.names, i);
            if (copy_first_folder(folder, zip_tree_within(tree, name)))
                result = name_set_add(&found, folder, err);
        }
    names_sort(&found.names);
    for (size_t i = 0; result >= 0 && i < names_count(&found.names); i++)
        result = name_set_add(&tree->classes, names_at(&found.names, i), err);
    name_set_free(&found);
    return result < 0 ? -1 : 0;
}

static int refuse_empty(const struct zip_tree *tree, const struct dataset_settings *settings,
                        struct prong_error *err)
{
    const struct names *names = &tree->parts->directory.names;
    const char *example = NULL;
    for (size_t i = 0; !example && i < names_count(names); i++)
        if (!name_is_hidden(names_at(names, i)) && !name_ends_with(names_at(names, i), "/"))
            example = names_at(names, i);
    if (!example)
        return fail_with(err, "%s holds no files; check dataset.path", settings->path);
    if (name_ends_with(example, ".npy"))
        return fail_with(err, "%s is a NumPy archive; unzip it, and name one of its arrays",
                         settings->path);
    if (settings->root)
        return fail_with(err,
                         "%s holds no images in the folder '%s'; set dataset.root to a folder "
                         "within it, whose members are such as %.300s",
                         settings->path, settings->root, example);
    return fail_with(err,
                     "%s holds no images, but files such as %.300s; set dataset.image_field to the "
                     "ending of the images' names, or unpack it",
                     settings->path, example);
}

static int set_root(struct zip_tree *tree, const char *root, struct prong_error *err)
{
    while (*root == '/' || (root[0] == '.' && (!root[1] || root[1] == '/')))
        root++;
    return path_format(tree->top, err, "%s%s", root,
                       !*root || name_ends_with(root, "/") ? "" : "/");
}

int zip_tree_read(struct zip_tree *tree, const struct file_set *files,
                  const struct dataset_settings *settings, struct prong_error *err)
{
    struct tree_reader reader = {
        .tree = tree, .files = files, .image_field = settings->image_field};
    if (!(tree->parts = calloc(names_count(&files->names), sizeof *tree->parts)))
        return fail_memory(err);
    tree->count = names_count(&files->names);
    if ((settings->root && set_root(tree, settings->root, err) < 0) ||
        parallel_for(tree->count, read_part, &reader, err) < 0)
        return -1;
    size_t images = 0;
    for (size_t i = 0; i < tree->count; i++)
        images += zip_image_count(&tree->parts[i]);
    if (!images)
        return refuse_empty(tree, settings, err);
    if (!settings->root)
        find_top(tree);
    if (parallel_for(tree->count, sort_part, &reader, err) < 0)
        return -1;
    return has_images_in_folders(tree) ? find_classes(tree, err) : 0;
}

void zip_tree_free(struct zip_tree *tree)
{
    for (size_t i = 0; i < tree->count; i++) {
        zip_directory_close(&tree->parts[i].directory);
        buffer_free(&tree->parts[i].images);
    }
    free(tree->parts);
    name_set_free(&tree->classes);
}
