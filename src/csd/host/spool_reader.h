/* The thread that reads and checks spooled pieces for the writer. A drive that hangs takes its file
 * system with it, so nothing else touches the partition while the rank stages. */
#ifndef PRONG_CSD_HOST_SPOOL_READER_H
#define PRONG_CSD_HOST_SPOOL_READER_H

#include "src/csd/host/partition.h"
#include "src/csd/spool.h"
#include "src/engine/work_queue.h"

struct parcel {
    struct order order;
    int64_t index;
    struct piece *piece;
    double waiting_seconds; /* 0 if the page cache had it all */
    int result;
    struct prong_error error;
};

struct courier;

/* Takes over the partition, unless it fails. Nudges `work` when a parcel has arrived. */
struct courier *courier_start(const struct partition *partition, const struct spool *spool,
                              const struct kernels *kernels, struct work *work,
                              struct prong_error *err);

bool courier_has_room(const struct courier *courier);
void courier_ask(struct courier *courier, const struct order *order, int64_t index);

bool courier_is_awaited(const struct courier *courier);

/* The oldest parcel if it has arrived, or NULL. It lasts until the next `courier_ask`. */
struct parcel *courier_collect(struct courier *courier);

/* Closes the partition. A thread that is stuck on it is left behind, and touches `work` no more. */
void courier_stop(struct courier *courier);

#endif
