#include "io/dataset/source/field_rows.h"

#include "io/pack/cell_number.h"
#include "src/base/numbers.h"

#include <string.h>

enum { SHOWN_BYTES = 60 };

/* pandas writes NaN for a missing value of any type. */
static bool is_missing(struct json_view value)
{
    return value.kind <= VIEW_NULL || (value.kind == VIEW_NUMBER && *value.text == 'N');
}

int json_label_text(struct json_view value, struct buffer *text, struct prong_error *err)
{
    if (is_missing(value))
        value = (struct json_view){0};
    else if (value.kind == VIEW_BOOLEAN)
        value = (struct json_view){VIEW_NUMBER, *value.text == 't' ? "1" : "0", 1};
    if (value.kind <= VIEW_STRING && json_view_text(value, text, err) < 0)
        return -1;
    if (value.kind > VIEW_STRING || memchr(text->data, '\0', text->size))
        return fail_with(err, "its label is not one number or name; set dataset.label_field to "
                              "another key, or name this one in dataset.fields and set "
                              "dataset.labels to none");
    /* In JSON a point never separates thousands, as the labeler fears of "3.000". */
    char *point = value.kind == VIEW_NUMBER ? strchr((char *)text->data, '.') : NULL;
    if (point && !point[1 + strspn(point + 1, "0")]) {
        *point = '\0';
        text->size = (size_t)(point - (char *)text->data);
    }
    return 0;
}

bool fields_use_source(const struct field_specs *specs, const char *name)
{
    for (const struct field_spec *spec = specs->spec; spec < specs->spec + specs->count; spec++) {
        const struct node *source = spec->first;
        for (int i = 0; i < spec->source_count; i++, source = source->next)
            if (strcasecmp(source->text, name) == 0)
                return true;
    }
    return false;
}

static int note_source(struct field_rows *rows, bool is_there, struct prong_error *err)
{
    if (rows->next == rows->seen.size && buffer_append(&rows->seen, NULL, 1, err) < 0)
        return -1;
    rows->seen.data[rows->next++] |= is_there;
    if (++rows->source < rows->specs->spec[rows->field].source_count)
        return 0;
    rows->source = 0;
    if (++rows->field == rows->specs->count)
        rows->next = (size_t)(rows->field = 0);
    return 0;
}

static int add_list(struct field_rows *rows, struct prong_error *err)
{
    size_t count = rows->values.size / sizeof(struct field_value);
    rows->values.size = 0;
    return field_builder_add_list(rows->builder, rows->field,
                                  (const struct field_value *)rows->values.data, count, err);
}

/* The text need not outlive the call, so a column of a vector is made a number at once. */
static int add_value(struct field_rows *rows, struct field_value value, struct prong_error *err)
{
    const struct field_spec *spec = &rows->specs->spec[rows->field];
    if (!spec->is_list)
        return field_builder_add(rows->builder, rows->field, value, err);
    bool is_lossy;
    struct field_value number = value.kind == VALUE_MISSING
                                    ? value
                                    : cell_to_number(value.text, value.size, false, &is_lossy);
    if (number.kind == VALUE_TEXT)
        return fail_with(err,
                         "the field '%s' must hold numbers, and not '%.*s'; fix the value, or give "
                         "each source a field of its own",
                         spec->name, (int)MIN(value.size, SHOWN_BYTES), (const char *)value.text);
    if (buffer_append(&rows->values, &number, sizeof number, err) < 0)
        return -1;
    return rows->source + 1 == spec->source_count ? add_list(rows, err) : 0;
}

int field_rows_add(struct field_rows *rows, struct field_value value, struct prong_error *err)
{
    return add_value(rows, value, err) < 0 ? -1
                                           : note_source(rows, value.kind != VALUE_MISSING, err);
}

/* Of anything but a string. An object or an array is its JSON. */
static struct field_value spelling_of(struct json_view value)
{
    if (is_missing(value))
        return (struct field_value){.kind = VALUE_MISSING};
    return (struct field_value){.kind = value.kind < VIEW_STRING ? VALUE_CELL : VALUE_TEXT,
                                .text = value.text,
                                .size = value.size};
}

static int add_array(struct field_rows *rows, struct json_view array, struct prong_error *err)
{
    const struct field_spec *spec = &rows->specs->spec[rows->field];
    for (struct json_view item = {0}; json_view_next(array, NULL, &item);) {
        struct field_value value = spelling_of(item);
        if (item.kind >= VIEW_STRING)
            return fail_with(err,
                             "the field '%s' is a list that holds more than numbers; take one "
                             "item, as in '%.100s.0', or set its type to text to get the JSON",
                             spec->name, spec->first->text);
        if (rows->values.size / sizeof value == MAX_FIELD_COLUMNS)
            return fail_with(err, "the field '%s' has more than %d values; keep it within that",
                             spec->name, MAX_FIELD_COLUMNS);
        if (buffer_append(&rows->values, &value, sizeof value, err) < 0)
            return -1;
    }
    return add_list(rows, err);
}

int field_rows_add_json(struct field_rows *rows, struct json_view value, struct prong_error *err)
{
    const struct field_spec *spec = &rows->specs->spec[rows->field];
    int result;
    if (value.kind == VIEW_ARRAY && !spec->is_list && spec->type != VALUES_TEXT)
        result = add_array(rows, value, err);
    else if (value.kind != VIEW_STRING)
        result = add_value(rows, spelling_of(value), err);
    else if ((result = json_view_text(value, &rows->text, err)) == 0)
        result =
            add_value(rows,
                      (struct field_value){
                          .kind = VALUE_TEXT, .text = rows->text.data, .size = rows->text.size},
                      err);
    return result < 0 ? -1 : note_source(rows, value.kind != VIEW_ABSENT, err);
}

int field_rows_append(struct field_rows *rows, struct field_rows *from, struct prong_error *err)
{
    if (!rows->seen.size && buffer_append(&rows->seen, NULL, from->seen.size, err) < 0)
        return -1;
    for (size_t i = 0; i < from->seen.size; i++)
        rows->seen.data[i] |= from->seen.data[i];
    return field_builder_append(rows->builder, from->builder, err);
}

int field_rows_check_seen(const struct field_rows *rows, const char *path, const char *what,
                          struct prong_error *err)
{
    size_t next = 0;
    for (int f = 0; f < rows->specs->count; f++) {
        const struct node *source = rows->specs->spec[f].first;
        for (int i = 0; i < rows->specs->spec[f].source_count; i++, source = source->next, next++)
            if (next >= rows->seen.size || !rows->seen.data[next])
                return fail_at(source, err,
                               "no sample of %s has the %s '%.200s'; check its spelling", path,
                               what, source->text);
    }
    return 0;
}

void field_rows_free(struct field_rows *rows)
{
    buffer_free(&rows->seen);
    buffer_free(&rows->values);
    buffer_free(&rows->text);
}
