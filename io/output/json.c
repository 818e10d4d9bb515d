#include "io/output/json.h"

#include "src/base/files.h"

json_t *json_of_members(const struct json_member *members, size_t count)
{
    json_t *map = json_object();
    int result = 0;
    for (size_t i = 0; i < count; i++)
        result |= json_object_set_new(map, members[i].key, members[i].value);
    if (result == 0)
        return map;
    json_decref(map);
    return NULL;
}

int json_format(const json_t *value, struct buffer *text, struct prong_error *err)
{
    /* 15 digits give back every number as it was typed. */
    if (json_text_dump(value, JSON_INDENT(1) | JSON_REAL_PRECISION(15), text, err) < 0)
        return -1;
    return buffer_append(text, "\n", 1, err);
}

int json_save(const json_t *value, const char *folder, const char *name, struct prong_error *err)
{
    char path[PATH_MAX];
    struct buffer text = {0};
    int result = -1;
    if (json_format(value, &text, err) == 0 && path_format(path, err, "%s/%s", folder, name) == 0)
        result = file_save(path, text.data, text.size, err);
    buffer_free(&text);
    return result;
}

int json_write_line(const json_t *value, FILE *stream, struct prong_error *err)
{
    struct buffer text = {0};
    int result = json_text_dump(value, 0, &text, err);
    if (result == 0) {
        fwrite(text.data, 1, text.size, stream);
        putc('\n', stream);
    }
    buffer_free(&text);
    return result;
}
