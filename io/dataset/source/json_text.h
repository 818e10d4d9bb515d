/* JSON whose strings may hold any file name. Whatever Jansson writes or parses goes through these
 * calls. Streamed JSON uses `text_write_json`, which has the same escape.
 *
 * In a file, a byte that is not UTF-8 is the lone surrogate \udcNN, as Python's os.fsdecode has it.
 * Jansson refuses those, so its strings hold the byte as U+0001 and two hex digits.
 *
 * Earlier releases wrote such a byte as the text \xNN, which is still read as that byte. So a real
 * backslash before an x is written \u005c, which is the same to any other JSON parser. */
#ifndef PRONG_IO_DATASET_SOURCE_JSON_TEXT_H
#define PRONG_IO_DATASET_SOURCE_JSON_TEXT_H

#include "src/base/buffer.h"

#include <jansson.h>

/* A JSON string of any text, or NULL if memory runs out. */
json_t *json_text(const char *text);

/* The inverse: copies the text, cut to fit `size`, and returns `text`. It is empty unless `value`
 * is a string. */
char *json_text_get(const json_t *value, char *text, size_t size);

/* Like json_dumps, but appends to `out`. A NULL value stands for a lack of memory. */
int json_text_dump(const json_t *value, size_t flags, struct buffer *out, struct prong_error *err);

/* Like json_loadb. `problem` may be NULL. */
json_t *json_text_parse(const void *bytes, size_t size, json_error_t *problem);

#endif
