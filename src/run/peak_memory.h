/* The process's peak resident memory, without the pages of the pack and the segments that it maps.
 * Those are the page cache's, as they are when they are read and written. The kernel's own peak
 * counts them, so during staging the memory is sampled. For one thread. */
#ifndef PRONG_RUN_PEAK_MEMORY_H
#define PRONG_RUN_PEAK_MEMORY_H

#include <stdbool.h>
#include <stdint.h>

/* Call it before any of those is mapped. */
void peak_memory_begin(void);

/* Call it often. Unless `is_due`, most calls return at once. */
void peak_memory_sample(bool is_due);

int64_t peak_memory_bytes(void);

#endif
