/* Where a run's time went, and what to change. */
#ifndef PRONG_RUN_SUMMARY_H
#define PRONG_RUN_SUMMARY_H

#include <stdbool.h>

/* The figures that the advice is based on. The fractions are of the run's time, for the average
 * thread. */
struct summary {
    /* Of a worker. `other` is the rest: its start and end, and waiting for the accelerator. */
    double read, decode, ops, worker_write, waiting_for_writer, waiting_for_shards,
        waiting_for_trainers, other;
    /* Of a writer, which works at the same time. */
    double write, open_and_close;

    double seconds;
    /* The time that all threads spent running, and waiting for a core, divided by the number of
     * workers. */
    double running, without_core;
    int ranks, threads;
    bool is_packed, is_uint8, has_accelerator, has_recycled;
    bool writes_directly, is_local, is_striped; /* of the output */
    char advice[320];                           /* "" for a run too short to judge */
};

/* Sets `advice` from the rest. */
void summary_advise(struct summary *summary);

#endif
