/* JSON that is read in place, with no allocation, and as leniently as Python reads it: NaN,
 * Infinity, integers of any size and lone surrogates are allowed. */
#ifndef PRONG_IO_DATASET_SOURCE_JSON_VIEW_H
#define PRONG_IO_DATASET_SOURCE_JSON_VIEW_H

#include "src/base/buffer.h"

enum { JSON_VIEW_MAX_DEPTH = 200 };

enum view_kind {
    VIEW_ABSENT,
    VIEW_NULL,
    VIEW_BOOLEAN,
    VIEW_NUMBER,
    VIEW_STRING,
    VIEW_ARRAY,
    VIEW_OBJECT,
};

/* One valid value, as it is spelled in text that must outlive it. */
struct json_view {
    enum view_kind kind;
    const char *text;
    size_t size;
};

/* Checks all the text, which must be one value after any byte-order mark. The message gives the
 * fault and its place, and the caller adds the file. */
int json_view_open(struct json_view *view, const char *text, size_t size, struct prong_error *err);

/* Steps through an array, or an object if `key` is not NULL. `*item` starts as zeros. */
bool json_view_next(struct json_view parent, struct json_view *key, struct json_view *item);

/* The value of a key, or else of a path such as "meta.tags.0". Of repeated keys the last counts. */
struct json_view json_view_find(struct json_view parent, const char *path);

/* Replaces the contents of `out` by a string's bytes, or any other value's spelling. A NUL follows
 * them, which `out->size` does not count. \udc80 to \udcff are single bytes, as os.fsdecode has
 * them, and any other lone surrogate is the three bytes of Python's "surrogatepass". */
int json_view_text(struct json_view value, struct buffer *out, struct prong_error *err);

#endif
