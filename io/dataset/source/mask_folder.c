#include "io/dataset/source/mask_folder.h"

#include "io/dataset/source/class_folders.h"
#include "io/dataset/source/name_index.h"
#include "src/base/files.h"

#include <string.h>

/* The values of `matches` that are no index of a file. While matching, IS_MASK - f stands for an
 * image that is file f. */
enum { NO_MASK = -1, NO_SAMPLE = -2, IS_MASK = -3 };

struct matcher {
    struct mask_folder *masks;
    const char *path;
    const struct dataset *base;
    struct name_index stems;
    struct buffer users; /* for each file, the id plus 1 of its image, as int64_t */

    struct stat status;     /* of the folder */
    char folder[PATH_MAX];  /* of the image that was looked at last */
    size_t mask_folder_end; /* the length of its part that is the masks' folder, or 0 */
};

static const char *copy_stem(char *stem, const char *name)
{
    const char *dot = strrchr(name, '.');
    size_t length = dot && !strchr(dot, '/') ? (size_t)(dot - name) : strlen(name);
    snprintf(stem, PATH_MAX, "%.*s", (int)MIN(length, PATH_MAX), name);
    return stem;
}

static int list_files(struct matcher *matcher, struct prong_error *err)
{
    struct names *files = &matcher->masks->files;
    struct scan_builder found = {0};
    int result = class_folders_scan(matcher->path, LABELS_NONE, &found, err);
    for (size_t i = 0; result >= 0 && i < scan_sample_count(&found); i++) {
        const char *name = (const char *)found.catalog.text.data +
                           ((const uint64_t *)found.catalog.name_offsets.data)[i];
        char stem[PATH_MAX];
        if (!name_ends_with(name, ".png"))
            continue;
        result = name_index_add(&matcher->stems, copy_stem(stem, name), (int64_t)names_count(files),
                                err);
        if (result == 0)
            result = names_add(files, name, err);
    }
    scan_builder_free(&found);
    if (result >= 0 && names_count(files) == 0)
        return fail_with(err,
                         "dataset.masks: %s has no PNG files; save each mask as one, with its "
                         "image's stem",
                         matcher->path);
    return MIN(result, 0);
}

/* Returns the length of the start of `path` that is the masks' folder, or 0. Folders are compared
 * by inode, since either may be named through a link. */
static size_t find_mask_folder(struct matcher *matcher, const char *path)
{
    const char *last = strrchr(path, '/');
    size_t length = last ? (size_t)(last - path) : 0;
    if (strlen(matcher->folder) == length && memcmp(matcher->folder, path, length) == 0)
        return matcher->mask_folder_end;
    matcher->mask_folder_end = 0;
    memset(matcher->folder, 0, length + 1);
    for (size_t end = 1; end <= length; end++) {
        struct stat status;
        matcher->folder[end - 1] = path[end - 1];
        if (path[end] == '/' && stat(matcher->folder, &status) == 0 &&
            status.st_ino == matcher->status.st_ino && status.st_dev == matcher->status.st_dev)
            matcher->mask_folder_end = end;
    }
    return matcher->mask_folder_end;
}

static int use_file(struct matcher *matcher, int64_t id, struct name_match match,
                    struct prong_error *err)
{
    const struct catalog *catalog = &matcher->base->catalog;
    const struct names *files = &matcher->masks->files;
    const char *name = catalog_name(catalog, id), *file = names_at(files, (size_t)match.number);
    int64_t *user = (int64_t *)matcher->users.data + match.number;
    if (match.rival >= 0)
        return fail_with(err,
                         "the mask of %.200s could be %.200s or %.200s; set dataset.masks to "
                         "a folder that has only one of them",
                         name, file, names_at(files, (size_t)match.rival));
    if (*user && strcmp(catalog_name(catalog, *user - 1), name) != 0)
        return fail_with(err,
                         "%.200s and %.200s would both have the mask %.200s; give "
                         "dataset.masks the images' folders, or the images different stems",
                         catalog_name(catalog, *user - 1), name, file);
    *user = id + 1;
    return 0;
}

static int match_image(struct matcher *matcher, int64_t id, int64_t *result,
                       struct prong_error *err)
{
    const struct dataset *base = matcher->base;
    const char *name = name_within_archive(catalog_name(&base->catalog, id));
    char path[PATH_MAX], stem[PATH_MAX];
    if (dataset_file_path(base, id, path, err) < 0)
        return -1;
    size_t end = base->containers ? 0 : find_mask_folder(matcher, path);
    bool is_list = base->changes && base->scan.input_count == 0;
    if (end > strlen(base->source) && !is_list) {
        *result = NO_SAMPLE;
        return 0;
    }
    if (end && name_ends_with(name, ".png")) {
        int64_t file = name_index_find(&matcher->stems, copy_stem(stem, path + end + 1)).number;
        *result = file < 0 ? NO_MASK : IS_MASK - file;
        return 0;
    }
    struct name_match match = name_index_find(&matcher->stems, copy_stem(stem, name));
    *result = match.number < 0 ? NO_MASK : match.number;
    return match.number < 0 ? 0 : use_file(matcher, id, match, err);
}

static int match_all(struct matcher *matcher, const struct buffer *ids, struct prong_error *err)
{
    struct mask_folder *masks = matcher->masks;
    const struct dataset *base = matcher->base;
    if (stat(matcher->path, &matcher->status) < 0)
        return fail_errno(err, "open the folder", matcher->path);
    /* Images that are PNG files would be taken for their own masks. */
    if (base->changes && base->scan.input_count &&
        folder_lies_within(base->source, matcher->path) &&
        !folder_lies_within(matcher->path, base->source))
        return fail_with(err, "dataset.masks: %s has the images' folder in it; name the masks' own",
                         matcher->path);
    if (list_files(matcher, err) < 0 || buffer_append(&masks->matches, NULL, ids->size, err) < 0 ||
        buffer_append(&matcher->users, NULL, names_count(&masks->files) * sizeof(int64_t), err) < 0)
        return -1;
    int64_t *matches = (int64_t *)masks->matches.data;
    size_t count = ids->size / sizeof(int64_t);
    for (size_t i = 0; i < count; i++)
        if (match_image(matcher, ((const int64_t *)ids->data)[i], &matches[i], err) < 0)
            return -1;
    /* Where images and masks share a folder, a PNG that is no other image's mask lacks its own. */
    for (size_t i = 0; i < count; i++)
        if (matches[i] <= IS_MASK)
            matches[i] =
                ((const int64_t *)matcher->users.data)[IS_MASK - matches[i]] ? NO_SAMPLE : NO_MASK;
    return 0;
}

int mask_folder_match(struct mask_folder *masks, const char *path, const struct dataset *base,
                      const struct buffer *ids, struct prong_error *err)
{
    struct matcher matcher = {.masks = masks, .path = path, .base = base};
    int result = match_all(&matcher, ids, err);
    name_index_free(&matcher.stems);
    buffer_free(&matcher.users);
    return result;
}

const char *mask_folder_name(const struct mask_folder *masks, size_t index)
{
    int64_t match = ((const int64_t *)masks->matches.data)[index];
    return match == NO_SAMPLE ? NULL
           : match == NO_MASK ? ""
                              : names_at(&masks->files, (size_t)match);
}

void mask_folder_free(struct mask_folder *masks)
{
    names_free(&masks->files);
    buffer_free(&masks->matches);
}
