#include "mpi/queue.h"

#include "mpi/agree.h"

int queue_begin(struct queue *queue, MPI_Comm comm, struct prong_error *err)
{
    *queue = (struct queue){.window = MPI_WIN_NULL, .request = MPI_REQUEST_NULL};
    bool is_root = comm_rank(comm) == 0;
    uint64_t *words;
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    int status = MPI_Win_allocate(is_root ? QUEUE_WORDS * sizeof *words : 0, sizeof *words,
                                  MPI_INFO_NULL, comm, &words, &queue->window);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_ARE_FATAL);
    int result =
        status == MPI_SUCCESS
            ? 0
            : fail_with(err, "this MPI offers no one-sided operations between these ranks; with "
                             "Open MPI 4 try mpirun --mca osc sm,pt2pt, and with Open MPI 5 "
                             "--mca osc sm,ucx");
    if (agree(comm, result, err) < 0)
        return -1;
    MPI_Win_lock_all(MPI_MODE_NOCHECK, queue->window);
    for (int range = 0; is_root && range < QUEUE_RING_SIZE; range++)
        queue_recycle(queue, range);
    MPI_Barrier(comm);
    return 0;
}

void queue_end(struct queue *queue)
{
    wait_without_spinning(&queue->request);
    MPI_Win_unlock_all(queue->window);
    MPI_Win_free(&queue->window);
}

bool queue_poll_add(struct queue *queue, int word, uint64_t increment, uint64_t *old_word)
{
    if (!queue_is_claiming(queue)) {
        queue->increment = increment;
        MPI_Rget_accumulate(&queue->increment, 1, MPI_UINT64_T, &queue->old_word, 1, MPI_UINT64_T,
                            0, word, 1, MPI_UINT64_T, MPI_SUM, queue->window, &queue->request);
    }
    int done;
    MPI_Test(&queue->request, &done, MPI_STATUS_IGNORE);
    if (done)
        *old_word = queue->old_word;
    return done;
}

bool queue_poll_claim(struct queue *queue, int64_t range, int64_t range_length, enum queue_end end,
                      struct claim *claim)
{
    uint64_t old_word;
    bool done = queue_poll_add(queue, claim_shards_word(range), claim_increment(end), &old_word);
    if (done)
        *claim = claim_result(old_word, end, range_length);
    return done;
}

void queue_recycle(struct queue *queue, int64_t range)
{
    const uint64_t zero = 0;
    const int words[] = {claim_shards_word(range), claim_slots_word(range)};
    for (int i = 0; i < 2; i++)
        MPI_Accumulate(&zero, 1, MPI_UINT64_T, 0, words[i], 1, MPI_UINT64_T, MPI_REPLACE,
                       queue->window);
    MPI_Win_flush(0, queue->window);
}
