#include "src/packing/cache.h"

#include "io/dataset/stamps.h"
#include "mpi/agree.h"
#include "mpi/shared_dataset.h"
#include "mpi/shared_folder.h"
#include "src/base/clock.h"
#include "src/base/files.h"
#include "src/base/hash.h"
#include "src/base/stop.h"
#include "src/packing/packer.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PACK_PREFIX "pack-"

enum {
    SOURCE_PREFIX_LENGTH = sizeof PACK_PREFIX "0123456789abcdef-" - 1,
    NAME_LENGTH = SOURCE_PREFIX_LENGTH + 16
};

struct cache {
    const char *folder, *name;
    const struct logger *log;
};

/* Identifies a source. Several datasets may lie in one folder, as the lists or tar shards of train
 * and val do, and one may be labelled in several ways. Each gets its own hash, so that none evicts
 * another. */
static uint64_t source_hash(const struct dataset *dataset)
{
    const struct dataset_settings *settings = &dataset->settings;
    const char *slash = strrchr(dataset->path, '/'), *last = slash ? slash + 1 : dataset->path;
    /* A CSD's copy of a cached pack has the same source as that pack. */
    if (dataset->pack && strlen(last) == NAME_LENGTH &&
        strncmp(last, PACK_PREFIX, strlen(PACK_PREFIX)) == 0)
        return strtoull(last + strlen(PACK_PREFIX), NULL, 16);
    char resolved[PATH_MAX];
    bool is_pattern = !realpath(dataset->path, resolved);
    const char *texts[] = {!is_pattern || realpath(dataset->source, resolved) ? resolved
                                                                              : dataset->source,
                           is_pattern ? last : NULL, settings->image_field, settings->label_field,
                           settings->classes ? "classes" : NULL};
    uint64_t hash = settings->labels;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        hash = texts[i] ? hash_extend(hash + i, texts[i], strlen(texts[i])) : hash;
    return hash;
}

static int name_pack(struct pack_name *name, const struct dataset *dataset, struct prong_error *err)
{
    if (dataset_stamp(dataset, &name->stamp, err) < 0)
        return -1;
    /* A pack of an older format is made again too, since it may lack what a job needs. */
    const uint32_t version = PACK_VERSION;
    snprintf(name->text, sizeof name->text, PACK_PREFIX "%016llx-%016llx",
             (unsigned long long)source_hash(dataset),
             (unsigned long long)hash_extend(name->stamp, &version, sizeof version));
    return 0;
}

int cache_name_pack(const struct rank *rank, struct pack_name *name, struct prong_error *err)
{
    MPI_Comm comm = rank->comm;
    if (agree(comm, comm_rank(comm) == 0 ? name_pack(name, &rank->dataset, err) : 0, err) < 0)
        return -1;
    MPI_Bcast(name, sizeof *name, MPI_BYTE, 0, comm);
    return 0;
}

/* Users of a pack take this lock shared, and whoever removes the pack takes it exclusively. The
 * lock file stays, since removing it would let two jobs lock different files of one name. */
static int try_lock_pack(const char *folder, const char *name, bool exclusive, int *fd,
                         struct prong_error *err)
{
    char path[PATH_MAX];
    if (path_format(path, err, "%s/" PRIVATE_PREFIX "%s", folder, name) < 0)
        return -1;
    return file_try_lock(path, exclusive, fd, err);
}

static bool is_pack_file(const char *name)
{
    return strstr(name, ".prong") != NULL;
}

static int remove_if_stale(void *context, const char *name, unsigned char type,
                           struct prong_error *err)
{
    (void)type;
    const struct cache *cache = context;
    char path[PATH_MAX];
    int lock_fd;
    if (strlen(name) != strlen(cache->name) ||
        strncmp(name, cache->name, SOURCE_PREFIX_LENGTH) != 0 || strcmp(name, cache->name) == 0 ||
        path_format(path, err, "%s/%s", cache->folder, name) < 0 ||
        try_lock_pack(cache->folder, name, true, &lock_fd, err) != LOCK_TAKEN)
        return 0;
    log_info(cache->log, "the dataset has changed, so its old pack %s is removed", path);
    folder_remove(path, is_pack_file);
    close(lock_fd);
    return 0;
}

static int lock_pack(struct cache *cache, int *lock_fd, struct prong_error *err)
{
    int locked;
    while ((locked = try_lock_pack(cache->folder, cache->name, false, lock_fd, err)) == LOCK_BUSY) {
        if (stop_check(err) < 0)
            return -1;
        clock_sleep(0.1);
    }
    return locked < 0 ? -1 : folder_visit(cache->folder, remove_if_stale, cache, err);
}

int cache_fill(const struct rank *rank, MPI_Comm group, const char *folder,
               const struct pack_name *name, int *lock_fd, struct prong_error *err)
{
    char path[PATH_MAX];
    int result = path_format(path, err, "%s/%s", folder, name->text);
    if (result == 0 && comm_rank(group) == 0)
        result = lock_pack(&(struct cache){.folder = folder, .name = name->text, .log = rank->log},
                           lock_fd, err);
    if (agree(group, result, err) < 0)
        return -1;
    result = packer_run(rank, group, path, name->stamp, true, err);
    if (result == 1 && comm_rank(rank->comm) == 0)
        log_info(rank->log, "using the cached pack %s", path);
    return MIN(result, 0);
}

int cache_use(struct rank *rank, int *lock_fd, struct prong_error *err)
{
    const char *folder = rank->job->pipeline.dataset.cache;
    char path[PATH_MAX];
    struct pack_name name;
    MPI_Comm group;
    if (cache_name_pack(rank, &name, err) < 0 ||
        shared_folder_group(rank->comm, folder, &group, err) < 0)
        return -1;
    int result = cache_fill(rank, group, folder, &name, lock_fd, err);
    if (result == 0)
        result = path_format(path, err, "%s/%s", folder, name.text);
    if (result == 0) {
        dataset_close(&rank->dataset);
        struct dataset_settings packed =
            dataset_settings_of_pack(&rank->job->pipeline.dataset, path);
        result = shared_dataset_open(&rank->dataset, group, &packed, rank->log, err);
    }
    MPI_Comm_free(&group);
    return agree(rank->comm, result, err);
}
