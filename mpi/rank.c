#include "mpi/rank.h"

#include "mpi/agree.h"
#include "src/engine/job_accelerator.h"
#include "src/gpu/program.h"
#include "src/sched/device_share.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Collective. Nodes are mostly alike, so only the lowest rank that has a message logs it. */
static bool reports_for_all(const struct rank *rank, bool has_message)
{
    int reporter = has_message ? rank->number : comm_size(rank->comm);
    MPI_Allreduce(MPI_IN_PLACE, &reporter, 1, MPI_INT, MPI_MIN, rank->comm);
    return reporter == rank->number;
}

int rank_place(struct rank *rank, int threads, struct prong_error *err)
{
    rank->number = comm_rank(rank->comm);
    rank->placement = placement_create(rank->comm, threads, err);
    if (agree(rank->comm, rank->placement ? kernels_from_environment(&rank->kernels, err) : -1,
              err) < 0)
        return -1;
    const char *advice = placement_advice(rank->placement);
    if (reports_for_all(rank, advice))
        log_info(rank->log, "note: %s", advice);
    return 0;
}

/* Collective. Sets `*device` to the index in `found` of the device that this rank should use, and
 * `*users` to how many ranks use it. */
static int choose_device(const struct rank *rank, const struct gpu_device_list *found, int *device,
                         int *users, struct prong_error *err)
{
    int has_device = found->count > 0;
    MPI_Request request;
    MPI_Iallreduce(MPI_IN_PLACE, &has_device, 1, MPI_INT, MPI_LOR, rank->comm, &request);
    wait_without_spinning(&request);
    *device = *users = 0;
    if (!has_device)
        return 0;

    struct device_share local = {.count = found->count};
    for (int i = 0; i < local.count; i++) {
        memcpy(local.visible[i].bus_id, found->devices[i].bus_id, sizeof local.visible[i].bus_id);
        local.visible[i].locality = placement_locality(rank->placement, local.visible[i].bus_id);
    }
    MPI_Comm node;
    MPI_Comm_split_type(rank->comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    struct device_share *shares = calloc((size_t)comm_size(node), sizeof *shares);
    int result = agree(rank->comm, shares ? 0 : fail_memory(err), err);
    if (result == 0) {
        MPI_Allgather(&local, sizeof local, MPI_BYTE, shares, sizeof local, MPI_BYTE, node);
        device_share_divide(shares, comm_size(node));
        *device = shares[comm_rank(node)].chosen;
        *users = shares[comm_rank(node)].users;
    }
    free(shares);
    MPI_Comm_free(&node);
    return result;
}

int rank_open_accelerator(struct rank *rank, struct prong_error *err)
{
    const struct job *job = rank->job;
    struct prong_error why = {0};
    struct gpu_device_list found;
    struct gpu_search search = program_gpu_search();
    if (job_find_gpus(job, &search, &found, &why) < 0)
        found.count = 0;
    int device, users;
    if (choose_device(rank, &found, &device, &users, err) < 0)
        return -1;
    if (found.count && !rank->accelerator)
        rank->accelerator = job_open_gpu(job, &rank->dataset, &found, device, &rank->kernels,
                                         placement_threads(rank->placement), &why);
    if (rank->accelerator)
        rank->accelerator->config.pack_limits.other_users = users - 1;
    if (!rank->accelerator && job->accelerator == ACCELERATOR_AUTO)
        rank->why_no_accelerator = why;
    return agree(rank->comm, rank->accelerator ? 0 : job_check_without_gpu(job, &why, err), err);
}

void rank_announce_accelerator(const struct rank *rank)
{
    const struct accelerator *accelerator = rank->accelerator;
    if (reports_for_all(rank, accelerator))
        log_info(rank->log, "accelerator: %s (%s), %s", accelerator->backend->name,
                 accelerator->device.name,
                 rank->job->accelerator == ACCELERATOR_EMULATED
                     ? "as the job asks; it is for tests, and slow"
                     : "as each rank takes the nearest GPU that it can see");
    if (reports_for_all(rank, rank->why_no_accelerator.text[0]))
        log_info(rank->log, "accelerator: none, as %s", rank->why_no_accelerator.text);
}

void rank_describe_accelerator(const struct rank *rank, char *text, size_t size)
{
    const struct accelerator *accelerator = rank->accelerator;
    if (!accelerator)
        snprintf(text, size, "none");
    else
        snprintf(text, size, "%s: %s, cut %s, at %s%s%s", accelerator->backend->name,
                 accelerator->device.name, cut_names[accelerator->cut], accelerator->device.bus_id,
                 accelerator->failed ? "; failed: " : "", accelerator->failure.text);
    if (accelerator)
        device_pack_describe(accelerator->pack, text, size);
}

void rank_free(struct rank *rank)
{
    accelerator_close(rank->accelerator);
    dataset_close(&rank->dataset);
    placement_destroy(rank->placement);
}
