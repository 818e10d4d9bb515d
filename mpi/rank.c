#include "mpi/rank.h"

#include "mpi/agree.h"
#include "src/engine/gpu_cost.h"
#include "src/sched/device_share.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Collective. Nodes are mostly alike, so the first rank that has something to say says it for all.
 */
static bool speaks_for_all(const struct rank *rank, bool would_speak)
{
    int speaker = would_speak ? rank->number : comm_size(rank->comm);
    MPI_Allreduce(MPI_IN_PLACE, &speaker, 1, MPI_INT, MPI_MIN, rank->comm);
    return speaker == rank->number;
}

int rank_place(struct rank *rank, int threads, struct prong_error *err)
{
    rank->number = comm_rank(rank->comm);
    rank->placement = placement_create(rank->comm, threads, err);
    if (agree(rank->comm, rank->placement ? kernels_from_environment(&rank->kernels, err) : -1,
              err) < 0)
        return -1;
    const char *advice = placement_advice(rank->placement);
    if (speaks_for_all(rank, advice))
        log_info(rank->log, "note: %s", advice);
    return 0;
}

/* Collective. Sets `*device` to the one of the survey's devices that this rank should take. */
static int choose_device(const struct rank *rank, const struct gpu_device_list *survey, int *device,
                         struct prong_error *err)
{
    int has_choice = survey->count > 1;
    MPI_Request request;
    MPI_Iallreduce(MPI_IN_PLACE, &has_choice, 1, MPI_INT, MPI_LOR, rank->comm, &request);
    wait_without_spinning(&request);
    *device = 0;
    if (!has_choice)
        return 0;

    struct device_share own = {.count = survey->count};
    for (int i = 0; i < own.count; i++) {
        memcpy(own.visible[i].bus_id, survey->devices[i].bus_id, sizeof own.visible[i].bus_id);
        own.visible[i].nearness = placement_nearness(rank->placement, own.visible[i].bus_id);
    }
    MPI_Comm node;
    MPI_Comm_split_type(rank->comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    struct device_share *shares = calloc((size_t)comm_size(node), sizeof *shares);
    int result = agree(rank->comm, shares ? 0 : fail_memory(err), err);
    if (result == 0) {
        MPI_Allgather(&own, sizeof own, MPI_BYTE, shares, sizeof own, MPI_BYTE, node);
        device_share_divide(shares, comm_size(node));
        *device = shares[comm_rank(node)].chosen;
    }
    free(shares);
    MPI_Comm_free(&node);
    return result;
}

int rank_open_accelerator(struct rank *rank, struct prong_error *err)
{
    const struct job *job = rank->job;
    struct prong_error why = {.text = ""};
    struct gpu_device_list survey;
    if (job->accelerator == ACCELERATOR_NONE ||
        (job->accelerator == ACCELERATOR_EMULATED ? gpu_discover_emulated(&survey, &why)
                                                  : gpu_discover(&survey, &why)) < 0)
        survey.count = 0;
    int device;
    if (choose_device(rank, &survey, &device, err) < 0)
        return -1;
    struct accelerator_config needs =
        accelerator_config_of(job, &rank->kernels, placement_threads(rank->placement));
    if (survey.count)
        rank->accelerator = accelerator_open(&survey, device, &needs, &why);

    int result = 0;
    if (!rank->accelerator && job->accelerator == ACCELERATOR_AUTO)
        rank->why_no_accelerator = why;
    else if (!rank->accelerator && job->accelerator != ACCELERATOR_NONE)
        result = fail_with(
            err, "accelerator: %s; set accelerator to auto or none to go on without one", why.text);
    return agree(rank->comm, result, err);
}

void rank_announce_accelerator(const struct rank *rank)
{
    const struct accelerator *accelerator = rank->accelerator;
    if (speaks_for_all(rank, accelerator))
        log_info(rank->log, "accelerator: %s (%s), %s", accelerator->backend->name,
                 accelerator->device.name,
                 rank->job->accelerator == ACCELERATOR_EMULATED
                     ? "as the job asks; it is for tests, and slow"
                     : "as each rank takes the nearest GPU that it can see");
    if (speaks_for_all(rank, rank->why_no_accelerator.text[0]))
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
}

void rank_free(struct rank *rank)
{
    accelerator_close(rank->accelerator);
    dataset_close(&rank->dataset);
    placement_destroy(rank->placement);
}
