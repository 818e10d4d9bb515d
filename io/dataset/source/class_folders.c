#include "io/dataset/source/class_folders.h"

#include "io/dataset/source/labeler.h"
#include "io/dataset/source/other_files.h"
#include "src/base/files.h"
#include "src/base/numbers.h"
#include "src/base/parallel.h"
#include "src/base/stop.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* A dangling link becomes a folder when its disk is mounted. */
enum entry_kind { IMAGES, FOLDERS, DANGLING, ENTRY_KIND_COUNT };

/* Sorted names, each ending in NUL. A dataset may have millions of folders, so these are allocated
 * at their exact size. */
struct entries {
    char *text;
    size_t count;
};

struct folder {
    const struct folder *parent; /* to notice a link back to a folder above */
    size_t class;
    struct stat status;
    uint64_t content;
    struct entries entries[ENTRY_KIND_COUNT];
    struct other_files others;
    char path[]; /* from the root, which has an empty one */
};

struct walk {
    const char *root;
    bool takes_arrays;     /* in place of images */
    struct buffer folders; /* of pointers, by depth */
    size_t first;          /* the first folder of the depth that is being listed */
};

struct listing {
    struct names found[ENTRY_KIND_COUNT];
    struct other_files *others;
    bool takes_arrays;
    uint64_t content;
    char path[PATH_MAX];
};

static size_t folder_count(const struct walk *walk)
{
    return walk->folders.size / sizeof(struct folder *);
}

static struct folder *folder_at(const struct walk *walk, size_t index)
{
    return ((struct folder **)walk->folders.data)[index];
}

static int path_within(char *path, const struct folder *folder, const char *name,
                       struct prong_error *err)
{
    return path_format(path, err, "%s%s%s", folder->path, *folder->path ? "/" : "", name);
}

static int add_folder(struct walk *walk, const struct folder *parent, size_t class,
                      const char *path, struct prong_error *err)
{
    struct folder *folder = calloc(1, sizeof *folder + strlen(path) + 1);
    if (!folder ||
        buffer_append(&walk->folders, (const void *)&folder, sizeof(struct folder *), err) < 0) {
        free(folder);
        return fail_memory(err);
    }
    folder->parent = parent;
    folder->class = class;
    memcpy(folder->path, path, strlen(path) + 1);
    return 0;
}

/* A link with an image's name is assumed to be one, with no stat: many datasets are a million such
 * links. */
static int visit_entry(void *context, const char *name, unsigned char type, struct prong_error *err)
{
    struct listing *listing = context;
    bool is_image = listing->takes_arrays ? name_is_array(name) : name_is_folder_image(name);
    listing->content += scan_hash_entry(name);
    if (name_is_hidden(name))
        return stop_check(err);
    if (type == DT_UNKNOWN || (type == DT_LNK && !is_image)) {
        char path[PATH_MAX];
        struct stat status;
        if (path_format(path, err, "%s/%s", listing->path, name) < 0)
            return -1;
        if ((is_image ? lstat(path, &status) : stat(path, &status)) < 0)
            return errno == ENOENT || errno == ELOOP || errno == ENOTDIR
                       ? names_add(&listing->found[DANGLING], name, err)
                       : fail_errno(err, "look at", path);
        type = S_ISDIR(status.st_mode) ? DT_DIR : DT_REG;
    }
    if ((type == DT_DIR || is_image
             ? names_add(&listing->found[type == DT_DIR ? FOLDERS : IMAGES], name, err)
             : other_files_add(listing->others, listing->path, name, err)) < 0)
        return -1;
    return stop_check(err);
}

static int keep_sorted(struct entries *entries, struct names *names, struct prong_error *err)
{
    if (names_count(names) == 0)
        return 0;
    char *end = entries->text = malloc(names->text.size);
    if (!end)
        return fail_memory(err);
    names_sort(names);
    for (; entries->count < names_count(names); entries->count++)
        end = stpcpy(end, names_at(names, entries->count)) + 1;
    return 0;
}

static const char *next_name(const char *name)
{
    return name + strlen(name) + 1;
}

static int list_folder(void *context, size_t index, struct prong_error *err)
{
    const struct walk *walk = context;
    struct folder *folder = folder_at(walk, walk->first + index);
    struct listing listing = {.others = &folder->others, .takes_arrays = walk->takes_arrays};
    if (path_format(listing.path, err, "%s%s%s", walk->root, *folder->path ? "/" : "",
                    folder->path) < 0)
        return -1;
    if (stat(listing.path, &folder->status) < 0)
        return fail_errno(err, "open the folder", listing.path);
    for (const struct folder *above = folder->parent; above; above = above->parent)
        if (above->status.st_ino == folder->status.st_ino &&
            above->status.st_dev == folder->status.st_dev) {
            folder->content = above->content;
            return 0;
        }
    int result = folder_visit(listing.path, visit_entry, &listing, err);
    folder->content = listing.content;
    for (int kind = 0; kind < ENTRY_KIND_COUNT; kind++) {
        if (result == 0)
            result = keep_sorted(&folder->entries[kind], &listing.found[kind], err);
        names_free(&listing.found[kind]);
    }
    return result;
}

