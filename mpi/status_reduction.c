#include "mpi/status_reduction.h"

#include "src/base/clock.h"
#include "src/base/numbers.h"

static const double rest_seconds = 0.005;

/* NOLINTNEXTLINE(readability-non-const-parameter): MPI fixes the signature */
static void combine(void *in, void *in_out, int *count, MPI_Datatype *type)
{
    (void)type;
    const struct tally *a = in;
    struct tally *b = in_out;
    for (int i = 0; i < *count; i++, a++, b++)
        *b = (struct tally){MIN(a->finished, b->finished),
                            MIN(a->settled, b->settled),
                            MAX(a->wanted, b->wanted),
                            MAX(a->failed, b->failed),
                            MAX(a->stopping, b->stopping),
                            MAX(a->end_segment, b->end_segment),
                            MAX(a->halted, b->halted),
                            a->samples + b->samples,
                            a->samples_per_hour + b->samples_per_hour};
}

void rounds_begin(struct rounds *rounds, MPI_Comm comm)
{
    *rounds = (struct rounds){.request = MPI_REQUEST_NULL};
    MPI_Comm_dup(comm, &rounds->comm);
    MPI_Type_contiguous(sizeof(struct tally) / sizeof(int64_t), MPI_INT64_T, &rounds->type);
    MPI_Type_commit(&rounds->type);
    MPI_Op_create(combine, 1, &rounds->combine);
}

bool rounds_poll(struct rounds *rounds, const struct tally *own, struct tally *all)
{
    if (rounds->request == MPI_REQUEST_NULL) {
        const struct tally *sent = &rounds->sent;
        if (own->finished == sent->finished && own->settled == sent->settled &&
            own->wanted == sent->wanted && !own->failed && clock_now() < rounds->next_start)
            return false;
        rounds->sent = *own;
        MPI_Iallreduce(&rounds->sent, &rounds->received, 1, rounds->type, rounds->combine,
                       rounds->comm, &rounds->request);
    }
    int done;
    MPI_Test(&rounds->request, &done, MPI_STATUS_IGNORE);
    if (done) {
        *all = rounds->received;
        rounds->next_start = clock_now() + rest_seconds;
    }
    return done;
}

void rounds_end(struct rounds *rounds)
{
    MPI_Op_free(&rounds->combine);
    MPI_Type_free(&rounds->type);
    MPI_Comm_free(&rounds->comm);
}
