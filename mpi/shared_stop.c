#include "mpi/shared_stop.h"

#include "mpi/agree.h"
#include "src/base/clock.h"

#include <signal.h>

static const double poll_seconds = 0.02;

/* Which rank got which signal. It is sent as two MPI_INT. */
struct cause {
    int signal, rank; /* the signal is 0 if the command ended without one */
};

/* Each rank sends rank 0 exactly one message, and rank 0 makes exactly one broadcast, so that
 * nothing is left unmatched at the end. */
static struct {
    MPI_Comm comm;
    int rank, receives_left;
    bool has_sent;
    struct cause local, received, agreed;
    MPI_Request message, broadcast;
    double next_poll;
} relay;

static void receive_next(void)
{
    if (relay.receives_left-- > 0)
        MPI_Irecv(&relay.received, 2, MPI_INT, MPI_ANY_SOURCE, 0, relay.comm, &relay.message);
}

static void handle_message(void)
{
    if (!relay.local.signal && relay.received.signal)
        relay.local = relay.received;
    receive_next();
}

static void send_cause(void)
{
    relay.has_sent = true;
    if (relay.rank != 0) {
        MPI_Isend(&relay.local, 2, MPI_INT, 0, 0, relay.comm, &relay.message);
        return;
    }
    relay.agreed = relay.local;
    MPI_Ibcast(&relay.agreed, 2, MPI_INT, 0, relay.comm, &relay.broadcast);
}

/* True once, when the request has just been completed. */
static bool has_completed(MPI_Request *request)
{
    int done = 0;
    if (*request != MPI_REQUEST_NULL)
        MPI_Test(request, &done, MPI_STATUS_IGNORE);
    return done;
}

static void record_local_signal(void)
{
    if (!relay.local.signal)
        relay.local.signal = stop_signal();
}

static void poll_ranks(void)
{
    double now = clock_now();
    if (now < relay.next_poll)
        return;
    relay.next_poll = now + poll_seconds;
    record_local_signal();
    while (has_completed(&relay.message) && relay.rank == 0)
        handle_message();
    if (relay.local.signal && !relay.has_sent)
        send_cause();
    if (has_completed(&relay.broadcast) || relay.rank == 0)
        stop_request(relay.agreed.signal);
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
    relay.receives_left = comm_size(comm) - 1;
    relay.has_sent = false;
    relay.local = relay.agreed = (struct cause){.rank = relay.rank};
    relay.message = relay.broadcast = MPI_REQUEST_NULL;
    if (relay.rank == 0)
        receive_next();
    else
        MPI_Ibcast(&relay.agreed, 2, MPI_INT, 0, relay.comm, &relay.broadcast);
    stop_set_listener(poll_ranks);
}

bool shared_stop_is_requested(MPI_Comm comm)
{
    struct prong_error ignored;
    return agree(comm, stop_check(&ignored), &ignored) < 0;
}

int shared_stop_end(int result, struct prong_error *err)
{
    stop_set_listener(NULL);
    record_local_signal();
    while (relay.rank == 0 && relay.message != MPI_REQUEST_NULL) {
        wait_without_spinning(&relay.message);
        handle_message();
    }
    if (!relay.has_sent)
        send_cause();
    wait_without_spinning(&relay.message);
    wait_without_spinning(&relay.broadcast);
    MPI_Comm_free(&relay.comm);
    if (result >= 0 || !relay.agreed.signal)
        return result;
    error_set(err, PRONG_ERROR_OTHER,
              "stopped by %s to rank %d; what was finished is kept, and the same command goes on "
              "from there",
              relay.agreed.signal == SIGTERM ? "SIGTERM" : "SIGUSR1", relay.agreed.rank);
    return EXIT_STOPPED;
}
