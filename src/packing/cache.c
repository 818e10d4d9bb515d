#include "src/packing/cache.h"

#include "mpi/agree.h"
#include "mpi/shared_folder.h"
#include "src/base/clock.h"
#include "src/base/files.h"
#include "src/base/hash.h"
#include "src/packing/packer.h"
#include "src/run/console.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A pack is called pack-PLACE-STAMP: one place of a source has a new stamp whenever it changes. */
enum { PLACE_LENGTH = sizeof "pack-0123456789abcdef-" - 1, NAME_LENGTH = PLACE_LENGTH + 16 };

struct cache {
    const char *folder;
    char name[NAME_LENGTH + 1];
    uint64_t stamp;
};

static int name_pack(struct cache *cache, const struct dataset *dataset, struct prong_error *err)
{
    char resolved[PATH_MAX];
    const char *place = realpath(dataset->source, resolved) ? resolved : dataset->source;
    if (dataset_stamp(dataset, &cache->stamp, err) < 0)
        return -1;
    snprintf(cache->name, sizeof cache->name, "pack-%016llx-%016llx",
             (unsigned long long)hash_bytes(place, strlen(place)),
             (unsigned long long)cache->stamp);
    return 0;
}

/* Users of a pack share this lock, and whoever removes it takes it alone. The file stays, since
 * removing it would let two jobs lock different files of one name. */
static int try_hold(const char *folder, const char *name, bool alone, int *fd,
                    struct prong_error *err)
{
    char path[PATH_MAX];
    if (path_format(path, err, "%s/" PRIVATE_PREFIX "%s", folder, name) < 0)
        return -1;
    return file_try_lock(path, alone, fd, err);
}

static int remove_own_file(void *folder, const char *name, unsigned char type,
                           struct prong_error *err)
{
    (void)type;
    char path[PATH_MAX];
    if (strstr(name, ".prong") && path_format(path, err, "%s/%s", (const char *)folder, name) == 0)
        unlink(path);
    return 0;
}

static int remove_if_stale(void *context, const char *name, unsigned char type,
                           struct prong_error *err)
{
    (void)type;
    const struct cache *cache = context;
    char path[PATH_MAX];
    int hold;
    if (strlen(name) != NAME_LENGTH || strncmp(name, cache->name, PLACE_LENGTH) != 0 ||
        strcmp(name, cache->name) == 0 ||
        path_format(path, err, "%s/%s", cache->folder, name) < 0 ||
        try_hold(cache->folder, name, true, &hold, err) <= 0)
        return 0;
    say("the dataset has changed, so its old pack %s is removed", path);
    folder_visit(path, remove_own_file, path, err);
    rmdir(path);
    close(hold);
    return 0;
}

static int hold_pack(struct cache *cache, int *hold, struct prong_error *err)
{
    int held;
    while ((held = try_hold(cache->folder, cache->name, false, hold, err)) == 0)
        clock_sleep(0.1);
    return held < 0 ? -1 : folder_visit(cache->folder, remove_if_stale, cache, err);
}

static int fill_and_open(struct rank *rank, MPI_Comm group, struct cache *cache, int *hold,
                         struct prong_error *err)
{
    char path[PATH_MAX];
    int result = path_format(path, err, "%s/%s", cache->folder, cache->name);
    if (result == 0 && comm_rank(group) == 0)
        result = hold_pack(cache, hold, err);
    if (agree(group, result, err) < 0)
        return -1;
    result = packer_run(rank, group, path, cache->stamp, true, err);
    if (result < 0)
        return -1;
    if (result == 1 && comm_rank(rank->comm) == 0)
        say("using the cached pack %s", path);
    dataset_close(&rank->dataset);
    return rank_open_dataset(&rank->dataset, group, path, err);
}

int cache_use(struct rank *rank, int *hold, struct prong_error *err)
{
    struct cache cache = {.folder = rank->job->dataset_cache};
    MPI_Comm comm = rank->comm, group;
    if (agree(comm, comm_rank(comm) == 0 ? name_pack(&cache, &rank->dataset, err) : 0, err) < 0)
        return -1;
    MPI_Bcast(cache.name, sizeof cache.name, MPI_BYTE, 0, comm);
    MPI_Bcast(&cache.stamp, 1, MPI_UINT64_T, 0, comm);
    if (shared_folder_group(comm, cache.folder, &group, err) < 0)
        return -1;
    int result = fill_and_open(rank, group, &cache, hold, err);
    MPI_Comm_free(&group);
    return agree(comm, result, err);
}
