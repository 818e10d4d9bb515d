#include "mpi/shared_bind.h"

#include "mpi/agree.h"
#include "mpi/shared_image_sizes.h"

#include <stdlib.h>

int shared_phases_bind(struct phases *phases, const struct dataset *dataset, MPI_Comm comm,
                       const struct logger *log, struct prong_error *err)
{
    struct extent *sizes = NULL;
    if (phases_need_image_sizes(phases, dataset) &&
        !(sizes = shared_image_sizes(dataset, comm, log, err)))
        return -1;
    int result = phases_bind(phases, dataset, sizes, err);
    free(sizes);
    if (result == 0 && comm_rank(comm) == 0)
        job_warn(phases->base, log);
    return agree(comm, result, err);
}
