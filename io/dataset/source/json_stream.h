/* Reads a JSON file of any size from start to end, one value at a time, in constant memory apart
 * from the strings that are asked for. It takes what Python's json module takes, and also a BOM and
 * gzip. Errors are bare reasons, for `json_stream_add_location`. */
#ifndef PRONG_IO_DATASET_SOURCE_JSON_STREAM_H
#define PRONG_IO_DATASET_SOURCE_JSON_STREAM_H

#include "io/dataset/source/byte_file.h"
#include "src/base/buffer.h"

#include <locale.h>

/* TOKEN_OTHER is anything that starts no value. */
enum json_token {
    TOKEN_OBJECT,
    TOKEN_ARRAY,
    TOKEN_STRING,
    TOKEN_NUMBER,
    TOKEN_BOOLEAN,
    TOKEN_NULL,
    TOKEN_OTHER
};

struct json_stream {
    struct buffer text; /* the last string or key; `size` does not count its NUL */

    struct byte_file file;
    struct buffer window;
    const uint8_t *at, *end;
    bool is_at_end;       /* the window holds the end of the file */
    bool expects_comma;   /* a value has just ended */
    uint64_t window_from; /* the window's offset in the file */
    uint64_t line, line_from;
    locale_t locale;
};

/* `path` must outlive the stream. Close it after a failure too. */
int json_stream_open(struct json_stream *json, const char *path, struct prong_error *err);
void json_stream_close(struct json_stream *json);

/* Returns the kind of the next value, without reading it, or -1. */
int json_stream_peek(struct json_stream *json, struct prong_error *err);

/* Each of these fails if the next value is of another kind. A number may be NaN, infinite or in
 * quotes, and false and true are read as 0 and 1. */
int json_stream_enter(struct json_stream *json, enum json_token kind, struct prong_error *err);
int json_stream_number(struct json_stream *json, double *value, struct prong_error *err);
int json_stream_string(struct json_stream *json, struct prong_error *err);

/* Reads a number into `text` as it is spelled, since a double cannot hold every 64-bit id. */
int json_stream_number_text(struct json_stream *json, double *value, struct prong_error *err);

/* In an object or an array: these return 1 before each value, and 0 once they have left it. */
int json_stream_next_key(struct json_stream *json, struct prong_error *err);
int json_stream_next_item(struct json_stream *json, struct prong_error *err);

int json_stream_skip(struct json_stream *json, struct prong_error *err);

/* Fails unless only white space is left. */
int json_stream_finish(struct json_stream *json, struct prong_error *err);

/* Puts "FILE:LINE:COLUMN: " before the message, and returns -1. */
int json_stream_add_location(const struct json_stream *json, struct prong_error *err);

#endif
