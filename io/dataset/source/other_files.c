#include "io/dataset/source/other_files.h"

#include "io/dataset/source/names.h"
#include "src/base/files.h"

#include <stdlib.h>
#include <string.h>

/* The length of the name without the first of these endings that it has, or else 0. */
static size_t stem_length(const char *name, const char *const *endings)
{
    for (; *endings; endings++)
        if (name_ends_with(name, *endings))
            return strlen(name) - strlen(*endings);
    return 0;
}

static bool is_table(const char *name)
{
    static const char *const endings[] = {".csv",    ".tsv",    ".jsonl",    ".csv.gz",
                                          ".tsv.gz", ".ndjson", ".jsonl.gz", NULL};
    return stem_length(name, endings) > 0;
}

static bool suggests_labels(const char *name)
{
    return strcasestr(name, "label") || strcasestr(name, "annot") || strcasestr(name, "truth");
}

/* An archive is often kept beside or in the folder that it was unpacked to. */
static bool is_unpacked(const char *folder, const char *name, size_t length)
{
    char stem[NAME_MAX + 2];
    snprintf(stem, sizeof stem, "/%.*s", (int)length, name);
    return name_ends_with(folder, stem) || folder_contains(folder, stem + 1);
}

static const char *const unread_images[] = {".heic", ".heif", ".jxl", ".jp2", ".j2k",
                                            ".dcm",  ".tga",  ".exr", NULL};
static const char *const archives[] = {".tar",     ".tar.gz", ".tgz",     ".tar.xz", ".tar.bz2",
                                       ".tar.zst", ".zip",    ".parquet", NULL};

bool other_files_hides_images(const char *name)
{
    return stem_length(name, unread_images) || stem_length(name, archives);
}

static enum other_kind classify(const char *folder, const char *name)
{
    static const char *const sidecars[] = {".txt", ".json",    ".xml", ".cls",
                                           ".mat", ".caption", NULL};
    size_t length = stem_length(name, archives);
    if (length)
        return is_unpacked(folder, name, length) ? OTHER_KIND_COUNT : OTHER_ARCHIVE;
    if (name_is_array(name))
        return OTHER_ARRAY;
    if (name_is_image(name) || stem_length(name, unread_images))
        return OTHER_IMAGE;
    if (stem_length(name, sidecars))
        return suggests_labels(name) ? OTHER_LIST : OTHER_SIDECAR;
    return is_table(name) ? OTHER_LIST : OTHER_KIND_COUNT;
}

int other_files_add(struct other_files *files, const char *folder, const char *name,
                    struct prong_error *err)
{
    enum other_kind kind = classify(folder, name);
    struct other_files one = {0};
    if (kind == OTHER_KIND_COUNT)
        return 0;
    if (asprintf(&one.of[kind].first, "%s/%s", folder, name) < 0)
        return fail_memory(err);
    one.of[kind].count = 1;
    other_files_merge(files, &one);
    return 0;
}

void other_files_merge(struct other_files *files, struct other_files *from)
{
    for (int kind = 0; kind < OTHER_KIND_COUNT; kind++) {
        char *own = files->of[kind].first, *other = from->of[kind].first;
        files->of[kind].count += from->of[kind].count;
        if (other && (!own || strcmp(other, own) < 0)) {
            files->of[kind].first = other;
            from->of[kind].first = own;
        }
    }
    other_files_free(from);
}

/* One archive at the top is usually the download itself, unless it is named like a class. */
static bool is_download(const struct other_files *top, const struct catalog_builder *catalog)
{
    if (top->of[OTHER_ARCHIVE].count != 1)
        return false;
    char stem[NAME_MAX + 1];
    const char *name = strrchr(top->of[OTHER_ARCHIVE].first, '/') + 1;
    snprintf(stem, sizeof stem, "%.*s", (int)strcspn(name, "."), name);
    return !catalog->class_offsets.size ||
           !names_differ_only_in_digits(stem, (const char *)catalog->text.data +
                                                  *(const uint64_t *)catalog->class_offsets.data);
}

static bool has_several_labels(const struct scan_builder *builder)
{
    const int64_t *labels = (const int64_t *)builder->catalog.labels.data;
    return labels[0] != labels[scan_sample_count(builder) - 1];
}

