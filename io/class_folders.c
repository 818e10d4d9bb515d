#include "io/class_folders.h"

#include "src/base/files.h"
#include "src/base/numbers.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* A growing list of paths, relative to the root, that owns them. */
struct paths {
    struct buffer pointers;
};

struct walk {
    const char *root;
    const char *folder;        /* relative to the root */
    const struct walk *parent; /* to notice a link back to a folder above */
    struct stat status;
    struct paths *found;
};

static size_t paths_count(const struct paths *paths)
{
    return paths->pointers.size / sizeof(char *);
}

static char **paths_items(const struct paths *paths)
{
    return (char **)paths->pointers.data;
}

static int paths_add(struct paths *paths, const char *path, struct prong_error *err)
{
    if (buffer_append(&paths->pointers, NULL, sizeof(char *), err) < 0)
        return -1;
    char **last = paths_items(paths) + paths_count(paths) - 1;
    *last = strdup(path);
    return *last ? 0 : fail_memory(err);
}

static void paths_free(struct paths *paths)
{
    for (size_t i = 0; i < paths_count(paths); i++)
        free(paths_items(paths)[i]);
    buffer_free(&paths->pointers);
}

/* ImageFolder sorts by folder and then by name, which is not the order of whole paths. */
static int compare_paths(const void *left, const void *right)
{
    const char *a = *(char *const *)left, *b = *(char *const *)right;
    const char *a_slash = strrchr(a, '/'), *b_slash = strrchr(b, '/');
    size_t a_folder = a_slash ? (size_t)(a_slash - a) : 0,
           b_folder = b_slash ? (size_t)(b_slash - b) : 0;
    int order = memcmp(a, b, MIN(a_folder, b_folder));
    if (order == 0 && a_folder != b_folder)
        order = a_folder < b_folder ? -1 : 1;
    return order ? order : strcmp(a, b);
}

static void paths_sort(struct paths *paths)
{
    if (paths_count(paths))
        qsort(paths_items(paths), paths_count(paths), sizeof(char *), compare_paths);
}

static bool has_image_extension(const char *name)
{
    static const char *const extensions[] = {".jpg", ".jpeg", ".png",  ".ppm", ".bmp",
                                             ".pgm", ".tif",  ".tiff", ".webp"};
    const char *dot = strrchr(name, '.');
    for (size_t i = 0; dot && i < COUNT_OF(extensions); i++)
        if (strcasecmp(dot, extensions[i]) == 0)
            return true;
    return false;
}

static bool is_clutter(const char *name)
{
    return name[0] == '.' || strcmp(name, "__MACOSX") == 0;
}

static bool is_folder(const char *root, const char *relative, unsigned char type)
{
    if (type != DT_LNK && type != DT_UNKNOWN)
        return type == DT_DIR;
    char path[PATH_MAX];
    struct stat status;
    struct prong_error ignored;
    return path_format(path, &ignored, "%s/%s", root, relative) == 0 && stat(path, &status) == 0 &&
           S_ISDIR(status.st_mode);
}

static int walk_folder(struct walk walk, struct prong_error *err);

static int visit_sample(void *context, const char *name, unsigned char type,
                        struct prong_error *err)
{
    const struct walk *walk = context;
    char relative[PATH_MAX];
    if (is_clutter(name))
        return 0;
    if (path_format(relative, err, "%s/%s", walk->folder, name) < 0)
        return -1;
    if (is_folder(walk->root, relative, type))
        return walk_folder((struct walk){walk->root, relative, walk, .found = walk->found}, err);
    return has_image_extension(name) ? paths_add(walk->found, relative, err) : 0;
}

static int walk_folder(struct walk walk, struct prong_error *err)
{
    char path[PATH_MAX];
    if (path_format(path, err, "%s/%s", walk.root, walk.folder) < 0)
        return -1;
    if (stat(path, &walk.status) < 0)
        return fail_errno(err, "open the folder", path);
    for (const struct walk *above = walk.parent; above; above = above->parent)
        if (above->status.st_ino == walk.status.st_ino &&
            above->status.st_dev == walk.status.st_dev)
            return 0;
    return folder_visit(path, visit_sample, &walk, err);
}

static int visit_class(void *context, const char *name, unsigned char type, struct prong_error *err)
{
    const struct walk *walk = context;
    return !is_clutter(name) && is_folder(walk->root, name, type)
               ? paths_add(walk->found, name, err)
               : 0;
}

static int scan_class(const struct walk *top, const char *name, int64_t label,
                      struct catalog_builder *builder, struct prong_error *err)
{
    struct paths files = {{0}};
    int result = catalog_add_class(builder, name, err);
    if (result == 0)
        result = walk_folder((struct walk){top->root, name, top, .found = &files}, err);
    if (result == 0)
        paths_sort(&files);
    for (size_t i = 0; result == 0 && i < paths_count(&files); i++)
        result = catalog_add_sample(builder, paths_items(&files)[i], label, err);
    paths_free(&files);
    return result;
}

int class_folders_scan(const char *root, struct catalog_builder *builder, struct prong_error *err)
{
    struct paths classes = {{0}};
    struct walk top = {.root = root, .folder = "", .found = &classes};
    int result = stat(root, &top.status) < 0 ? fail_errno(err, "open the folder", root)
                                             : folder_visit(root, visit_class, &top, err);
    if (result == 0)
        paths_sort(&classes);
    for (size_t i = 0; result == 0 && i < paths_count(&classes); i++)
        result = scan_class(&top, paths_items(&classes)[i], (int64_t)i, builder, err);
    paths_free(&classes);
    if (result == 0 && builder->labels.size == 0)
        return fail_with(err, "%s has no images in class folders; lay it out as %s/CLASS/IMAGE.jpg",
                         root, root);
    return result;
}

/* Resolves as much of the path as exists, and appends the rest. */
static int resolve(const char *path, char *resolved, struct prong_error *err)
{
    char head[PATH_MAX], known[PATH_MAX];
    if (path_format(head, err, "%s%s", *path == '/' ? "/" : "./", path) < 0)
        return -1;
    size_t prefix = strlen(head) - strlen(path);
    for (char *slash; !realpath(head, known); *slash = '\0')
        if (strlen(head) <= prefix || !(slash = strrchr(head, '/')))
            return path_format(resolved, err, "%s", path);
    size_t used = strlen(head) > prefix ? strlen(head) - prefix : 0;
    return path_format(resolved, err, "%s/%s", known, path + used + strspn(path + used, "/"));
}

int class_folders_check_outside(const char *root, const char *folder, struct prong_error *err)
{
    char outer[PATH_MAX], inner[PATH_MAX];
    if (!realpath(root, outer))
        return 0;
    if (resolve(folder, inner, err) < 0)
        return -1;
    size_t length = strlen(outer);
    if (strncmp(inner, outer, length) != 0 || inner[length] != '/' || !inner[length + 1] ||
        strstr(inner + length, "/."))
        return 0;
    return fail_with(err,
                     "%s is inside the dataset %s, where it would count as a class next time; "
                     "choose a folder outside",
                     folder, root);
}
