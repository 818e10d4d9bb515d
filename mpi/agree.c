#include "mpi/agree.h"

#include "src/base/clock.h"
#include "src/base/numbers.h"
#include "src/base/stop.h"

#include <limits.h>

int comm_rank(MPI_Comm comm)
{
    int rank;
    MPI_Comm_rank(comm, &rank);
    return rank;
}

int comm_size(MPI_Comm comm)
{
    int size;
    MPI_Comm_size(comm, &size);
    return size;
}

void wait_without_spinning(MPI_Request *request)
{
    const double spin_seconds = 1e-4, max_sleep_seconds = 0.01;
    double start = clock_now();
    for (int done = 0; MPI_Test(request, &done, MPI_STATUS_IGNORE), !done;) {
        stop_listen();
        double waited = clock_now() - start;
        if (waited > spin_seconds)
            clock_sleep(MIN(waited / 8, max_sleep_seconds));
    }
}

int agree_all(MPI_Comm comm, int result, struct prong_error *err)
{
    int local = result < 0 ? comm_rank(comm) : INT_MAX, failed;
    MPI_Request request;
    MPI_Iallreduce(&local, &failed, 1, MPI_INT, MPI_MIN, comm, &request);
    wait_without_spinning(&request);
    if (failed == INT_MAX)
        return 0;
    MPI_Bcast(err, sizeof *err, MPI_BYTE, failed, comm);
    /* Rank 0's errors get no prefix. An error that all ranks already share is rank 0's too, so
     * no message gets the prefix twice. */
    return failed ? fail_in(err, "rank %d", failed) : -1;
}

int agree_on_bytes(MPI_Comm comm, struct buffer *bytes, struct prong_error *err)
{
    const uint64_t max_message_bytes = 1 << 30;
    uint64_t size = bytes->size;
    MPI_Bcast(&size, 1, MPI_UINT64_T, 0, comm);
    if (agree(comm, comm_rank(comm) ? buffer_reserve(bytes, size, err) : 0, err) < 0)
        return -1;
    bytes->size = size;
    for (uint64_t done = 0; done < size; done += max_message_bytes)
        MPI_Bcast(bytes->data + done, (int)MIN(size - done, max_message_bytes), MPI_BYTE, 0, comm);
    return 0;
}

int gather_bytes(MPI_Comm comm, const void *bytes, size_t size, struct buffer *all,
                 struct prong_error *err)
{
    int ranks = comm_size(comm), local_size = (int)size;
    bool is_root = comm_rank(comm) == 0;
    int64_t total = (int64_t)size;
    MPI_Allreduce(MPI_IN_PLACE, &total, 1, MPI_INT64_T, MPI_SUM, comm);
    struct buffer layout = {0};
    size_t start = all->size;
    int result = total > INT_MAX ? fail_memory(err)
                                 : buffer_reserve(&layout, 2 * sizeof(int) * (size_t)ranks, err);
    if (result == 0 && is_root)
        result = buffer_append(all, NULL, (size_t)total, err);
    result = agree(comm, result, err);
    if (result == 0) {
        int *sizes = (int *)layout.data, *offsets = sizes + ranks;
        MPI_Gather(&local_size, 1, MPI_INT, sizes, 1, MPI_INT, 0, comm);
        for (int rank = 0; is_root && rank < ranks; rank++)
            offsets[rank] = rank ? offsets[rank - 1] + sizes[rank - 1] : 0;
        MPI_Gatherv(bytes, local_size, MPI_BYTE, is_root ? all->data + start : NULL, sizes, offsets,
                    MPI_BYTE, 0, comm);
    }
    buffer_free(&layout);
    return result;
}
