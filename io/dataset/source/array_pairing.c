#include "io/dataset/source/array_pairing.h"

#include "io/dataset/source/names.h"
#include "src/base/files.h"

#include <ctype.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>

/* The prefix as a path from here. */
static bool prefix_path(const struct array_origin *origin, const struct dataset *base, char *path)
{
    struct array_origin bare = *origin;
    struct prong_error ignored;
    bare.pairing.has_key = false;
    *bare.pairing.suffix = '\0';
    return array_origin_path(&bare, base, "", path, &ignored) == 0;
}

static bool has_match(const char *prefix, const char *suffix)
{
    char pattern[PATH_MAX];
    struct prong_error ignored;
    glob_t found = {0};
    bool has = path_format(pattern, &ignored, "%s*%s", prefix, suffix) == 0 &&
               glob(pattern, GLOB_NOSORT, NULL, &found) == 0;
    globfree(&found);
    return has;
}

bool array_pairing_begin(struct array_origin *origin, const char *text, const struct dataset *base)
{
    struct file_pairing *pairing = &origin->pairing;
    const char *hash = path_exists(text) ? NULL : strrchr(text, '#');
    int length = hash ? (int)(hash - text) : (int)strlen(text);
    const char *star = memchr(text, '*', (size_t)length);
    int head = star ? (int)(star - text) : length;
    if ((size_t)head + 1 >= sizeof pairing->prefix)
        return false;
    origin->has_own_file = true;
    pairing->has_key = star;
    snprintf(origin->name, sizeof origin->name, "%s", hash ? hash + 1 : "");
    snprintf(pairing->prefix, sizeof pairing->prefix, "%.*s", head, text);
    snprintf(pairing->suffix, sizeof pairing->suffix, "%.*s", star ? length - head - 1 : 0,
             star ? star + 1 : "");
    /* A pattern with no folder is meant for the dataset's own. */
    bool starts_at_source = star && !strchr(text, '/');
    for (int attempt = 0; attempt < 2; attempt++) {
        char path[PATH_MAX];
        struct stat status;
        pairing->is_from_source = attempt != starts_at_source;
        if (!prefix_path(origin, base, path) ||
            (star ? !has_match(path, pairing->suffix) : stat(path, &status) < 0))
            continue;
        if (!star && S_ISDIR(status.st_mode)) {
            pairing->has_key = true;
            pairing->prefix[head] = text[head - 1] == '/' ? '\0' : '/';
            pairing->prefix[head + 1] = '\0';
        }
        return true;
    }
    return false;
}

/* Resolves the folders of a path, but not its last component, which is often a link. */
static bool resolve_folders(const char *path, char *resolved)
{
    char folder[PATH_MAX], real[PATH_MAX];
    const char *last = basename(path);
    struct prong_error ignored;
    snprintf(folder, sizeof folder, "%.*s.", (int)(last - path), path);
    return realpath(folder, real) && path_format(resolved, &ignored, "%s/%s", real, last) == 0;
}

int array_pairing_remove_targets(const struct array_origin *origin, const struct dataset *base,
                                 struct buffer *ids, struct prong_error *err)
{
    const struct file_pairing *pairing = &origin->pairing;
    char path[PATH_MAX], prefix[PATH_MAX], source[PATH_MAX];
    if (!prefix_path(origin, base, path) || !resolve_folders(path, prefix) ||
        path_format(path, err, "%s/", base->source) < 0 || !resolve_folders(path, source))
        return 0;
    /* Masks that share the folder of their inputs differ from them in being PNG files. */
    const char *suffix =
        !*pairing->suffix && strcmp(prefix, source) == 0 ? ".png" : pairing->suffix;
    int64_t *id = (int64_t *)ids->data;
    size_t kept = 0;
    for (size_t i = 0; i < ids->size / sizeof *id; i++) {
        const char *name = catalog_name(&base->catalog, id[i]);
        if (path_format(path, err, "%s%s", *name == '/' ? "" : source, name) < 0)
            return -1;
        if (pairing->has_key
                ? strncmp(path, prefix, strlen(prefix)) != 0 || !name_ends_with(path, suffix)
                : strcmp(path, prefix) != 0)
            id[kept++] = id[i];
    }
    ids->size = kept * sizeof *id;
    return kept ? 0
                : fail_with(err,
                            "it names every file of %s, which leaves no inputs; name the targets' "
                            "own files",
                            base->path);
}

static bool has_file(const struct array_origin *origin, const struct dataset *base,
                     const char *name, char *path)
{
    struct prong_error ignored;
    return array_origin_path(origin, base, name, path, &ignored) == 0 && path_exists(path);
}

