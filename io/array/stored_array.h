/* An array as its file has it, and the axes that make samples of it. */
#ifndef PRONG_IO_ARRAY_STORED_ARRAY_H
#define PRONG_IO_ARRAY_STORED_ARRAY_H

#include "src/base/array.h"

#include <string.h>

enum { MAX_STORED_RANK = 8, STORED_ARRAY_TEXT = 200 };

/* By `array_axis`. */
#define AXIS_LETTERS "cdhw"

struct stored_array {
    int rank;
    int64_t size[MAX_STORED_RANK];
    struct element_format format;
};

/* `letters` are those of one sample. They are empty for a TIFF or PNG that is taken as it comes. */
struct array_axes {
    char letters[ARRAY_AXES + 1];
    bool is_stacked; /* an axis that counts samples comes before them */
};

/* Whether they are h and w, and perhaps c and d, once each. */
static inline bool axis_letters_are_valid(const char *letters)
{
    for (const char *at = letters; *at; at++)
        if (!strchr(AXIS_LETTERS, *at) || strchr(at + 1, *at))
            return false;
    return strchr(letters, 'h') && strchr(letters, 'w');
}

enum array_axis axis_of_letter(char letter);

/* Fails if the axes do not fit, or if a size is beyond those of array.h. */
int stored_sample_shape(const struct stored_array *stored, struct array_axes axes,
                        struct array_shape *shape, struct prong_error *err);

/* Writes "float32 [1460, 21, 721, 1440]", and returns `text`. */
const char *stored_array_text(const struct stored_array *stored, char text[STORED_ARRAY_TEXT]);

#endif
