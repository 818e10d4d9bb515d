/* Small helpers over Jansson. */
#ifndef PRONG_IO_OUTPUT_JSON_H
#define PRONG_IO_OUTPUT_JSON_H

#include "src/base/error.h"

#include <jansson.h>

/* A string of any text. A byte that is not UTF-8 is spelled \xNN. */
json_t *json_text(const char *text);

/* Saves `value` as folder/name, whole or not at all. A NULL stands for a lack of memory. */
int json_save(const json_t *value, const char *folder, const char *name, struct prong_error *err);

#endif
