#include "io/output/json.h"

#include "src/base/files.h"
#include "src/base/text.h"

#include <stdlib.h>
#include <string.h>

json_t *json_text(const char *text)
{
    char *valid = malloc(4 * strlen(text) + 1), *end = valid;
    if (!valid)
        return NULL;
    while (*text) {
        int length = text_utf8_length(text);
        end += length ? snprintf(end, 5, "%.*s", length, text)
                      : snprintf(end, 5, "\\x%02x", (unsigned char)*text);
        text += length ? length : 1;
    }
    json_t *string = json_stringn(valid, (size_t)(end - valid));
    free(valid);
    return string;
}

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

int json_save(const json_t *value, const char *folder, const char *name, struct prong_error *err)
{
    char path[PATH_MAX];
    if (!value)
        return fail_memory(err);
    FILE *stream = path_format(path, err, "%s/%s", folder, name) < 0 ? NULL : file_begin(path, err);
    if (!stream)
        return -1;
    /* 15 digits give back every number as it was typed. file_finish sees a failure to write. */
    json_dumpf(value, stream, JSON_INDENT(1) | JSON_REAL_PRECISION(15));
    putc('\n', stream);
    return file_finish(stream, path, err);
}