static int warn_of_labels(const struct other_files *all, const char *list,
                          const struct dataset_settings *settings, struct scan_builder *builder,
                          struct prong_error *err)
{
    bool has_labels = *(const int64_t *)builder->catalog.labels.data != NO_LABEL;
    const char *result =
        has_labels ? "the labels come from the class folders" : "all labels are -1";
    size_t sidecars = all->of[OTHER_SIDECAR].count;
    bool has_sidecars = sidecars > 1 && 2 * sidecars >= scan_sample_count(builder);
    if (settings->labels != LABELS_AUTO || settings->annotations || settings->masks ||
        (settings->label_field && format_is_array(settings->format)) || (!list && !has_sidecars))
        return 0;
    builder->header.labels.has_warning = true;
    if (list)
        return scan_warn(builder, err,
                         "%s is not used, so %s; to use it, set dataset.path to it if it lists the "
                         "images, dataset.label_field if it has a label on each line, or "
                         "dataset.annotations if it is COCO's. Or else set dataset.labels to %s",
                         list, result, has_labels ? "names" : "none");
    return scan_warn(builder, err,
                     "%zu files beside the images, such as %s, are not used, so %s; to use them, "
                     "set dataset.path to a tar of the folder, and dataset.label_field or "
                     "dataset.fields to their ending. Or else set dataset.labels to %s",
                     sidecars, all->of[OTHER_SIDECAR].first, result, has_labels ? "names" : "none");
}

int other_files_warn(struct other_files *top, struct other_files *below,
                     const struct dataset_settings *settings, struct scan_builder *builder,
                     struct prong_error *err)
{
    if (scan_sample_count(builder) == 0)
        return 0;
    bool has_archives = below->of[OTHER_ARCHIVE].count ||
                        (top->of[OTHER_ARCHIVE].count && !is_download(top, &builder->catalog));
    /* Lists within class folders usually hold boxes. */
    bool has_list = top->of[OTHER_LIST].count || !has_several_labels(builder);
    char list[PATH_MAX] = "";
    const char *first = (top->of[OTHER_LIST].count ? top : below)->of[OTHER_LIST].first;
    snprintf(list, sizeof list, "%s", has_list && first ? first : "");
    other_files_merge(top, below);
    if (warn_of_labels(top, *list ? list : NULL, settings, builder, err) < 0)
        return -1;
    if (settings->format == FORMAT_FOLDERS || format_is_array(settings->format))
        return 0;
    if (top->of[OTHER_ARRAY].count > scan_sample_count(builder) &&
        scan_warn(builder, err,
                  "the images are read, and files of arrays are left out: %zu, such as %s; set "
                  "dataset.format to npy or hdf5 to read those, or to folders to leave them out",
                  top->of[OTHER_ARRAY].count, top->of[OTHER_ARRAY].first) < 0)
        return -1;
    if (top->of[OTHER_IMAGE].count &&
        scan_warn(builder, err,
                  "images whose extension ImageFolder does not take are left out: %zu, such as %s; "
                  "set dataset.path to a list that names them, or dataset.format to folders to "
                  "leave them out",
                  top->of[OTHER_IMAGE].count, top->of[OTHER_IMAGE].first) < 0)
        return -1;
    return has_archives
               ? scan_warn(builder, err,
                           "archives among the images are left out: %zu, such as %s; "
                           "unpack them, or set dataset.format to folders to leave them out",
                           top->of[OTHER_ARCHIVE].count, top->of[OTHER_ARCHIVE].first)
               : 0;
}

void other_files_free(struct other_files *files)
{
    for (int kind = 0; kind < OTHER_KIND_COUNT; kind++)
        free(files->of[kind].first);
    *files = (struct other_files){0};
}

struct list_search {
    const char *stem;
    char found[NAME_MAX + 1];
};

static int consider_list(void *context, const char *name, unsigned char type,
                         struct prong_error *err)
{
    (void)type, (void)err;
    struct list_search *search = context;
    if (strncmp(name, search->stem, strlen(search->stem)) == 0 &&
        (is_table(name) || name_ends_with(name, ".txt")) &&
        (!*search->found || strcmp(name, search->found) < 0))
        snprintf(search->found, sizeof search->found, "%s", name);
    return 0;
}

bool other_files_find_list(const char *folder, char *path)
{
    char own[PATH_MAX], parent[PATH_MAX];
    struct prong_error ignored;
    if (scan_folder(own, folder, 0, NULL, &ignored) < 0 ||
        scan_folder(parent, folder, 1, NULL, &ignored) < 0)
        return false;
    struct list_search search = {.stem = strrchr(own, '/') ? strrchr(own, '/') + 1 : own};
    return folder_visit(parent, consider_list, &search, &ignored) == 0 && *search.found &&
           path_format(path, &ignored, "%s/%s", parent, search.found) == 0;
}