static bool find_ending(struct array_origin *origin, const struct dataset *base, const char *name)
{
    static const char *const endings[] = {".npy",  ".png", ".tif", ".tiff", ".h5",
                                          ".hdf5", ".nc",  ".PNG", ".TIF"};
    char path[PATH_MAX], *suffix = origin->pairing.suffix;
    if (*suffix)
        return has_file(origin, base, name, path);
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        snprintf(suffix, sizeof origin->pairing.suffix, "%s", endings[i]);
        if (has_file(origin, base, name, path))
            return true;
    }
    *suffix = '\0';
    return false;
}

static int check_distinct(const struct array_origin *origin, const struct dataset *base,
                          const struct buffer *ids, struct prong_error *err)
{
    struct name_set names = {0}, targets = {0};
    int result = 0;
    for (size_t i = 0; result == 0 && i < ids->size / sizeof(int64_t); i++) {
        const char *name = catalog_name(&base->catalog, ((const int64_t *)ids->data)[i]);
        char path[PATH_MAX];
        int64_t own = name_set_add(&names, name, err);
        int64_t target = own < 0 || array_origin_path(origin, base, name, path, err) < 0
                             ? -1
                             : name_set_add(&targets, path, err);
        if (target < 0)
            result = -1;
        else if (target != own)
            result = fail_with(err,
                               "%.200s and %.200s would both have the target %.300s; give the "
                               "targets the inputs' folders and stems",
                               names_at(&names.names, (size_t)target), name, path);
    }
    name_set_free(&names);
    name_set_free(&targets);
    return result;
}

/* The bytes of an input's name before and after its key. */
struct key_rule {
    bool applies;
    int front, back;
};

/* The key is what the star of dataset.path matches. A star may cut a number, as in 1*.npy. The key
 * then takes all of it, unless the targets' pattern cuts it too: 10.npy must not get 0.npy. */
static struct key_rule rule_of_star(const char *path, const struct file_pairing *pairing)
{
    const char *star = strchr(path, '*');
    if (!star || strpbrk(star + 1, "*?[{"))
        return (struct key_rule){0};
    const char *start = star, *end = star + 1;
    size_t prefix = strlen(pairing->prefix);
    if (!prefix || !isdigit((unsigned char)pairing->prefix[prefix - 1]))
        while (start > path && isdigit((unsigned char)start[-1]))
            start--;
    if (!isdigit((unsigned char)*pairing->suffix))
        end += strspn(end, "0123456789");
    const char *slash = memrchr(path, '/', (size_t)(start - path));
    return (struct key_rule){true, (int)(start - (slash ? slash + 1 : path)), (int)strlen(end)};
}

int array_pairing_finish(struct array_origin *origin, const struct dataset *base,
                         const struct buffer *ids, struct prong_error *err)
{
    struct file_pairing *pairing = &origin->pairing;
    const char *name = catalog_name(&base->catalog, *(const int64_t *)ids->data);
    const char *underscore = strrchr(name, '_');
    if (!pairing->has_key)
        return 0;
    /* In a folder of targets, a file of the same stem is the surest. */
    bool is_folder = !*pairing->suffix;
    struct key_rule stem = {true, 0, KEY_ENDS_AT_EXTENSION},
                    star = rule_of_star(base->path, pairing);
    struct key_rule rules[] = {is_folder ? stem : star,
                               is_folder ? star : stem,
                               {underscore, 0, underscore ? (int)strlen(underscore) : 0}};
    for (size_t i = 0; i < 2 * COUNT_OF(rules); i++) {
        pairing->front = rules[i / 2].front;
        pairing->back = rules[i / 2].back;
        pairing->key_lacks_folders = i % 2;
        if (rules[i / 2].applies && find_ending(origin, base, name))
            return check_distinct(origin, base, ids, err);
    }
    return fail_with(err,
                     "%.300s*%s has no file for %.300s; give each target its input's stem, or what "
                     "the star of dataset.path matches",
                     pairing->prefix, pairing->suffix, name);
}

bool array_pairing_has_x_and_y(const struct dataset *base)
{
    for (int64_t id = 0; id < base->catalog.count; id++) {
        const char *name = catalog_name(&base->catalog, id);
        if (!name_ends_with(name, "_x.npy") && !name_ends_with(name, "_y.npy"))
            return false;
    }
    const char *first = catalog_name(&base->catalog, 0);
    struct array_origin y = {.has_own_file = true,
                             .pairing = {.suffix = "_y.npy",
                                         .is_from_source = true,
                                         .has_key = true,
                                         .back = sizeof "_x.npy" - 1}};
    char path[PATH_MAX];
    return name_ends_with(first, "_x.npy") && has_file(&y, base, first, path);
}
