/* The mean, variance and range of a channel, in a form that merges without cancellation. */
#ifndef PRONG_CLI_STATS_MOMENTS_H
#define PRONG_CLI_STATS_MOMENTS_H

#include <stddef.h>
#include <stdint.h>

/* Starts as zeros. */
struct moments {
    int64_t count; /* of the finite values, which alone make up the figures */
    int64_t nans, infinities;
    double mean, squares; /* the second is the sum of squared distances from the first */
    double min, max;
};

/* The last bits depend on the order of merges. */
void moments_merge(struct moments *into, struct moments other);

void moments_add_floats(struct moments *moments, const float *values, size_t count);

/* Adds pixels on the scale of 0 to 1, from how often each of the 256 values occurs. */
void moments_add_histogram(struct moments *moments, const int64_t *histogram);

#endif
