/* Joins the blobs of a batch's samples into the arrays of `struct prong_objects`. */
#ifndef PRONG_ENGINE_API_OBJECTS_H
#define PRONG_ENGINE_API_OBJECTS_H

#include "src/engine/work_queue.h"
#include "src/recipe/store.h"

/* For an item that is done, and has objects. Returns one block to free, or NULL. */
struct prong_objects *api_join_objects(const struct work_item *item, const struct store *store,
                                       struct prong_error *err);

#endif
