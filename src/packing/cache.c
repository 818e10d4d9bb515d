#include "src/packing/cache.h"

#include "io/dataset/view.h"
#include "mpi/agree.h"
#include "mpi/shared_dataset.h"
#include "mpi/shared_folder.h"
#include "src/base/files.h"
#include "src/base/hash.h"
#include "src/packing/packer.h"

#include <stdlib.h>
#include <string.h>

static int name_pack(MPI_Comm comm, const struct dataset *dataset, struct pack_name *name,
                     struct prong_error *err)
{
    if (agree(comm, comm_rank(comm) == 0 ? pack_name_make(name, dataset, false, err) : 0, err) < 0)
        return -1;
    MPI_Bcast(name, sizeof *name, MPI_BYTE, 0, comm);
    return 0;
}

int cache_name_pack(const struct rank *rank, struct pack_name *name, struct prong_error *err)
{
    return name_pack(rank->comm, &rank->dataset, name, err);
}

static int fill(const struct rank *rank, const struct dataset *dataset, MPI_Comm group,
                const char *folder, const struct pack_name *name, struct cached_pack *pack,
                struct prong_error *err)
{
    char path[PATH_MAX];
    bool is_first = comm_rank(group) == 0;
    *pack = (struct cached_pack){.lock_fd = -1};
    int result = is_first ? cache_folder_prepare(folder, dataset, name, rank->log, pack, err) : 0;
    if (agree(group, result, err) < 0)
        return -1;
    MPI_Bcast(pack->name, sizeof pack->name, MPI_BYTE, 0, group);
    result = agree(group, path_format(path, err, "%s/%s", folder, pack->name), err);
    if (result == 0)
        result = packer_run_cached(rank, dataset, group, path, name->stamps, &pack->earlier, err);
    if (result == 1 && comm_rank(rank->comm) == 0)
        log_info(rank->log, "using the cached pack %s", path);
    if (is_first)
        cache_folder_finish(folder, dataset, name, rank->log, pack);
    return MIN(result, 0);
}

int cache_fill(const struct rank *rank, MPI_Comm group, const char *folder,
               const struct pack_name *name, struct cached_pack *pack, struct prong_error *err)
{
    return fill(rank, &rank->dataset, group, folder, name, pack, err);
}

/* Finding out who shares a folder takes a write. Without one, the ranks of a node that name the
 * same path are known to. */
static void group_ranks(MPI_Comm comm, const char *folder, MPI_Comm *group)
{
    struct prong_error ignored;
    if (shared_folder_group(comm, folder, group, &ignored) == 0)
        return;
    char resolved[PATH_MAX];
    const char *path = realpath(folder, resolved) ? resolved : folder;
    MPI_Comm node;
    MPI_Comm_split_type(comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_split(node, (int)(hash_bytes(path, strlen(path)) % INT_MAX), 0, group);
    MPI_Comm_free(&node);
}

static int cache_source(const struct rank *rank, struct dataset *source, struct prong_error *err)
{
    char folder[PATH_MAX], path[PATH_MAX];
    struct pack_name name;
    struct cached_pack pack;
    MPI_Comm group;
    int result = cache_folder_of(source, folder, comm_rank(rank->comm) ? NULL : rank->log, err);
    if (agree(rank->comm, MIN(result, 0), err) < 0)
        return -1;
    if (result == 0)
        return 0;
    if (name_pack(rank->comm, source, &name, err) < 0)
        return -1;
    group_ranks(rank->comm, folder, &group);
    result = fill(rank, source, group, folder, &name, &pack, err);
    if (result == 0)
        result = path_format(path, err, "%s/%s", folder, pack.name);
    if (result == 0) {
        struct dataset_settings packed = dataset_settings_of_pack(&source->settings, path);
        dataset_close(source);
        result = shared_dataset_open(source, group, &packed, rank->log, err);
    }
    source->has_cache_lock = pack.lock_fd >= 0;
    source->cache_lock_fd = pack.lock_fd;
    MPI_Comm_free(&group);
    return agree(rank->comm, result, err);
}

int cache_use(struct rank *rank, struct prong_error *err)
{
    struct dataset *dataset = &rank->dataset;
    if (cache_is_skipped(dataset, comm_rank(rank->comm) ? NULL : rank->log))
        return 0;
    for (int i = 0; i < dataset_source_count(dataset); i++)
        if (cache_source(rank, dataset_source_at(dataset, i), err) < 0)
            return -1;
    return agree(rank->comm, view_find_packs(dataset, err), err);
}
