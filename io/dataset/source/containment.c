#include "io/dataset/source/containment.h"

#include "src/base/files.h"

#include <stdlib.h>
#include <string.h>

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

/* The part of `inner` below `outer`, from its slash on, or NULL. */
static const char *part_within(char *resolved, const char *inner, const char *outer)
{
    char known[PATH_MAX];
    struct prong_error ignored;
    if (!realpath(outer, known) || resolve(inner, resolved, &ignored) < 0)
        return NULL;
    size_t length = strlen(known);
    return strncmp(resolved, known, length) == 0 && resolved[length] == '/' ? resolved + length
                                                                            : NULL;
}

bool folder_lies_within(const char *inner, const char *outer)
{
    char resolved[PATH_MAX];
    return part_within(resolved, inner, outer) != NULL;
}

int class_folders_check_outside(const char *root, const char *folder, struct prong_error *err)
{
    char resolved[PATH_MAX];
    const char *part = part_within(resolved, folder, root);
    if (!part || !part[1] || strstr(part, "/."))
        return 0;
    return fail_with(err,
                     "%s is inside the dataset %s, where it would count as a class next time; "
                     "choose a folder outside",
                     folder, root);
}
