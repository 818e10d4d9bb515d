#include "io/dataset/source/select_list.h"

#include "io/dataset/repeats.h"
#include "io/dataset/source/json_text.h"
#include "io/dataset/source/labeler.h"
#include "io/dataset/source/text_file.h"
#include "src/base/bulk.h"
#include "src/base/files.h"
#include "src/base/stop.h"

#include <stdlib.h>
#include <string.h>

enum { ROWS_BETWEEN_STOPS = 1 << 16 };

static const struct select_item *item_at(const struct select_list *list, size_t index)
{
    return (const struct select_item *)list->items.data + index;
}

static size_t item_count(const struct select_list *list)
{
    return list->items.size / sizeof(struct select_item);
}

static int fail_at_line(const struct select_list *list, int64_t line, struct prong_error *err)
{
    if (list->file)
        error_add_context(err, "%s:%lld", list->file, (long long)line);
    else
        error_add_context(err, "item %lld", (long long)line);
    node_add_location(list->node, err);
    return -1;
}

/* "0017" is a name, as the keys of tar shards are. */
static bool looks_like_id(const char *text)
{
    const char *digits = text + (*text == '-');
    return *digits && !digits[strspn(digits, "0123456789")] && (*digits != '0' || !digits[1]);
}

static int add_id(struct select_list *list, const char *text, int64_t line, struct prong_error *err)
{
    struct select_item item = {.line = line};
    if (!label_parse_number(text, &item.id) || item.id < 0)
        return fail_with(err, "'%.200s' is not an id, which is a whole number from 0", text);
    return bulk_append(&list->items, &item, sizeof item, err);
}

static int add_name(struct select_list *list, const char *text, bool is_quoted, int64_t line,
                    struct prong_error *err)
{
    char name[PATH_MAX];
    if (path_format(name, err, "%s", text) < 0)
        return -1;
    path_tidy(name);
    int64_t number = name_set_add(&list->names, name, err);
    if (number < 0)
        return -1;
    struct select_item item = {.line = line, .may_be_id = !is_quoted && looks_like_id(name)};
    if ((size_t)number == item_count(list))
        return bulk_append(&list->items, &item, sizeof item, err);
    if (list->repeated_names++ == 0)
        list->first_repeat_line = line;
    return 0;
}

/* A JSON string, as in an output's paths.jsonl, can hold any name. */
static int add_line(struct select_list *list, const char *text, int64_t line,
                    struct prong_error *err)
{
    if (list->are_ids)
        return add_id(list, text, line, err);
    char name[PATH_MAX], wrapped[PATH_MAX];
    bool is_quoted = *text == '"';
    if (is_quoted && path_format(wrapped, err, "[%s]", text) == 0) {
        json_t *array = json_text_parse(wrapped, strlen(wrapped), NULL);
        if (json_array_size(array) == 1)
            text = json_text_get(json_array_get(array, 0), name, sizeof name);
        json_decref(array);
    }
    return add_name(list, text, is_quoted, line, err);
}

static int read_file(struct select_list *list, struct prong_error *err)
{
    struct text_file file;
    int result = text_file_open(&file, list->file, err);
    for (char *line; result >= 0 && (result = text_file_next(&file, &line, err)) > 0;) {
        line = text_trim(line);
        if (*line && add_line(list, line, file.line, err) < 0)
            result = fail_in(err, "%s:%lld", list->file, (long long)file.line);
    }
    text_file_close(&file);
    if (result < 0)
        node_add_location(list->node, err);
    return result;
}

static int read_items(struct select_list *list, struct prong_error *err)
{
    list->are_ids = true;
    for (const struct node *item = list->node->first; item; item = item->next) {
        if (item->kind != NODE_SCALAR)
            return fail_at(item, err, "must be an id or a name");
        list->are_ids &= !item->is_quoted && looks_like_id(item->text);
    }
    int64_t place = 1;
    for (const struct node *item = list->node->first; item; item = item->next, place++)
        if ((list->are_ids ? add_id(list, item->text, place, err)
                           : add_name(list, item->text, item->is_quoted, place, err)) < 0)
            return fail_at_line(list, place, err);
    return 0;
}

