/* Makes the targets of the samples that a device has downloaded, and hashes and writes them. That
 * costs the host more than feeding the device does, so all workers share it, and a few feeders with
 * large batches are enough. */
#ifndef PRONG_ENGINE_DOWNLOADS_H
#define PRONG_ENGINE_DOWNLOADS_H

#include "src/engine/worker.h"

/* Takes a feeder's chunk, which goes back to its free list when all of it is written. */
int downloads_add(struct worker *worker, struct chunk *chunk, struct prong_error *err);

/* Finishes a few samples of the oldest download, and counts the time as the worker's. Returns 1, or
 * 0 if there are none, or -1. */
int downloads_finish_some(struct worker *worker, struct prong_error *err);

#endif
