/* The steps of making a pack that one process takes alone: all but writing the parts. */
#ifndef PRONG_IO_PACKER_ATTEMPT_H
#define PRONG_IO_PACKER_ATTEMPT_H

#include "io/packer/lease.h"
#include "io/packer/pack_plan.h"

/* Takes the lease on a folder that is new, empty or a pack. It fails if another run has it. */
struct lease *pack_take_folder(const char *folder, const struct logger *log,
                               struct prong_error *err);

/* The caller sets the members down to `lease_token`, and zeroes the rest. */
struct pack_attempt {
    struct pack_planner planner;
    bool has_remote_stamps; /* another process took them, perhaps on another node */
    enum prong_log_level waiting_level;
    uint64_t lease_token; /* of the caller's lease; for a cache, that of `own_lease` */

    struct lease *own_lease;
    uint64_t stamp_at_start; /* of loose files, as this process sees them */
};

/* Fills in the plan, and only reads if that finds the pack complete. Otherwise it marks the pack as
 * unfinished. For a cache it first takes the lease, and waits for another run that has it. */
int pack_attempt_begin(struct pack_attempt *attempt, struct prong_error *err);

/* Once the missing parts are written. The first gives the planner's index its entries, and checks
 * that the source is unchanged and that no image is dropped unasked. The second saves that index,
 * which completes the pack. */
int pack_attempt_collect(struct pack_attempt *attempt, struct prong_error *err);
int pack_attempt_publish(const struct pack_attempt *attempt, struct prong_error *err);

/* Logs what a published pack holds. `reused` records came from the plan's earlier pack. */
void pack_attempt_summarize(const struct pack_attempt *attempt, int64_t reused, double seconds);

/* After a failure too. */
void pack_attempt_end(struct pack_attempt *attempt);

#endif
