#include "mpi/shared_image_sizes.h"

#include "io/dataset/image_sizes.h"
#include "mpi/agree.h"
#include "src/base/numbers.h"

#include <stdlib.h>

enum { MAX_SIZES_IN_A_MESSAGE = 1 << 24 };

struct extent *shared_image_sizes(const struct dataset *dataset, MPI_Comm comm,
                                  const struct logger *log, struct prong_error *err)
{
    int64_t count = dataset->catalog.count, each = DIVIDE_UP(count, comm_size(comm));
    int64_t first = MIN(each * comm_rank(comm), count);
    if (comm_rank(comm) == 0)
        image_sizes_warn_if_slow(dataset, log);
    struct extent *sizes = calloc((size_t)count, sizeof *sizes);
    int result =
        sizes ? image_sizes_read(dataset, first, MIN(each, count - first), sizes + first, err)
              : fail_memory(err);
    if (agree(comm, result, err) < 0) {
        free(sizes);
        return NULL;
    }
    /* Each size is zero on all ranks but one. */
    for (int64_t at = 0; at < count; at += MAX_SIZES_IN_A_MESSAGE)
        MPI_Allreduce(MPI_IN_PLACE, sizes + at, 2 * (int)MIN(count - at, MAX_SIZES_IN_A_MESSAGE),
                      MPI_INT, MPI_MAX, comm);
    return sizes;
}
