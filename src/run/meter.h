/* What staging costs the host: processor time, reads, and energy where RAPL can be read. */
#ifndef PRONG_RUN_METER_H
#define PRONG_RUN_METER_H

#include <stdbool.h>
#include <stdint.h>

enum { METER_MAX_ZONES = 32 };

struct host_costs {
    double cpu_seconds;
    double seconds_without_core; /* of the thread that calls the meter */
    int64_t bytes_read;          /* whether from a disk or from the page cache */
    bool measures_node, has_joules;
    double joules; /* of the node's processors and memory, whoever used them */
};

struct meter {
    struct host_costs costs;
    double next_reading;
    int zone_count;
    struct zone {
        int fd;
        int64_t microjoules, max_microjoules;
    } zone[METER_MAX_ZONES];
};

/* The CPU time of all the process's threads since it started. */
double meter_process_cpu_seconds(void);

/* Only one rank of each node should set `measures_node`, because RAPL counts the whole node. */
void meter_begin(struct meter *meter, bool measures_node);

/* Call it often, because the energy counters wrap within minutes. Most calls return at once. */
void meter_poll(struct meter *meter);

struct host_costs meter_end(struct meter *meter);

#endif
