/* Picks the same share of every class, by a rule that depends only on the seed, the order and the
 * file names of the samples, and on which of them share a class. docs/selection.md states it.
 * Users keep their splits, so it must never change. */
#ifndef PRONG_IO_DATASET_SOURCE_STRATIFY_H
#define PRONG_IO_DATASET_SOURCE_STRATIFY_H

#include "src/base/error.h"

#include <stddef.h>
#include <stdint.h>

struct candidate {
    int64_t label;
    uint64_t key;
    int64_t index; /* the caller's, distinct, and rising in the dataset's order */
};

uint64_t candidate_key(const char *name, uint64_t seed);

/* numerator / denominator of the whole. Shares with different folds do not overlap. */
struct share {
    int64_t numerator, denominator, fold;
};

/* Sets `is_picked[index]` for the share, to within one candidate in each class and in all. It
 * reorders the candidates. `*whole_label` is that of a class that is picked whole, or -1. */
int stratify(struct candidate *candidates, size_t count, struct share share, bool *is_picked,
             int64_t *whole_label, struct prong_error *err);

#endif
