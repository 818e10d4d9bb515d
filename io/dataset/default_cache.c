#include "io/dataset/default_cache.h"

#include "src/base/files.h"
#include "src/base/text.h"

#include <stdlib.h>
#include <sys/statvfs.h>

/* The free room does not show a user's quota, so there is a fixed limit too. */
static const double max_bytes = 10e9;

/* JPEGs grow by this much in a pack, and other images do not grow. */
static const double growth = 1.35;

int default_cache_folder(char *folder, const char *source, struct prong_error *err)
{
    const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    if (cache && *cache == '/')
        return path_format(folder, err, "%s/prong/packs", cache);
    if (home && *home == '/')
        return path_format(folder, err, "%s/.cache/prong/packs", home);
    return fail_with(err, "%s must be packed, and there is no home folder; set dataset.cache",
                     source);
}

static double estimate_pack_bytes(const struct scan *scan)
{
    double bytes = 0;
    for (int64_t id = 0; id < scan->catalog.count; id++) {
        const struct coding *coding = scan->codings ? &scan->codings[id] : NULL;
        bytes += coding && coding->rows ? (double)coding->size / coding->rows
                                        : (double)scan->locations[id].size;
    }
    return growth * bytes;
}

int default_cache_check_room(const char *folder, const char *source, const struct scan *scan,
                             uint64_t written, uint64_t others, struct prong_error *err)
{
    double bytes = estimate_pack_bytes(scan);
    char needed[32], limit[32], held[32], reason[200];
    struct statvfs disk;
    double room =
        statvfs(folder, &disk) < 0 ? 2 * bytes : (double)disk.f_bavail * (double)disk.f_frsize;
    if (bytes + (double)others > max_bytes)
        snprintf(reason, sizeof reason, "may hold %s, of which other packs take %s",
                 text_of_bytes(limit, sizeof limit, max_bytes),
                 text_of_bytes(held, sizeof held, (double)others));
    else if (bytes - (double)written > room / 2)
        snprintf(reason, sizeof reason, "may take half of the %s that are free there",
                 text_of_bytes(limit, sizeof limit, room));
    else
        return 0;
    return fail_with(err,
                     "the pack of %s would take about %s, and the default cache %s %s; set "
                     "dataset.cache to a folder with that much room",
                     source, text_of_bytes(needed, sizeof needed, bytes), folder, reason);
}