int select_list_read(struct select_list *list, const struct node *node, struct prong_error *err)
{
    static const struct field keys[] = {{.name = "ids",
                                         .type = FIELD_TEXT,
                                         .offset = offsetof(struct select_list, file),
                                         .required = true},
                                        {0}};
    list->node = node;
    list->are_ids = node->kind == NODE_MAP;
    list->file = node->kind == NODE_SCALAR ? node->text : NULL;
    if ((list->are_ids && fields_read(keys, node, list, err) < 0) ||
        (list->file ? read_file(list, err) : read_items(list, err)) < 0)
        return -1;
    return item_count(list) ? 0
                            : fail_at(node, err, "%s selects nothing; add to it, or remove the key",
                                      list->file ? list->file : "the list");
}

void select_list_free(struct select_list *list)
{
    name_set_free(&list->names);
    buffer_free(&list->items);
}

static int apply_ids(const struct select_list *list, const struct join *join, struct buffer *rows,
                     struct prong_error *err)
{
    for (size_t i = 0; i < item_count(list); i++) {
        const struct select_item *item = item_at(list, i);
        if (item->id >= join->rows) {
            error_set(err, PRONG_ERROR_OTHER,
                      "there is no sample %lld, since the ids run from 0 to %lld; remove it",
                      (long long)item->id, (long long)join->rows - 1);
            return fail_at_line(list, item->line, err);
        }
        if (bulk_append(rows, &item->id, sizeof item->id, err) < 0)
            return -1;
    }
    return 0;
}

struct match {
    int64_t item, row;
};

/* What one of the list's names has matched. */
struct name_state {
    int64_t row; /* the first, plus 1 */
    bool is_exact;
};

struct matcher {
    const struct select_list *list;
    const struct join *join;
    struct name_state *states;
    size_t unmatched;
    struct buffer matches;
    bool *is_taken;      /* by row */
    int64_t repeat_line; /* of the first name that is an earlier one in another form, or 0 */
};

static int add_match(struct matcher *matcher, int64_t item, int64_t row, bool is_exact,
                     struct prong_error *err)
{
    if (!matcher->states[item].row) {
        matcher->states[item] = (struct name_state){.row = row + 1, .is_exact = is_exact};
        matcher->unmatched--;
    }
    return bulk_append(&matcher->matches, &(struct match){item, row}, sizeof(struct match), err);
}

static int match_exactly(struct matcher *matcher, int64_t row, struct prong_error *err)
{
    char name[PATH_MAX];
    if (join_name(matcher->join, row, name, err) < 0)
        return -1;
    path_tidy(name);
    int64_t item = name_set_find(&matcher->list->names, name);
    return item < 0 ? 0 : add_match(matcher, item, row, true, err);
}

/* `end` is an end of `path`, which is that of `row`. */
static int match_end(struct matcher *matcher, int64_t row, const char *path, const char *end,
                     struct prong_error *err)
{
    int64_t item = name_set_find(&matcher->list->names, end);
    if (item < 0 || matcher->states[item].is_exact ||
        item_at(matcher->list, (size_t)item)->may_be_id)
        return 0;
    char earlier[PATH_MAX];
    int64_t first = matcher->states[item].row - 1;
    if (first >= 0 && join_path(matcher->join, first, earlier, err) < 0)
        return -1;
    if (first < 0 || strcmp(earlier, path) == 0)
        return add_match(matcher, item, row, false, err);
    error_set(err, PRONG_ERROR_OTHER, "'%.200s' may be %.300s or %.300s; write more of its path",
              end, earlier, path);
    return fail_at_line(matcher->list, item_at(matcher->list, (size_t)item)->line, err);
}

static int match_ends(struct matcher *matcher, int64_t row, const char *path, const char *text,
                      struct prong_error *err)
{
    for (const char *end = text; *end; end++)
        if ((end == text || end[-1] == '/' || end[-1] == '#') &&
            match_end(matcher, row, path, end, err) < 0)
            return -1;
    return 0;
}

