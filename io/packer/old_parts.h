/* Removes the parts that a pack no longer needs. */
#ifndef PRONG_IO_PACKER_OLD_PARTS_H
#define PRONG_IO_PACKER_OLD_PARTS_H

#include "src/base/log.h"

#include <stdint.h>

/* Those from `first` on. `folder` is that of the parts. */
void pack_remove_parts(const char *folder, int64_t first);

/* Those of every generation but `current`, unless a job may be reading them. For the holder of the
 * pack's lease. */
void pack_remove_other_generations(const char *folder, int64_t current, const struct logger *log);

#endif
