#include "mpi/shared_dataset.h"

#include "io/dataset/source/load.h"
#include "io/dataset/stamps.h"
#include "mpi/agree.h"
#include "mpi/node_bytes.h"

#include <string.h>

enum { WARNING_BYTES = 64 << 20 };

struct sharing {
    MPI_Comm comm;
    const struct logger *log;
};

static int agree_on_result(void *context, int result, struct prong_error *err)
{
    return agree(((const struct sharing *)context)->comm, result, err);
}

static int share_description(void *context, struct buffer *description, void **mapped,
                             struct prong_error *err)
{
    const struct sharing *sharing = context;
    int copies;
    if (node_bytes_share(sharing->comm, description, mapped, &copies, err) < 0)
        return -1;
    if (comm_rank(sharing->comm) == 0 && copies > 1 && description->size > WARNING_BYTES)
        log_warning(sharing->log,
                    "the ranks cannot share memory, so each holds the dataset's %.0f MB of names; "
                    "start them in one container, or give them a larger /dev/shm",
                    (double)description->size / 1e6);
    return 0;
}

/* Ranks that differ in this would wait for each other in different calls. */
static int check_same_steps(MPI_Comm comm, const struct dataset_settings *settings,
                            struct prong_error *err)
{
    int own[] = {dataset_path_count(settings), dataset_has_selection(settings),
                 settings->annotations || settings->masks};
    int root[COUNT_OF(own)];
    memcpy(root, own, sizeof own);
    MPI_Bcast(root, COUNT_OF(own), MPI_INT, 0, comm);
    int result =
        memcmp(root, own, sizeof own) == 0
            ? 0
            : fail_with(err, "the ranks' jobs differ in their paths, targets or selection; "
                             "give all ranks the same job");
    return agree(comm, result, err);
}

int shared_dataset_open(struct dataset *dataset, MPI_Comm comm,
                        const struct dataset_settings *settings, const struct logger *log,
                        struct prong_error *err)
{
    struct load_peers peers = {.is_root = comm_rank(comm) == 0,
                               .agree = agree_on_result,
                               .share = share_description,
                               .context = &(struct sharing){comm, log}};
    if (check_same_steps(comm, settings, err) < 0)
        return -1;
    return dataset_load(dataset, settings, &peers, log, err);
}

int shared_dataset_content_stamp(const struct dataset *dataset, MPI_Comm comm, uint64_t *stamp,
                                 struct prong_error *err)
{
    if (agree(comm, comm_rank(comm) == 0 ? dataset_content_stamp(dataset, stamp, err) : 0, err) < 0)
        return -1;
    MPI_Bcast(stamp, 1, MPI_UINT64_T, 0, comm);
    return 0;
}
