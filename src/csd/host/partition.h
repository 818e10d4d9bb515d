/* What a rank keeps on its CSD's partition: the pack, which stays for later jobs, and a spool. */
#ifndef PRONG_CSD_HOST_PARTITION_H
#define PRONG_CSD_HOST_PARTITION_H

#include "src/packing/cache.h"

#include <limits.h>

struct partition {
    char spool[PATH_MAX]; /* the host's path, or "" until the folder is made */
    char spool_on_drive[PATH_MAX], pack_on_drive[PATH_MAX];
    uint64_t stamp;
    int pack_lock_fd, spool_lock_fd;
};

/* Not collective, so that one drive's failure affects no other rank. Close the partition after a
 * failure too. */
int partition_open(struct partition *partition, const struct rank *rank,
                   const struct pack_name *pack, struct placeholders values,
                   struct prong_error *err);

/* Removes the spool. */
void partition_close(struct partition *partition);

#endif
