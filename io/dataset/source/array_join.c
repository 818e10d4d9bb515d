#include "io/dataset/source/array_join.h"

#include "io/dataset/arrays.h"

#include <stdlib.h>

static const char *kinds_text(const struct dataset *dataset, char *text)
{
    return dataset_arrays(dataset) ? array_kinds_text(&dataset->arrays, text) : "images";
}

int array_join_check(const struct dataset *members, int count, struct prong_error *err)
{
    for (const struct dataset *member = members + 1; member < members + count; member++) {
        bool agree = members->arrays.steps_ahead == member->arrays.steps_ahead;
        for (int role = 0; role < ROLE_COUNT; role++)
            agree &= array_kind_matches(members->arrays.role[role], member->arrays.role[role]);
        char first[ARRAY_KINDS_TEXT], own[ARRAY_KINDS_TEXT];
        if (!agree)
            return fail_with(err,
                             "%s holds %s, and %s holds %s; join only paths of one type, with the "
                             "same channels and targets",
                             members->path, kinds_text(members, first), member->path,
                             kinds_text(member, own));
    }
    return 0;
}

int array_join_keep_inputs(const struct join *join, int64_t steps, struct buffer *rows,
                           struct prong_error *err)
{
    const struct array_kinds *kinds = dataset_arrays(join->members);
    const char *path = join->members->path;
    if (!kinds)
        return fail_with(err, "%s holds images, so dataset.steps_ahead does not apply; remove it",
                         path);
    if (kinds->steps_ahead)
        return kinds->steps_ahead == steps
                   ? 0
                   : fail_with(err,
                               "the pack %s was made with dataset.steps_ahead: %lld; remove the "
                               "key, or make a pack without it, which serves any",
                               path, (long long)kinds->steps_ahead);
    if (kinds->role[ROLE_TARGET].is_present)
        return fail_with(err,
                         "%s has a second view already, from its target; remove "
                         "dataset.steps_ahead, or set dataset.labels to none",
                         path);
    int64_t *row = (int64_t *)rows->data;
    size_t kept = 0;
    for (size_t i = 0; i < rows->size / sizeof *row; i++) {
        int64_t ref = join_ref(join, row[i]);
        if (dataset_later_id(&join->members[sample_ref_member(ref)], sample_ref_id(ref), steps) >=
            0)
            row[kept++] = row[i];
    }
    rows->size = kept * sizeof *row;
    return kept ? 0
                : fail_with(err,
                            "no sample of %s has another %lld steps later in the same file; lower "
                            "dataset.steps_ahead, or check that dataset.axes leaves the first axis "
                            "to count samples",
                            path, (long long)steps);
}

int array_join_add_field(const struct join *join, int64_t steps, const int64_t *rows, int64_t count,
                         struct field_builder *fields, struct prong_error *err)
{
    struct array_kinds kinds = join->members->arrays;
    if (steps) {
        kinds.steps_ahead = steps;
        kinds.role[ROLE_TARGET] = kinds.role[ROLE_INPUT];
    }
    /* For each row of the join, its new id plus 1. */
    int64_t *ids = calloc(kinds.steps_ahead ? (size_t)join->rows : 1, sizeof *ids);
    if (!ids)
        return fail_memory(err);
    for (int64_t i = 0; kinds.steps_ahead && i < count; i++)
        ids[rows[i]] = i + 1;
    char text[ARRAY_KINDS_TEXT];
    int field = field_builder_declare(fields, ARRAY_FIELD, array_kinds_write(&kinds, text),
                                      VALUES_INT64, err);
    int result = MIN(field, 0);
    for (int64_t i = 0; result == 0 && i < count; i++) {
        int64_t ref = join_ref(join, rows[i]), id = sample_ref_id(ref);
        const struct dataset *member = &join->members[sample_ref_member(ref)];
        struct field_value value = {.kind = VALUE_INTEGER, .integer = member->array_rows[id]};
        if (kinds.steps_ahead) {
            int64_t later = dataset_later_id(member, id, steps);
            value.integer = later < 0 ? -1 : ids[rows[i] - id + later] - 1;
        }
        result = field_builder_add(fields, field, value, err);
    }
    free(ids);
    return result;
}
