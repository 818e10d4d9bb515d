#include "io/dataset/source/stratify.h"

#include "src/base/bulk.h"
#include "src/base/hash.h"

#include <stdlib.h>
#include <string.h>

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* One class's candidates. */
struct stratum {
    const struct candidate *first;
    int64_t count;
};

/* The folders above a file may differ between machines. */
uint64_t candidate_key(const char *name, uint64_t seed)
{
    const char *file = basename(name);
    return hash_extend(seed, file, strlen(file));
}

static int compare_keys(const struct candidate *a, const struct candidate *b)
{
    return a->key != b->key ? COMPARE(a->key, b->key) : COMPARE(a->index, b->index);
}

static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    return a->label != b->label ? COMPARE(a->label, b->label) : compare_keys(a, b);
}

static int compare_strata(const void *left, const void *right)
{
    return compare_keys(((const struct stratum *)left)->first,
                        ((const struct stratum *)right)->first);
}

/* Files of one name, such as the first frame of each video, would otherwise go together. */
static void sort_candidates(struct candidate *candidates, size_t count)
{
    qsort(candidates, count, sizeof *candidates, compare_candidates);
    bool any_changed = false;
    for (size_t i = 1, first = 0; i < count; i++) {
        uint64_t occurrence = i - first;
        if (candidates[i].label != candidates[first].label ||
            candidates[i].key != candidates[first].key) {
            first = i;
            continue;
        }
        candidates[i].key = hash_extend(candidates[i].key, &occurrence, sizeof occurrence);
        any_changed = true;
    }
    if (any_changed)
        qsort(candidates, count, sizeof *candidates, compare_candidates);
}

/* The classes get an order of their own, so that it does not matter how they are numbered. */
static int list_strata(const struct candidate *candidates, size_t count, struct buffer *strata,
                       struct prong_error *err)
{
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && candidates[end].label == candidates[first].label)
            end++;
        struct stratum stratum = {candidates + first, (int64_t)(end - first)};
        if (bulk_append(strata, &stratum, sizeof stratum, err) < 0)
            return -1;
    }
    if (strata->size)
        qsort(strata->data, strata->size / sizeof(struct stratum), sizeof(struct stratum),
              compare_strata);
    return 0;
}

static int64_t greatest_common_divisor(int64_t a, int64_t b)
{
    while (b) {
        int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

/* A counter that steps by the numerator, modulo the denominator, deals out the folds in turn, and
 * carries each class's remainder to the next. That gives only the folds' sizes in a class. Each
 * then takes a run of the sorted candidates, so that adding an image moves few others. */
int stratify(struct candidate *candidates, size_t count, struct share share, bool *is_picked,
             int64_t *whole_label, struct prong_error *err)
{
    if (share.numerator <= 0 || share.denominator <= 0)
        return fail_with(err, "a share must be above 0");
    int64_t divisor = greatest_common_divisor(share.numerator, share.denominator);
    int64_t step = share.numerator / divisor, period = share.denominator / divisor;
    int64_t counter = period / 2;
    struct buffer list = {0};
    sort_candidates(candidates, count);
    int result = list_strata(candidates, count, &list, err);
    const struct stratum *strata = (const struct stratum *)list.data;
    *whole_label = -1;
    for (size_t s = 0; result == 0 && s < list.size / sizeof *strata; s++) {
        int64_t before = 0, picked = 0;
        for (int64_t i = 0; i < strata[s].count; i++) {
            counter = (counter + step) % period;
            before += counter / step < share.fold;
            picked += counter / step == share.fold;
        }
        for (int64_t i = before; i < before + picked; i++)
            is_picked[strata[s].first[i].index] = true;
        if (picked == strata[s].count && *whole_label < 0)
            *whole_label = strata[s].first->label;
    }
    buffer_free(&list);
    return result;
}
