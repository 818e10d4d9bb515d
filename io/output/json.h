/* Builds and writes the JSON files of an output. Their names and messages come from `json_text`. */
#ifndef PRONG_IO_OUTPUT_JSON_H
#define PRONG_IO_OUTPUT_JSON_H

#include "io/dataset/source/json_text.h"

struct json_member {
    const char *key;
    json_t *value;
};

/* Takes over the values. Returns NULL if any is NULL, as it is when memory runs out. */
json_t *json_of_members(const struct json_member *members, size_t count);

/* In the calls below, a NULL `value` stands for a lack of memory. */

/* Appends the text of a whole JSON file. */
int json_format(const json_t *value, struct buffer *text, struct prong_error *err);

/* Saves `value` as folder/name, atomically. */
int json_save(const json_t *value, const char *folder, const char *name, struct prong_error *err);

/* Writes one line of JSON Lines. The stream's owner checks for a failure to write. */
int json_write_line(const json_t *value, FILE *stream, struct prong_error *err);

#endif