/* By the last components of the path, with or without the extension. */
static int match_loosely(struct matcher *matcher, int64_t row, struct prong_error *err)
{
    char path[PATH_MAX], stem[PATH_MAX];
    if (join_path(matcher->join, row, path, err) < 0 ||
        match_ends(matcher, row, path, path, err) < 0)
        return -1;
    const char *dot = strrchr(path, '.');
    if (!dot || strpbrk(dot, "/#"))
        return 0;
    snprintf(stem, sizeof stem, "%.*s", (int)(dot - path), path);
    return match_ends(matcher, row, path, stem, err);
}

static int match_rows(struct matcher *matcher,
                      int (*match)(struct matcher *, int64_t, struct prong_error *),
                      struct prong_error *err)
{
    for (int64_t row = 0; row < matcher->join->rows; row++)
        if (match(matcher, row, err) < 0 || (row % ROWS_BETWEEN_STOPS == 0 && stop_check(err) < 0))
            return -1;
    return 0;
}

static int fail_unknown_name(const struct matcher *matcher, struct prong_error *err)
{
    size_t item = 0;
    while (matcher->states[item].row)
        item++;
    char example[PATH_MAX], others[64] = "";
    const char *name = names_at(&matcher->list->names.names, item);
    if (join_name(matcher->join, 0, example, err) < 0)
        return -1;
    if (matcher->unmatched > 1)
        snprintf(others, sizeof others, ", nor %zu of the later names", matcher->unmatched - 1);
    error_set(err, PRONG_ERROR_OTHER,
              "the dataset has no sample '%.300s'%s; its names are like '%.300s'. %s", name, others,
              example,
              item_at(matcher->list, item)->may_be_id && matcher->list->file
                  ? "For a file of ids, write {ids: FILE}; for names, add their extension or put "
                    "them in double quotes"
                  : "Correct it or remove it");
    return fail_at_line(matcher->list, item_at(matcher->list, item)->line, err);
}

static int compare_matches(const void *left, const void *right)
{
    const struct match *a = left, *b = right;
    int64_t difference = a->item != b->item ? a->item - b->item : a->row - b->row;
    return (difference > 0) - (difference < 0);
}

static int apply_names(struct matcher *matcher, struct buffer *rows, struct prong_error *err)
{
    if (match_rows(matcher, match_exactly, err) < 0 ||
        (matcher->unmatched && match_rows(matcher, match_loosely, err) < 0))
        return -1;
    if (matcher->unmatched)
        return fail_unknown_name(matcher, err);
    struct match *matches = (struct match *)matcher->matches.data;
    size_t count = matcher->matches.size / sizeof *matches;
    if (count)
        qsort(matches, count, sizeof *matches, compare_matches);
    for (const struct match *match = matches; count--; match++) {
        if (!matcher->is_taken[match->row]) {
            if (bulk_append(rows, &match->row, sizeof match->row, err) < 0)
                return -1;
        } else if (!matcher->repeat_line) {
            matcher->repeat_line = item_at(matcher->list, (size_t)match->item)->line;
        }
        matcher->is_taken[match->row] = true;
    }
    return 0;
}

int select_list_apply(const struct select_list *list, const struct join *join, struct buffer *rows,
                      const struct logger *log, struct prong_error *err)
{
    if (list->are_ids)
        return apply_ids(list, join, rows, err);
    size_t names = item_count(list);
    struct matcher matcher = {.list = list,
                              .join = join,
                              .states = calloc(names, sizeof *matcher.states),
                              .is_taken = calloc((size_t)join->rows, sizeof(bool)),
                              .unmatched = names};
    int result =
        matcher.states && matcher.is_taken ? apply_names(&matcher, rows, err) : fail_memory(err);
    if (result == 0 && (matcher.repeat_line ||
                        rows->size / sizeof(int64_t) < names + (size_t)list->repeated_names))
        log_warning(
            log,
            "dataset.select repeats names, first in %s %lld, and each counts once; to take "
            "a sample twice, select by ids",
            list->file ? "line" : "item",
            (long long)(matcher.repeat_line ? matcher.repeat_line : list->first_repeat_line));
    free(matcher.states);
    free(matcher.is_taken);
    buffer_free(&matcher.matches);
    return result;
}