static int add_children(struct walk *walk, const struct folder *parent, struct prong_error *err)
{
    const char *name = parent->entries[FOLDERS].text;
    for (size_t i = 0; i < parent->entries[FOLDERS].count; i++, name = next_name(name)) {
        char path[PATH_MAX];
        if (path_within(path, parent, name, err) < 0 ||
            add_folder(walk, parent, parent->parent ? parent->class : i, path, err) < 0)
            return -1;
    }
    return 0;
}

static int walk_all(struct walk *walk, struct prong_error *err)
{
    if (add_folder(walk, NULL, 0, "", err) < 0)
        return -1;
    for (size_t end; walk->first < (end = folder_count(walk));) {
        if (parallel_for(end - walk->first, list_folder, walk, err) < 0)
            return -1;
        for (; walk->first < end; walk->first++)
            if (add_children(walk, folder_at(walk, walk->first), err) < 0)
                return -1;
    }
    return 0;
}

static void walk_free(struct walk *walk)
{
    for (size_t i = 0; i < folder_count(walk); i++) {
        struct folder *folder = folder_at(walk, i);
        for (int kind = 0; kind < ENTRY_KIND_COUNT; kind++)
            free(folder->entries[kind].text);
        other_files_free(&folder->others);
        free(folder);
    }
    buffer_free(&walk->folders);
}

/* ImageFolder sorts by class, by folder and then by name, which is not the order of whole paths. */
static int compare_folders(const void *left, const void *right)
{
    const struct folder *a = *(struct folder *const *)left, *b = *(struct folder *const *)right;
    return a->class != b->class ? (a->class > b->class) - (a->class < b->class)
                                : strcmp(a->path, b->path);
}

static int add_inputs(const struct folder *folder, struct scan_builder *builder,
                      struct prong_error *err)
{
    const char *name = folder->entries[DANGLING].text;
    for (size_t i = 0; i < folder->entries[DANGLING].count; i++, name = next_name(name)) {
        char path[PATH_MAX];
        if (path_within(path, folder, name, err) < 0 ||
            scan_add_input(builder, path, (struct scan_input){0}, err) < 0)
            return -1;
    }
    struct scan_input input = scan_input_of(&folder->status);
    input.content = folder->content;
    return scan_add_input(builder, folder->path, input, err);
}

static int add_images(struct folder *folder, int64_t label, struct scan_builder *builder,
                      struct prong_error *err)
{
    const char *name = folder->entries[IMAGES].text;
    for (size_t i = 0; i < folder->entries[IMAGES].count; i++, name = next_name(name)) {
        char path[PATH_MAX];
        if (path_within(path, folder, name, err) < 0 ||
            catalog_add_sample(&builder->catalog, path, label, err) < 0)
            return -1;
    }
    free(folder->entries[IMAGES].text);
    folder->entries[IMAGES] = (struct entries){0};
    return 0;
}

static int start_class(const struct walk *walk, const struct folder *folder,
                       enum label_kind requested, int64_t *label, struct scan_builder *builder,
                       struct prong_error *err)
{
    if (requested != LABELS_NUMBERS) {
        *label = (int64_t)folder->class;
        return catalog_add_class(&builder->catalog, folder->path, err);
    }
    if (label_parse_number(folder->path, label))
        return 0;
    return fail_with(err, "the name of %s/%s is not a number; rename it, or remove dataset.labels",
                     walk->root, folder->path);
}

static int warn_about_layout(const struct walk *walk, const struct dataset_settings *settings,
                             struct scan_builder *builder, struct prong_error *err)
{
    static const char *const splits[] = {"train", "val", "valid", "validation", "test", NULL};
    const struct folder *root = folder_at(walk, 0);
    size_t loose = root->entries[IMAGES].count, classes = root->entries[FOLDERS].count, split = 0;
    for (const char *name = root->entries[FOLDERS].text;
         split < classes && name_is_among(name, splits); name = next_name(name))
        split++;
    if (split == classes && settings->labels == LABELS_AUTO) {
        builder->header.labels.has_warning = true;
        if (scan_warn(builder, err,
                      "the classes of %s look like splits; did you mean %s/%s? Set dataset.path to "
                      "that, or dataset.labels to names to keep them",
                      walk->root, walk->root, root->entries[FOLDERS].text) < 0)
            return -1;
    }
    if (settings->format == FORMAT_FOLDERS)
        return 0;
    if (root->entries[DANGLING].count &&
        scan_warn(builder, err,
                  "%s/%s is a link to nothing, and so is no class; fix it, or set dataset.format "
                  "to folders to leave it out",
                  walk->root, root->entries[DANGLING].text) < 0)
        return -1;
    return loose ? scan_warn(builder, err,
                             "images beside the class folders are left out: %zu, such as %s/%s; "
                             "set dataset.labels to none to take all images, or dataset.format to "
                             "folders to leave them out",
                             loose, walk->root, root->entries[IMAGES].text)
                 : 0;
}

