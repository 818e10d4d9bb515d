/* Runs the real dispatcher of each of many ranks against a queue in memory, in steps of modelled
 * time. Claims arrive late and in a seeded order, and status reductions lag, as they do on a
 * network.
 *
 * A run fails its test unless every shard is written once, into a place of its own that is open at
 * the time, and no word of the queue is used outside its turn. */
#ifndef PRONG_TESTS_CSD_SIMULATION_H
#define PRONG_TESTS_CSD_SIMULATION_H

#include "src/sched/dispatch.h"

struct scenario {
    uint64_t seed;
    enum strategy strategy;
    int ranks;
    struct schedule schedule;
    double host_rate, csd_rate; /* samples a second */
    double spread;              /* each device is up to this many times slower or faster */
    double with_csd, failing;   /* shares of the ranks, and of the CSDs */
    double published;           /* the share of segments that an earlier run has made */
    int64_t spool_shards;
    double step_seconds;
};

struct outcome {
    double seconds;
    double ideal_seconds; /* with every device busy to the end */
    int64_t shards, moved_shards, csd_shards, overdue_shards, claims;
    double csd_share; /* of the samples */
};

struct outcome simulate(const struct scenario *scenario);

/* From 0 up to 1. */
double simulation_draw(uint64_t *state);

#endif
