#include "src/cli/doctor/scratch.h"

#include "src/base/files.h"

#include <errno.h>
#include <ftw.h>
#include <libgen.h>
#include <mntent.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

int scratch_nearest_folder(char *nearest, const char *path, struct prong_error *err)
{
    if (path_format(nearest, err, "%s", path) < 0)
        return -1;
    struct stat status;
    while (stat(nearest, &status) < 0) {
        /* A dangling link usually means a file system that is not mounted. */
        int reason = errno;
        bool is_unreachable = reason != ENOENT || !strcmp(nearest, ".") || !lstat(nearest, &status);
        errno = reason;
        if (is_unreachable)
            return fail_errno(err, "reach", nearest);
        const char *parent = dirname(nearest);
        memmove(nearest, parent, strlen(parent) + 1);
    }
    return S_ISDIR(status.st_mode) ? 0 : fail_with(err, "%s is not a folder", nearest);
}

int scratch_make(char *path, const char *parent, struct prong_error *err)
{
    struct stat status;
    if (path_format(path, err, "%s/" PRIVATE_PREFIX "doctor-XXXXXX", parent) < 0)
        return -1;
    if (stat(parent, &status) < 0 || !mkdtemp(path))
        return fail_errno(err, "write in", parent);
    chmod(path, (status.st_mode & 07777) | S_IRWXU);
    return 0;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    remove(path);
    return 0;
}

void scratch_remove(const char *path)
{
    const int max_open_folders = 8;
    nftw(path, remove_entry, max_open_folders, FTW_DEPTH | FTW_PHYS);
}

void scratch_file_system(const char *folder, char *type, size_t size)
{
    snprintf(type, size, "unknown");
    char path[PATH_MAX];
    FILE *mounts = realpath(folder, path) ? setmntent("/proc/self/mounts", "re") : NULL;
    if (!mounts)
        return;
    /* The last mount that covers the path hides the others. */
    for (const struct mntent *mount; (mount = getmntent(mounts));) {
        size_t length = strlen(mount->mnt_dir);
        bool is_root = length == 1 && !strcmp(type, "unknown");
        if (is_root || (!strncmp(path, mount->mnt_dir, length) && strchr("/", path[length])))
            snprintf(type, size, "%s", mount->mnt_type);
    }
    endmntent(mounts);
}

double scratch_free_bytes(const char *folder)
{
    struct statvfs status;
    return statvfs(folder, &status) < 0 ? 0 : (double)status.f_bavail * (double)status.f_frsize;
}

struct usage {
    const char *folder;
    double bytes;
};

static int add_usage(void *context, const char *name, unsigned char type, struct prong_error *err)
{
    (void)type;
    struct usage *usage = context;
    char path[PATH_MAX];
    struct stat status;
    if (path_format(path, err, "%s/%s", usage->folder, name) == 0 && lstat(path, &status) == 0)
        usage->bytes += S_ISDIR(status.st_mode) ? scratch_used_bytes(path) : (double)status.st_size;
    return 0;
}

double scratch_used_bytes(const char *folder)
{
    struct usage usage = {.folder = folder};
    struct prong_error ignored;
    folder_visit(folder, add_usage, &usage, &ignored);
    return usage.bytes;
}
