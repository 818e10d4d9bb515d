#include "io/dataset/source/selection.h"

#include "io/dataset/arrays.h"
#include "io/dataset/source/array_join.h"
#include "io/dataset/view.h"
#include "src/base/bulk.h"
#include "src/base/text.h"

int selection_read(struct selection *selection, const struct dataset_settings *settings,
                   struct prong_error *err)
{
    selection->limit = settings->limit;
    selection->steps_ahead = settings->steps_ahead;
    if (split_read(&selection->split, settings->split, err) < 0)
        return -1;
    return settings->select ? select_list_read(&selection->list, settings->select, err) : 0;
}

void selection_free(struct selection *selection)
{
    select_list_free(&selection->list);
}

static int list_all_rows(const struct join *join, struct buffer *rows, struct prong_error *err)
{
    if (bulk_append(rows, NULL, (size_t)join->rows * sizeof(int64_t), err) < 0)
        return -1;
    for (int64_t row = 0; row < join->rows; row++)
        ((int64_t *)rows->data)[row] = row;
    return 0;
}

static int choose_rows(const struct selection *selection, const struct join *join,
                       struct buffer *rows, const struct logger *log, struct prong_error *err)
{
    const struct split *split = &selection->split;
    char steps[300] = "";
    if ((selection->list.node ? select_list_apply(&selection->list, join, rows, log, err)
                              : list_all_rows(join, rows, err)) < 0)
        return -1;
    if (selection->list.node)
        text_append(steps, sizeof steps, ", dataset.select takes %zu",
                    rows->size / sizeof(int64_t));
    if (selection->steps_ahead &&
        array_join_keep_inputs(join, selection->steps_ahead, rows, err) < 0)
        return -1;
    if (selection->steps_ahead)
        text_append(steps, sizeof steps, ", dataset.steps_ahead leaves %zu as inputs",
                    rows->size / sizeof(int64_t));
    if (split->node && split_apply(split, join, rows, log, err) < 0)
        return -1;
    if (split->node)
        text_append(steps, sizeof steps, ", dataset.split takes %s %zu",
                    split->take == TAKE_REST ? "the remaining" : "the held-out",
                    rows->size / sizeof(int64_t));
    if (selection->limit && limit_apply(selection->limit, join, rows, err) < 0)
        return -1;
    if (selection->limit)
        text_append(steps, sizeof steps, ", dataset.limit takes %zu from across the classes",
                    rows->size / sizeof(int64_t));
    if (*steps)
        log_info(log, "of %lld samples%s", (long long)join->rows, steps);
    return 0;
}

static int describe_rows(const struct join *join, int64_t steps_ahead, struct buffer *rows,
                         struct buffer *description, struct prong_error *err)
{
    struct catalog_builder catalog = {0};
    int64_t *refs = (int64_t *)rows->data, count = (int64_t)(rows->size / sizeof *refs);
    int result = join_catalog(join, refs, count, &catalog, err);
    if (result == 0 && dataset_arrays(join->members))
        result = array_join_add_field(join, steps_ahead, refs, count, &catalog.fields, err);
    for (int64_t id = 0; id < count; id++)
        refs[id] = join_ref(join, refs[id]);
    if (result == 0)
        result = view_describe(join->root, rows, &catalog, description, err);
    catalog_builder_free(&catalog);
    return result;
}

int selection_describe(const struct selection *selection, const struct dataset *view,
                       struct buffer *description, const struct logger *log,
                       struct prong_error *err)
{
    struct join join;
    struct buffer rows = {0};
    bool failed = join_open(&join, view->members, view->member_count, log, err) < 0 ||
                  choose_rows(selection, &join, &rows, log, err) < 0 ||
                  describe_rows(&join, selection->steps_ahead, &rows, description, err) < 0;
    buffer_free(&rows);
    join_close(&join);
    return failed ? -1 : 0;
}
