/* Prints the results of prong doctor's checks. Each is printed at once, so that none is lost if a
 * later check hangs. */
#ifndef PRONG_CLI_DOCTOR_FINDINGS_H
#define PRONG_CLI_DOCTOR_FINDINGS_H

#include <mpi.h>

enum severity {
    SEVERITY_NONE, /* this rank has no finding */
    SEVERITY_OK,
    SEVERITY_WARNING, /* a job would run, but slower or less safely than it could */
    SEVERITY_PROBLEM, /* a job would stop, or go without a device that it asks for */
    SEVERITY_COUNT,
};

/* Set `comm`, and leave the rest zero. */
struct findings {
    MPI_Comm comm;
    const char *topic;
    int counts[SEVERITY_COUNT]; /* the same on all ranks */
};

/* Sets the topic of the findings that follow. A rank that has not reached the next topic after
 * `seconds` prints that and exits, because nothing can interrupt MPI or a dead mount. 0 means no
 * timeout. */
void findings_begin_topic(struct findings *findings, const char *topic, double seconds);

/* Collective. Ranks with the same text share a line. Returns the worst severity of any rank. */
enum severity findings_add(struct findings *findings, enum severity severity, const char *format,
                           ...) __attribute__((format(printf, 3, 4)));

/* Cancels the last topic's timeout. */
void findings_end(void);

#endif
