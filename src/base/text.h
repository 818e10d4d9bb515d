/* String helpers: formatting, spelling suggestions, UTF-8 and JSON strings. */
#ifndef PRONG_BASE_TEXT_H
#define PRONG_BASE_TEXT_H

#include <stddef.h>
#include <stdio.h>

/* Appends to the string in `text`, cutting what does not fit in `size`. */
void text_append(char *text, size_t size, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Advice for a word that is not among `choices`, which end in NULL: "did you mean 'x'?" if one is
 * close, or else "use one of: ...". Returns `help`. */
const char *text_suggest(char *help, size_t size, const char *word, const char *const *choices);

/* The length of the valid UTF-8 character at `text`, or 0. */
int text_utf8_length(const char *text);

/* Replaces each control character by '?', so that a file's name or a user's text can neither break
 * a line nor command a terminal. Other bytes stay, whether or not they are UTF-8. */
void text_replace_controls(char *text);

/* Writes a JSON string, with no library. A byte that is not UTF-8 is written as the lone surrogate
 * that Python's os.fsdecode gives it. Control characters are escaped. */
void text_write_json(FILE *stream, const char *text);

/* The same for `size` bytes, which may hold NULs. */
void text_write_json_bytes(FILE *stream, const char *text, size_t size);

enum { TEXT_OF_REAL_BYTES = 32 };

/* Writes a number in few digits that read back as the same, with a point or an exponent if it is
 * finite. Returns `text`. */
const char *text_of_real(char *text, double value);

/* Writes a size such as "1.5 GB" to `text`, and returns that. */
const char *text_of_bytes(char *text, size_t size, double bytes);

#endif
