/* What prong doctor has found, printed as it goes, so that a check that hangs loses nothing. */
#ifndef PRONG_CLI_DOCTOR_FINDINGS_H
#define PRONG_CLI_DOCTOR_FINDINGS_H

#include <mpi.h>

enum verdict {
    VERDICT_NONE, /* this rank has nothing to say */
    VERDICT_OK,
    VERDICT_WARNING, /* a job would run, but slower or less safely than it could */
    VERDICT_PROBLEM, /* a job would stop, or go without a device that it asks for */
    VERDICT_COUNT,
};

/* Starts as zeros but for `comm`. */
struct findings {
    MPI_Comm comm;
    const char *topic;
    int counts[VERDICT_COUNT]; /* the same on all ranks */
};

/* Names the findings that follow. A rank that has not reached the next topic after `seconds` says
 * so and ends its process, since nothing can interrupt MPI or a dead mount. 0 waits for ever. */
void findings_begin_topic(struct findings *findings, const char *topic, double seconds);

/* Collective. Ranks that say the same share a line. Returns the worst verdict of any rank. */
enum verdict findings_add(struct findings *findings, enum verdict verdict, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Stops the clock of the last topic. */
void findings_end(void);

#endif