/* ImageFolder refuses these. Here they keep their labels, but often they are no class at all. */
static int warn_about_empty_class(const struct walk *walk, struct scan_builder *builder,
                                  struct prong_error *err)
{
    const struct catalog_builder *catalog = &builder->catalog;
    const int64_t *labels = (const int64_t *)catalog->labels.data;
    const uint64_t *offsets = (const uint64_t *)catalog->class_offsets.data;
    int64_t label = 0;
    for (size_t id = 0; id < scan_sample_count(builder) && labels[id] <= label; id++)
        label = MAX(label, labels[id] + 1);
    if ((size_t)label >= catalog->class_offsets.size / sizeof *offsets)
        return 0;
    return scan_warn(builder, err,
                     "the class folder %s/%s has no images, and still takes label %lld; remove it, "
                     "or set dataset.labels to names to keep it",
                     walk->root, (const char *)catalog->text.data + offsets[label],
                     (long long)label);
}

static int warn_about_other_files(const struct walk *walk, const struct dataset_settings *settings,
                                  struct scan_builder *builder, struct prong_error *err)
{
    struct other_files below = {0};
    for (size_t i = 1; i < folder_count(walk); i++)
        other_files_merge(&below, &folder_at(walk, i)->others);
    int result = other_files_warn(&folder_at(walk, 0)->others, &below, settings, builder, err);
    other_files_free(&below);
    return result;
}

static int add_walk_to_scan(struct walk *walk, const struct dataset_settings *settings,
                            struct scan_builder *builder, struct prong_error *err)
{
    enum label_kind requested = settings->labels;
    bool has_folders = false;
    for (size_t i = 1; i < folder_count(walk); i++)
        has_folders |= folder_at(walk, i)->entries[IMAGES].count > 0;
    bool has_labels = has_folders && requested != LABELS_NONE;
    qsort(walk->folders.data, folder_count(walk), sizeof(struct folder *), compare_folders);
    if (has_labels && warn_about_layout(walk, settings, builder, err) < 0)
        return -1;
    int64_t label = NO_LABEL;
    for (size_t i = 0; i < folder_count(walk); i++) {
        struct folder *folder = folder_at(walk, i);
        bool is_class = has_labels && folder->parent && !folder->parent->parent;
        if (add_inputs(folder, builder, err) < 0 ||
            (is_class && start_class(walk, folder, requested, &label, builder, err) < 0) ||
            ((folder->parent || !has_labels) && add_images(folder, label, builder, err) < 0))
            return -1;
    }
    if (has_labels) {
        label_origin_set(&builder->header.labels, NULL, "the class folders");
        builder->header.labels.kind = requested == LABELS_NUMBERS ? LABELS_NUMBERS : LABELS_NAMES;
    }
    if (requested == LABELS_AUTO && !settings->classes &&
        warn_about_empty_class(walk, builder, err) < 0)
        return -1;
    return warn_about_other_files(walk, settings, builder, err) < 0 ? -1 : has_folders;
}

int class_folders_scan_dataset(const struct dataset_settings *settings,
                               struct scan_builder *builder, struct prong_error *err)
{
    struct walk walk = {.root = settings->path, .takes_arrays = format_is_array(settings->format)};
    int result = walk_all(&walk, err) < 0 ? -1 : add_walk_to_scan(&walk, settings, builder, err);
    walk_free(&walk);
    return result;
}

int class_folders_scan(const char *root, enum label_kind requested, struct scan_builder *builder,
                       struct prong_error *err)
{
    struct dataset_settings settings = {.path = root, .labels = requested};
    return class_folders_scan_dataset(&settings, builder, err);
}

int class_folders_list(const char *root, struct names *classes, struct prong_error *err)
{
    struct walk walk = {.root = root};
    int result = add_folder(&walk, NULL, 0, "", err) < 0 ? -1 : list_folder(&walk, 0, err);
    if (result == 0) {
        struct entries found = folder_at(&walk, 0)->entries[FOLDERS];
        for (const char *name = found.text; result == 0 && found.count--; name = next_name(name))
            result = names_add(classes, name, err);
    }
    walk_free(&walk);
    return result;
}
