#include "src/run/rank.h"

#include "mpi/agree.h"
#include "src/run/console.h"

#include <stdio.h>

int rank_place(struct rank *rank, int threads, struct prong_error *err)
{
    rank->placement = placement_create(rank->comm, threads, err);
    if (agree(rank->comm, rank->placement ? kernels_from_environment(&rank->kernels, err) : -1,
              err) < 0)
        return -1;
    /* Nodes are mostly alike, so one says it for all. */
    const char *advice = placement_advice(rank->placement);
    int adviser = advice ? comm_rank(rank->comm) : comm_size(rank->comm);
    MPI_Allreduce(MPI_IN_PLACE, &adviser, 1, MPI_INT, MPI_MIN, rank->comm);
    if (adviser == comm_rank(rank->comm))
        say("note: %s", advice);
    return 0;
}

int rank_open_dataset(struct dataset *dataset, MPI_Comm comm, const char *path,
                      struct prong_error *err)
{
    struct buffer description = {0};
    int result =
        agree(comm, comm_rank(comm) == 0 ? dataset_describe(path, &description, err) : 0, err);
    if (result == 0)
        result = agree_on_bytes(comm, &description, err);
    if (result == 0)
        result = agree(comm, dataset_open(dataset, path, &description, err), err);
    buffer_free(&description);
    return result;
}

void rank_describe_accelerator(const struct rank *rank, char *text, size_t size)
{
    (void)rank;
    snprintf(text, size, "none");
}

void rank_free(struct rank *rank)
{
    dataset_close(&rank->dataset);
    placement_destroy(rank->placement);
    job_free(rank->job);
}
