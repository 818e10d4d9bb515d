/* Runs one call of a kernel with every instruction set (isa), and compares each with plain C. */
#ifndef PRONG_TESTS_UNIT_SUPPORT_COMPARE_ISAS_H
#define PRONG_TESTS_UNIT_SUPPORT_COMPARE_ISAS_H

#include "src/pixel/kernels.h"
#include "tests/unit/support/rng.h"

struct kernel_case {
    /* `out` starts as the same random pixels each time, so a kernel may work in place. */
    void (*call)(const struct kernels *kernels, const struct planes *out, const void *arguments);
    const void *arguments;
    struct extent size; /* of `out`, and all that the kernel may write */
    int channels;
    struct region defined; /* what it must write */
    int alignment;         /* of `out`; 0 for none */
    char description[160];
};

/* Fails if an isa differs within `defined`, or writes to the guard bytes all around `out`. */
void expect_isas_agree(struct rng *rng, const struct kernel_case *test);

#endif
