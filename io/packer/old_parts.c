#include "io/packer/old_parts.h"

#include "io/pack/pack.h"
#include "src/base/files.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct cleaner {
    const char *folder;
    int64_t current;
    const struct logger *log;
};

/* The first goes last, since it bears the lock and shows that there are parts left. */
void pack_remove_parts(const char *folder, int64_t first)
{
    char path[PATH_MAX];
    struct prong_error ignored;
    for (int64_t part = PACK_MAX_PARTS - 1; part >= first; part--)
        if (pack_part_path(path, folder, part, &ignored) == 0)
            unlink(path);
}

static bool is_pack_file(const char *name)
{
    return strstr(name, ".prong") != NULL;
}

static void remove_generation(const struct cleaner *cleaner, int64_t generation)
{
    char folder[PATH_MAX], first[PATH_MAX];
    struct prong_error ignored;
    if (pack_parts_folder(folder, cleaner->folder, generation, &ignored) < 0 ||
        pack_part_path(first, folder, 0, &ignored) < 0)
        return;
    int fd = -1, lock = generation < cleaner->current && path_exists(first)
                            ? file_try_lock(first, true, &fd, &ignored)
                            : LOCK_TAKEN;
    if (lock == LOCK_TAKEN) {
        pack_remove_parts(folder, 0);
        if (generation)
            folder_remove(folder, is_pack_file);
    } else if (lock == LOCK_BUSY) {
        log_info(cleaner->log,
                 "a job still reads the earlier parts, %s/part-*; the same command removes them "
                 "once it has ended",
                 folder);
    } else {
        log_warning(cleaner->log,
                    "no lock can show whether a job still reads the earlier parts; remove "
                    "%s/part-* when none does",
                    folder);
    }
    if (fd >= 0)
        close(fd);
}

static int remove_if_other(void *context, const char *name, unsigned char type,
                           struct prong_error *err)
{
    (void)type;
    (void)err;
    const struct cleaner *cleaner = context;
    if (strncmp(name, PACK_UPDATE_PREFIX, strlen(PACK_UPDATE_PREFIX)) != 0)
        return 0;
    char *end;
    int64_t generation = strtoll(name + strlen(PACK_UPDATE_PREFIX), &end, 10);
    if (!*end && generation > 0 && generation != cleaner->current)
        remove_generation(cleaner, generation);
    return 0;
}

void pack_remove_other_generations(const char *folder, int64_t current, const struct logger *log)
{
    struct cleaner cleaner = {.folder = folder, .current = current, .log = log};
    struct prong_error ignored;
    if (current)
        remove_generation(&cleaner, 0);
    folder_visit(folder, remove_if_other, &cleaner, &ignored);
}
