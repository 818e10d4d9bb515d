/* A runtime's claim on an output folder, which works on any file system and ends with its holder.
 *
 * flock is not enough: Lustre and NFS may be mounted without it, or with locks that are local to a
 * node. So the holder also increments a counter in a file. A claim from this machine is dead if its
 * process is, and one from another machine if its counter does not change for the length of a
 * lease. */
#ifndef PRONG_IO_OUTPUT_LEASE_H
#define PRONG_IO_OUTPUT_LEASE_H

#include "src/base/error.h"
#include "src/base/log.h"

struct lease;

struct lease_owner {
    const struct logger *log;
    /* Called, from any thread, when the claim is no longer this run's, as after a freeze that
     * outlasted the lease. It must not return: even cleaning up would harm the new holder. */
    void (*on_lost)(const struct logger *log, const char *message);
};

/* Creates the folder. May wait for a lease to expire. */
struct lease *lease_take(const char *folder, struct lease_owner owner, struct prong_error *err);

/* Calls `on_lost` if the claim is lost. A thread does this every second, and the holder should
 * before it creates or publishes a file. These two accept NULL. */
void lease_confirm(const struct lease *lease);
void lease_release(struct lease *lease);

#endif
