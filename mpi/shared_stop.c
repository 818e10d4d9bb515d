#include "mpi/shared_stop.h"

#include "mpi/agree.h"
#include "src/base/clock.h"

#include <signal.h>

static const double rest_seconds = 0.02;

struct cause {
    int signal, rank; /* no signal: the command has ended by itself */
};

/* Each rank sends rank 0 exactly one message, and rank 0 makes exactly one broadcast, so that
 * nothing is left unmatched at the end. */
static struct {
    MPI_Comm comm;
    int rank, unheard;
    bool has_spoken;
    struct cause own, heard, verdict;
    MPI_Request message, broadcast;
    double next_look;
} relay;

static void hear_next(void)
{
    if (relay.unheard-- > 0)
        MPI_Irecv(&relay.heard, 2, MPI_INT, MPI_ANY_SOURCE, 0, relay.comm, &relay.message);
}

static void take_message(void)
{
    if (!relay.own.signal && relay.heard.signal)
        relay.own = relay.heard;
    hear_next();
}

static void speak(void)
{
    relay.has_spoken = true;
    if (relay.rank != 0) {
        MPI_Isend(&relay.own, 2, MPI_INT, 0, 0, relay.comm, &relay.message);
        return;
    }
    relay.verdict = relay.own;
    MPI_Ibcast(&relay.verdict, 2, MPI_INT, 0, relay.comm, &relay.broadcast);
}

/* True once, when the request has just been completed. */
static bool has_arrived(MPI_Request *request)
{
    int done = 0;
    if (*request != MPI_REQUEST_NULL)
        MPI_Test(request, &done, MPI_STATUS_IGNORE);
    return done;
}

static void note_own_signal(void)
{
    if (!relay.own.signal)
        relay.own.signal = stop_signal();
}

static void listen_to_ranks(void)
{
    double now = clock_now();
    if (now < relay.next_look)
        return;
    relay.next_look = now + rest_seconds;
    note_own_signal();
    while (has_arrived(&relay.message) && relay.rank == 0)
        take_message();
    if (relay.own.signal && !relay.has_spoken)
        speak();
    if (has_arrived(&relay.broadcast) || relay.rank == 0)
        stop_request(relay.verdict.signal);
}

void shared_stop_catch_signals(void)
{
    struct sigaction action = {.sa_handler = stop_request, .sa_flags = SA_RESTART};
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGUSR1, &action, NULL);
}

void shared_stop_begin(MPI_Comm comm)
{
    shared_stop_catch_signals();
    MPI_Comm_dup(comm, &relay.comm);
    relay.rank = comm_rank(comm);
    relay.unheard = comm_size(comm) - 1;
    relay.has_spoken = false;
    relay.own = relay.verdict = (struct cause){.signal = 0, .rank = relay.rank};
    relay.message = relay.broadcast = MPI_REQUEST_NULL;
    if (relay.rank == 0)
        hear_next();
    else
        MPI_Ibcast(&relay.verdict, 2, MPI_INT, 0, relay.comm, &relay.broadcast);
    stop_set_listener(listen_to_ranks);
}

bool shared_stop_is_requested(MPI_Comm comm)
{
    struct prong_error ignored;
    return agree(comm, stop_check(&ignored), &ignored) < 0;
}

int shared_stop_end(int result, struct prong_error *err)
{
    stop_set_listener(NULL);
    note_own_signal();
    while (relay.rank == 0 && relay.message != MPI_REQUEST_NULL) {
        wait_without_spinning(&relay.message);
        take_message();
    }
    if (!relay.has_spoken)
        speak();
    wait_without_spinning(&relay.message);
    wait_without_spinning(&relay.broadcast);
    MPI_Comm_free(&relay.comm);
    if (result >= 0 || !relay.verdict.signal)
        return result;
    error_set(err, PRONG_ERROR_OTHER,
              "stopped by %s to rank %d; what was finished is kept, and the same command goes on "
              "from there",
              relay.verdict.signal == SIGTERM ? "SIGTERM" : "SIGUSR1", relay.verdict.rank);
    return EXIT_STOPPED;
}
