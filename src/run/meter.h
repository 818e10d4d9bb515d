/* What staging costs the host: processor time, reads, and energy where RAPL can be read. */
#ifndef PRONG_RUN_METER_H
#define PRONG_RUN_METER_H

#include <stdbool.h>
#include <stdint.h>

enum { METER_MAX_ZONES = 32 };

struct host_costs {
    double cpu_seconds;
    double seconds_without_core; /* of the thread that keeps the meter */
    int64_t bytes_read; /* through read calls, whether from a disk or from the page cache */
    bool speaks_for_node, has_joules;
    double joules; /* of the node's processors and memory, whoever used them */
};

struct meter {
    struct host_costs costs;
    double next_reading;
    int zones;
    struct zone {
        int fd;
        int64_t microjoules, range;
    } zone[METER_MAX_ZONES];
};

/* One rank of each node speaks for it. */
void meter_begin(struct meter *meter, bool speaks_for_node);

/* Call it often, as the energy counters wrap within minutes. It mostly does nothing. */
void meter_poll(struct meter *meter);

struct host_costs meter_end(struct meter *meter);

#endif
