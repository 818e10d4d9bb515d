/* Small helpers over Jansson. */
#ifndef PRONG_IO_OUTPUT_JSON_H
#define PRONG_IO_OUTPUT_JSON_H

#include "src/base/error.h"

#include <jansson.h>

/* A string of any text. A byte that is not UTF-8 is spelled \xNN. */
json_t *json_text(const char *text);

struct json_member {
    const char *key;
    json_t *value;
};

/* Takes over the values. Returns NULL if any is NULL, as it is when memory runs out. */
json_t *json_of_members(const struct json_member *members, size_t count);

/* Saves `value` as folder/name, whole or not at all. A NULL stands for a lack of memory. */
int json_save(const json_t *value, const char *folder, const char *name, struct prong_error *err);

#endif
