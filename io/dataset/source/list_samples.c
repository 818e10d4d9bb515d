#include "io/dataset/source/list_samples.h"

#include "src/base/text.h"

/* Checking that every file exists would take hours on a large list. These few checks find a wrong
 * root, a wrong encoding or a partial download before the job starts. */
enum { CHECK_EVERY_ROWS = 1 << 14, MAX_NON_UTF8_CHECKS = 16 };

static bool is_utf8(const char *text)
{
    for (int length; *text; text += length)
        if (!(length = *text & 0x80 ? text_utf8_length(text) : 1))
            return false;
    return true;
}

static int check_path(struct list_samples *samples, const char *path, struct prong_error *err)
{
    const struct list_paths *paths = samples->paths;
    size_t id = scan_sample_count(samples->builder);
    bool is_non_utf8 = !is_utf8(path),
         is_first_backslash = !samples->backslashes && strchr(path, '\\');
    if (*path && id >= LIST_SAMPLE_ROWS && id % CHECK_EVERY_ROWS && !is_first_backslash &&
        (!is_non_utf8 || samples->non_utf8_names++ >= MAX_NON_UTF8_CHECKS) &&
        (!samples->has_extensions || name_is_sample(path)))
        return 0;
    enum list_match match = list_paths_match(paths, path);
    if (is_first_backslash)
        samples->backslashes = match;
    if (match)
        return 0;
    return fail_with(err, "there is no file '%.500s%s'%s%.1000s; %s", path, paths->suffix,
                     *path == '/' ? "" : " in ", *path == '/' ? "" : paths->folder,
                     is_non_utf8 ? "the name is not UTF-8, so save the list as UTF-8"
                                 : "fix the row or remove it");
}

int list_samples_name(struct list_samples *samples, const char *path, char *name,
                      struct prong_error *err)
{
    const char *suffix = samples->paths->suffix;
    path = list_paths_name(samples->paths, path);
    if (check_path(samples, path, err) < 0)
        return -1;
    if (strlen(path) + strlen(suffix) >= PATH_MAX)
        return fail_with(err, "the path is longer than %d bytes", PATH_MAX - 1);
    stpcpy(stpcpy(name, path), suffix);
    for (char *at = name;
         samples->backslashes == LIST_FILE_WITH_SLASHES && (at = strchr(at, '\\'));)
        *at = '/';
    return 0;
}

int list_label_by_folder(struct labeler *labeler, const char *name, int64_t *label,
                         struct prong_error *err)
{
    char folder[PATH_MAX];
    return label_of_folder(folder, name)
               ? labeler_read(labeler, folder, label, err)
               : fail_with(err, "'%.500s' is in no folder to take its label from", name);
}
