#include "io/dataset/source/mask_folder.h"

#include "io/dataset/source/class_folders.h"
#include "io/dataset/source/mask_names.h"
#include "io/dataset/source/name_index.h"
#include "src/base/files.h"

#include <string.h>

/* The values of `matches` that are no index of a file. While matching, IS_MASK - f stands for an
 * image that is file f. */
enum { NO_MASK = -1, NO_SAMPLE = -2, IS_MASK = -3 };

struct matcher {
    struct mask_folder *masks;
    const char *path, *image_suffix, *mask_suffix;
    const struct dataset *base;
    struct name_index stems;
    struct buffer users; /* for each file, the id plus 1 of its image, as int64_t */

    struct stat status;     /* of the folder */
    char folder[PATH_MAX];  /* of the image that was looked at last */
    size_t mask_folder_end; /* the length of its part that is the masks' folder, or 0 */
};

static int list_files(struct matcher *matcher, struct prong_error *err)
{
    struct names *files = &matcher->masks->files;
    struct scan_builder found = {0};
    int result = class_folders_scan(matcher->path, LABELS_NONE, &found, err);
    for (size_t i = 0; result >= 0 && i < scan_sample_count(&found); i++) {
        const char *name = (const char *)found.catalog.text.data +
                           ((const uint64_t *)found.catalog.name_offsets.data)[i];
        char stem[PATH_MAX];
        bool has_suffix = name_cut_suffix(stem, name, matcher->mask_suffix);
        if (!name_ends_with(name, ".png") || (matcher->mask_suffix && !has_suffix))
            continue;
        result = name_index_add(&matcher->stems, stem, (int64_t)names_count(files), err);
        if (result == 0)
            result = names_add(files, name, err);
    }
    scan_builder_free(&found);
    if (result >= 0 && names_count(files) == 0 && matcher->mask_suffix)
        return fail_with(err, "dataset.mask_suffix: no PNG file in %s ends in '%.100s'; correct it",
                         matcher->path, matcher->mask_suffix);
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

/* Where a name has both suffixes, the longer one counts. */
static bool has_mask_suffix(const struct matcher *matcher, const char *name)
{
    char as_mask[PATH_MAX], as_image[PATH_MAX];
    return name_cut_suffix(as_mask, name, matcher->mask_suffix) &&
           !(name_cut_suffix(as_image, name, matcher->image_suffix) &&
             strlen(as_image) < strlen(as_mask));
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
    if ((end > strlen(base->source) && !is_list) ||
        (end && name_ends_with(name, ".png") && has_mask_suffix(matcher, name))) {
        *result = NO_SAMPLE;
        return 0;
    }
    bool is_image = name_cut_suffix(stem, name, matcher->image_suffix) || matcher->mask_suffix;
    if (end && name_ends_with(name, ".png") && !is_image) {
        name_cut_suffix(stem, path + end + 1, NULL);
        int64_t file = name_index_find(&matcher->stems, stem).number;
        *result = file < 0 ? NO_MASK : IS_MASK - file;
        return 0;
    }
    struct name_match match = name_index_find(&matcher->stems, stem);
    *result = match.number < 0 ? NO_MASK : match.number;
    return match.number < 0 ? 0 : use_file(matcher, id, match, err);
}

static int check_any_match(const struct matcher *matcher, const struct buffer *ids,
                           struct prong_error *err)
{
    const int64_t *matches = (const int64_t *)matcher->masks->matches.data;
    size_t count = ids->size / sizeof(int64_t);
    for (size_t i = 0; i < count; i++)
        if (matches[i] >= 0)
            return 0;
    struct names images = {0};
    int result = 0;
    for (size_t i = 0; result == 0 && i < count; i++) {
        const char *name = catalog_name(&matcher->base->catalog, ((const int64_t *)ids->data)[i]);
        if (matches[i] == NO_MASK)
            result = names_add(&images, name_within_archive(name), err);
    }
    if (result == 0 && names_count(&images) &&
        mask_names_refuse_suffixes(&images, &matcher->masks->files, err) < 0)
        result = fail_in(err, "dataset.masks: %s", matcher->path);
    names_free(&images);
    return result;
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
    return check_any_match(matcher, ids, err);
}

int mask_folder_match(struct mask_folder *masks, const struct dataset_settings *settings,
                      const struct dataset *base, const struct buffer *ids, struct prong_error *err)
{
    struct matcher matcher = {.masks = masks,
                              .path = settings->masks,
                              .image_suffix = settings->image_suffix,
                              .mask_suffix = settings->mask_suffix,
                              .base = base};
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
