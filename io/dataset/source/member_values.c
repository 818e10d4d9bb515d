#include "io/dataset/source/member_values.h"

#include <ctype.h>
#include <string.h>

static int fail_in_member(const struct member_values *values, size_t member,
                          struct prong_error *err)
{
    return fail_in(err, "%s#%s", values->path, names_at(values->members, member));
}

static int load(struct member_values *values, size_t member, struct prong_error *err)
{
    if (values->loaded == member + 1)
        return 0;
    values->loaded = 0;
    values->json = (struct json_view){0};
    if (values->read(values->context, member, &values->bytes, err) < 0)
        return -1;
    values->loaded = member + 1;
    return 0;
}

static const char *loaded_text(const struct member_values *values)
{
    return values->bytes.size ? (const char *)values->bytes.data : "";
}

static int check_json(struct member_values *values, struct prong_error *err)
{
    if (values->json.kind ||
        json_view_open(&values->json, loaded_text(values), values->bytes.size, err) == 0)
        return 0;
    struct prong_error cause = *err;
    return fail_with(err, "%.500s; write the shard again with valid JSON", cause.text);
}

static int copy_label(char *label, const char *text, size_t size, struct prong_error *err)
{
    if (size >= 3 && memcmp(text, "\xEF\xBB\xBF", 3) == 0) {
        text += 3;
        size -= 3;
    }
    for (; size && isspace((unsigned char)*text); size--)
        text++;
    while (size && isspace((unsigned char)text[size - 1]))
        size--;
    if (size >= MAX_LABEL_BYTES || memchr(text, '\0', size))
        return fail_with(err, "it is not a number or a name, written as text; set "
                              "dataset.label_field to another member, or dataset.labels to none");
    *(char *)mempcpy(label, text, size) = '\0';
    return 0;
}

/* Most JSON members hold captions and sizes, and need no parsing. */
static bool may_have_key(const struct member_values *values, const char *const *keys)
{
    bool may = values->bytes.size && *loaded_text(values) != '{';
    for (; !may && *keys; keys++) {
        char quoted[16];
        snprintf(quoted, sizeof quoted, "\"%s\"", *keys);
        may = memmem(loaded_text(values), values->bytes.size, quoted, strlen(quoted)) != NULL;
    }
    return may;
}

static int read_json_label(struct member_values *values, const char *name, char *label,
                           struct prong_error *err)
{
    const char *field = values->settings->label_field;
    if (field && name_ends_with(name, field) && name_ends_with(field, "json"))
        field = NULL;
    const char *const usual[] = {"label", "cls", "class", NULL}, *const named[] = {field, NULL};
    const char *const *key = field ? named : usual;
    if (!field && !may_have_key(values, usual))
        return 0;
    if (check_json(values, err) < 0)
        return -1;
    struct json_view value =
        values->json.kind == VIEW_NUMBER ? values->json : (struct json_view){0};
    for (; !value.kind && *key; key++)
        if ((value = json_view_find(values->json, *key)).kind && !*values->origin->description)
            label_origin_set(values->origin, *key, "the JSON key '%s'", *key);
    if (json_label_text(value, &values->text, err) < 0)
        return -1;
    return copy_label(label, (const char *)values->text.data, values->text.size, err);
}

int member_values_label(struct member_values *values, size_t member, char label[MAX_LABEL_BYTES],
                        struct prong_error *err)
{
    const char *name = names_at(values->members, member), *field = values->settings->label_field;
    *label = '\0';
    if (load(values, member, err) < 0)
        return -1;
    if ((name_ends_with(name, ".json")
             ? read_json_label(values, name, label, err)
             : copy_label(label, loaded_text(values), values->bytes.size, err)) < 0)
        return fail_in_member(values, member, err);
    const char *ending = field ? field + (*field == '.') : strrchr(name, '.') + 1;
    if (*label && !*values->origin->description)
        label_origin_set(values->origin, ending, "the .%s members", ending);
    return 0;
}

static int add_loaded(struct member_values *values, struct tar_source source,
                      struct field_rows *rows, struct prong_error *err)
{
    /* The endings that the webdataset package decodes as text. */
    static const char *const text_endings[] = {".txt", ".text", ".transcript", NULL};
    const char *name = names_at(values->members, source.member);
    if (source.key || name_ends_with(name, ".json"))
        return check_json(values, err) < 0
                   ? -1
                   : field_rows_add_json(
                         rows, source.key ? json_view_find(values->json, source.key) : values->json,
                         err);
    bool is_text = name_is_among(strrchr(name, '.'), text_endings);
    if (!is_text && memchr(loaded_text(values), '\0', values->bytes.size))
        return fail_with(err, "it is binary, and a field must be text, numbers written as text, or "
                              "JSON; remove it from dataset.fields");
    return field_rows_add(rows,
                          (struct field_value){.kind = is_text ? VALUE_TEXT : VALUE_CELL,
                                               .text = loaded_text(values),
                                               .size = values->bytes.size},
                          err);
}

int member_values_fields(struct member_values *values, const struct tar_samples *samples,
                         const struct tar_sample *sample, struct field_rows *rows,
                         struct prong_error *err)
{
    size_t next = sample->first_source;
    for (int f = 0; f < rows->specs->count; f++)
        for (int i = 0; i < rows->specs->spec[f].source_count; i++) {
            struct tar_source source = ((const struct tar_source *)samples->sources.data)[next++];
            if (source.member == NO_MEMBER) {
                if (field_rows_add(rows, (struct field_value){.kind = VALUE_MISSING}, err) < 0)
                    return fail_in_member(values, sample->image, err);
            } else if (load(values, source.member, err) < 0) {
                return -1;
            } else if (add_loaded(values, source, rows, err) < 0) {
                return fail_in_member(values, source.member, err);
            }
        }
    return 0;
}

void member_values_free(struct member_values *values)
{
    buffer_free(&values->bytes);
    buffer_free(&values->text);
}
