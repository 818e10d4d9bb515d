/* Refuses an update that would drop images from a pack, which may be their only copy. */
#ifndef PRONG_IO_PACKER_DROPPED_IMAGES_H
#define PRONG_IO_PACKER_DROPPED_IMAGES_H

#include "io/packer/pack_plan.h"

/* Compares the finished pack with its update: by names while the planner's index has no entries,
 * and then by records. It passes if this is no update, or if that may drop images. */
int pack_check_none_dropped(const struct pack_planner *planner, struct prong_error *err);

#endif
