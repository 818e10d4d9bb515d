#include "src/cli/doctor/findings.h"

#include "mpi/agree.h"
#include "src/base/host.h"
#include "src/base/numbers.h"
#include "src/base/text.h"

#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

/* A thousand nodes that each fail in their own words should not print a thousand lines. */
enum { MAX_LINES = 4 };

#define LINE_FORMAT "%-8s %-9s "

static const char *const verdict_names[] = {"", "ok", "warning", "PROBLEM"};

struct finding {
    char host[64], text[2400];
};

/* For the signal handler, which can format nothing. */
static char last_words[512];

static void give_up(int number)
{
    (void)number;
    ssize_t ignored = write(STDOUT_FILENO, last_words, strlen(last_words));
    (void)ignored;
    _exit(EXIT_FAILURE);
}

static void set_alarm(double seconds)
{
    time_t whole = (time_t)seconds;
    struct itimerval timer = {
        .it_value = {.tv_sec = whole, .tv_usec = (long)((seconds - (double)whole) * 1e6)}};
    setitimer(ITIMER_REAL, &timer, NULL);
}

void findings_begin_topic(struct findings *findings, const char *topic, double seconds)
{
    set_alarm(0);
    findings->topic = topic;
    bool is_root = comm_rank(findings->comm) == 0;
    snprintf(last_words, sizeof last_words,
             LINE_FORMAT "this check has not ended within %g s. Look for a mount that does not "
                         "answer, or a firewall or unreachable interface between the nodes\n",
             verdict_names[VERDICT_PROBLEM], topic, seconds);
    signal(SIGALRM, give_up);
    /* The launcher ends the other ranks once rank 0 has spoken. */
    set_alarm(is_root ? seconds : 2 * seconds);
}

void findings_end(void)
{
    set_alarm(0);
}

static int reduce(MPI_Comm comm, int value, MPI_Op operation)
{
    MPI_Request request;
    MPI_Iallreduce(MPI_IN_PLACE, &value, 1, MPI_INT, operation, comm, &request);
    wait_without_spinning(&request);
    return value;
}

/* Collective. Prints the finding of the first rank that has one of this verdict, for all that have
 * the same. Returns whether this rank's was among them. */
static bool print_line(const struct findings *findings, enum verdict verdict,
                       const struct finding *own, bool has_one)
{
    MPI_Comm comm = findings->comm;
    int speaker = reduce(comm, has_one ? comm_rank(comm) : comm_size(comm), MPI_MIN);
    struct finding said = *own;
    MPI_Bcast(&said, sizeof said, MPI_BYTE, speaker, comm);
    bool is_same = has_one && strcmp(said.text, own->text) == 0;
    int sharers = reduce(comm, is_same, MPI_SUM);
    char who[128] = "";
    if (sharers < comm_size(comm))
        text_append(who, sizeof who, "rank %d on %s", speaker, said.host);
    if (*who && sharers > 1)
        text_append(who, sizeof who, " and %d more", sharers - 1);
    if (comm_rank(comm) == 0)
        printf(LINE_FORMAT "%s%s%s\n", verdict_names[verdict], findings->topic, who,
               *who ? ": " : "", said.text);
    return is_same;
}

enum verdict findings_add(struct findings *findings, enum verdict verdict, const char *format, ...)
{
    struct finding own = {.host = ""};
    host_name(own.host, sizeof own.host);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(own.text, sizeof own.text, format, arguments);
    va_end(arguments);

    MPI_Comm comm = findings->comm;
    enum verdict worst = VERDICT_NONE, next;
    for (int lines = 0; (next = (enum verdict)reduce(comm, (int)verdict, MPI_MAX)); lines++) {
        worst = MAX(worst, next);
        if (lines == MAX_LINES) {
            int left = reduce(comm, verdict != VERDICT_NONE, MPI_SUM);
            if (comm_rank(comm) == 0)
                printf(LINE_FORMAT "ranks not shown, none of them worse: %d\n", verdict_names[next],
                       findings->topic, left);
            break;
        }
        findings->counts[next]++;
        if (print_line(findings, next, &own, verdict == next))
            verdict = VERDICT_NONE;
    }
    fflush(stdout);
    return worst;
}
