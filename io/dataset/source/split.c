#include "io/dataset/source/split.h"

#include "io/dataset/repeats.h"
#include "io/dataset/source/stratify.h"

#include <math.h>
#include <stdlib.h>

#define AT(member) offsetof(struct split, member)

enum { SHARE_DENOMINATOR = 1000000000 };

/* No split can have it, so a limit does not favour what some split holds out. */
static const uint64_t limit_seed = UINT64_MAX;

int split_read(struct split *split, const struct node *node, struct prong_error *err)
{
    static const char *const sides[] = {"rest", "held_out", NULL};
    static const struct field keys[] = {
        {.name = "held_out", .type = FIELD_NUMBER, .offset = AT(held_out), .max = 1e12},
        {.name = "folds", .type = FIELD_INTEGER, .offset = AT(folds), .min = 2, .max = 1e9},
        {.name = "fold", .type = FIELD_INTEGER, .offset = AT(fold), .max = 1e9},
        {.name = "seed", .type = FIELD_INTEGER, .offset = AT(seed), .max = 9e15},
        {.name = "take", .type = FIELD_CHOICE, .offset = AT(take), .choices = sides},
        {0},
    };
    *split = (struct split){.node = node};
    if (!node)
        return 0;
    if (node->kind != NODE_MAP)
        return fail_at(node, err,
                       "must be like {held_out: 0.1, take: rest}; for a dataset's own split, such "
                       "as train, name its files in dataset.path");
    if (fields_read(keys, node, split, err) < 0)
        return -1;
    if (split->folds ? split->held_out > 0 : split->held_out * SHARE_DENOMINATOR < 1)
        return fail_at(
            node, err,
            "needs either held_out, a share above 0 such as 0.1, or folds, but not both");
    if (split->held_out >= 1 && split->held_out != floor(split->held_out))
        return fail_at(node, err, "held_out must be a share below 1, or a whole number of images");
    return 0;
}

/* The rows, and which of them are picked. */
struct choice {
    const struct join *join;
    int64_t *rows;
    size_t count, candidate_count;
    struct buffer first; /* each row's first with the same image; empty if rows count alone */
    struct candidate *candidates;
    bool *is_picked;
};

static size_t first_of(const struct choice *choice, size_t index)
{
    return choice->first.data ? (size_t)((const int64_t *)choice->first.data)[index] : index;
}

static int write_path(const void *context, int64_t index, char *key, struct prong_error *err)
{
    const struct choice *choice = context;
    return join_path(choice->join, choice->rows[index], key, err);
}

static struct choice choice_of(const struct join *join, const struct buffer *rows)
{
    return (struct choice){
        .join = join, .rows = (int64_t *)rows->data, .count = rows->size / sizeof(int64_t)};
}

static int list_candidates(struct choice *choice, uint64_t seed, struct prong_error *err)
{
    char name[PATH_MAX];
    choice->candidates = calloc(choice->count, sizeof *choice->candidates);
    choice->is_picked = calloc(choice->count, sizeof *choice->is_picked);
    if (!choice->candidates || !choice->is_picked)
        return fail_memory(err);
    for (size_t i = 0; i < choice->count; i++) {
        if (first_of(choice, i) != i)
            continue;
        if (join_name(choice->join, choice->rows[i], name, err) < 0)
            return -1;
        choice->candidates[choice->candidate_count++] =
            (struct candidate){.label = choice->join->labels[choice->rows[i]],
                               .key = candidate_key(name, seed),
                               .index = (int64_t)i};
    }
    return 0;
}

static void keep_rows(const struct choice *choice, bool picked, struct buffer *rows)
{
    size_t kept = 0;
    for (size_t i = 0; i < choice->count; i++)
        if (choice->is_picked[first_of(choice, i)] == picked)
            choice->rows[kept++] = choice->rows[i];
    rows->size = kept * sizeof(int64_t);
}

static void choice_free(struct choice *choice)
{
    buffer_free(&choice->first);
    free(choice->candidates);
    free(choice->is_picked);
}

static struct share share_of(const struct split *split, size_t images)
{
    if (split->folds)
        return (struct share){1, split->folds, split->fold};
    if (split->held_out >= 1)
        return (struct share){(int64_t)split->held_out, (int64_t)images, split->fold};
    return (struct share){llround(split->held_out * SHARE_DENOMINATOR), SHARE_DENOMINATOR,
                          split->fold};
}

static void warn_of_whole_class(const struct join *join, int64_t label, const struct logger *log)
{
    char number[24];
    snprintf(number, sizeof number, "%lld", (long long)label);
    log_warning(log,
                "dataset.split holds out every image of the class '%.200s', which has too few to "
                "divide, and so may other classes; the rest has none of them",
                (size_t)label < names_count(&join->classes)
                    ? names_at(&join->classes, (size_t)label)
                    : number);
}

static int divide(const struct split *split, struct choice *choice, struct buffer *rows,
                  const struct logger *log, struct prong_error *err)
{
    if (repeats_find((int64_t)choice->count, write_path, choice, &choice->first, err) < 0 ||
        list_candidates(choice, (uint64_t)split->seed, err) < 0)
        return -1;
    size_t images = choice->candidate_count;
    struct share share = share_of(split, images);
    int64_t folds = share.denominator / share.numerator, whole_label;
    if (folds && share.fold >= folds)
        return fail_at(split->node, err, "fold must be from 0 to %lld, as there is room for %lld",
                       (long long)folds - 1, (long long)folds);
    if (stratify(choice->candidates, images, share, choice->is_picked, &whole_label, err) < 0)
        return -1;
    keep_rows(choice, split->take == TAKE_HELD_OUT, rows);
    size_t kept = rows->size / sizeof(int64_t);
    if (kept == 0 || kept == choice->count)
        return fail_at(split->node, err, "holds out %s of the %zu images; change %s",
                       (kept == 0) == (split->take == TAKE_HELD_OUT) ? "none" : "all", images,
                       split->folds ? "folds" : "held_out");
    if (whole_label >= 0)
        warn_of_whole_class(choice->join, whole_label, log);
    return 0;
}

int split_apply(const struct split *split, const struct join *join, struct buffer *rows,
                const struct logger *log, struct prong_error *err)
{
    struct choice choice = choice_of(join, rows);
    int result = divide(split, &choice, rows, log, err);
    choice_free(&choice);
    return result;
}

int limit_apply(int64_t limit, const struct join *join, struct buffer *rows,
                struct prong_error *err)
{
    struct choice choice = choice_of(join, rows);
    if ((size_t)limit >= choice.count)
        return 0;
    struct share share = {.numerator = limit, .denominator = (int64_t)choice.count};
    int result = list_candidates(&choice, limit_seed, err);
    if (result == 0)
        result =
            stratify(choice.candidates, choice.count, share, choice.is_picked, &(int64_t){0}, err);
    if (result == 0)
        keep_rows(&choice, true, rows);
    choice_free(&choice);
    return result;
}
