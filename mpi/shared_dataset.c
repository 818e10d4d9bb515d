#include "mpi/shared_dataset.h"

#include "io/dataset/source/describe.h"
#include "io/dataset/stamps.h"
#include "mpi/agree.h"
#include "mpi/node_bytes.h"

enum { WARNING_BYTES = 64 << 20 };

static int open_everywhere(struct dataset *dataset, MPI_Comm comm,
                           const struct dataset_settings *settings, struct buffer *description,
                           const struct logger *log, struct prong_error *err)
{
    void *mapped;
    int copies;
    if (node_bytes_share(comm, description, &mapped, &copies, err) < 0)
        return -1;
    if (comm_rank(comm) == 0 && copies > 1 && description->size > WARNING_BYTES)
        log_warning(log,
                    "the ranks cannot share memory, so each holds the dataset's %.0f MB of names; "
                    "start them in one container, or give them a larger /dev/shm",
                    (double)description->size / 1e6);
    return agree(comm,
                 mapped ? dataset_open_mapped(dataset, settings, mapped, description->size, err)
                        : dataset_open(dataset, settings, description, err),
                 err);
}

int shared_dataset_open(struct dataset *dataset, MPI_Comm comm,
                        const struct dataset_settings *settings, const struct logger *log,
                        struct prong_error *err)
{
    struct buffer description = {0};
    int result = agree(
        comm, comm_rank(comm) == 0 ? dataset_describe(settings, &description, log, err) : 0, err);
    if (result == 0)
        result = open_everywhere(dataset, comm, settings, &description, log, err);
    buffer_free(&description);
    return result;
}

int shared_dataset_content_stamp(const struct dataset *dataset, MPI_Comm comm, uint64_t *stamp,
                                 struct prong_error *err)
{
    if (agree(comm, comm_rank(comm) == 0 ? dataset_content_stamp(dataset, stamp, err) : 0, err) < 0)
        return -1;
    MPI_Bcast(stamp, 1, MPI_UINT64_T, 0, comm);
    return 0;
}
