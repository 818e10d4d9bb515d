#include "mpi/shared_dataset.h"

#include "mpi/agree.h"

int shared_dataset_open(struct dataset *dataset, MPI_Comm comm,
                        const struct dataset_settings *settings, struct prong_error *err)
{
    struct buffer description = {0};
    int result =
        agree(comm, comm_rank(comm) == 0 ? dataset_describe(settings, &description, err) : 0, err);
    if (result == 0)
        result = agree_on_bytes(comm, &description, err);
    if (result == 0)
        result = agree(comm, dataset_open(dataset, settings, &description, err), err);
    buffer_free(&description);
    return result;
}
