/* Runs one call of a kernel at every level, and compares each with plain C. */
#ifndef PRONG_TESTS_TWINS_H
#define PRONG_TESTS_TWINS_H

#include "src/pixel/kernels.h"
#include "tests/unit/support/rng.h"

struct twin_case {
    /* `out` starts as the same random pixels each time, so a kernel may work in place. */
    void (*call)(const struct kernels *kernels, const struct planes *out, const void *arguments);
    const void *arguments;
    struct extent size; /* of `out`, and all that the kernel may write */
    int channels;
    struct region defined; /* what it must write */
    int alignment;         /* of `out`; 0 for none */
    char description[160];
};

/* Fails if a level differs within `defined`, or writes to the guard bytes all around `out`. */
void expect_twins(struct rng *rng, const struct twin_case *twin);

#endif
