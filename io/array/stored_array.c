#include "io/array/stored_array.h"

#include <stdio.h>
#include <string.h>

/* Far more than any file holds, and small enough that no offset overflows. */
#define MAX_SAMPLE_ELEMENTS 1e15

enum array_axis axis_of_letter(char letter)
{
    static const char letters[] = AXIS_LETTERS;
    return (enum array_axis)(strchr(letters, letter) - letters);
}

int stored_sample_shape(const struct stored_array *stored, struct array_axes axes,
                        struct array_shape *shape, struct prong_error *err)
{
    char text[STORED_ARRAY_TEXT];
    int count = (int)strlen(axes.letters);
    if (stored->rank != count + axes.is_stacked)
        return fail_with(
            err, "it holds %s, which does not fit the axes %s%s; check the file and dataset.axes",
            stored_array_text(stored, text), axes.letters,
            axes.is_stacked ? " after one for the samples" : "");
    *shape = (struct array_shape){.size = {1, 1, 1, 1}, .has_depth = strchr(axes.letters, 'd')};
    double elements = 1;
    for (int i = 0; i < count; i++) {
        enum array_axis axis = axis_of_letter(axes.letters[i]);
        int64_t size = stored->size[i + axes.is_stacked];
        elements *= (double)size;
        if (size < 1 || size > (axis == AXIS_CHANNEL ? MAX_ARRAY_CHANNELS : MAX_ARRAY_SIDE) ||
            elements > MAX_SAMPLE_ELEMENTS)
            return fail_with(
                err,
                "it holds %s, which with the axes %s is empty or too large: a sample may have %d "
                "channels, and sides of %d; check the file and dataset.axes",
                stored_array_text(stored, text), axes.letters, MAX_ARRAY_CHANNELS, MAX_ARRAY_SIDE);
        shape->size[axis] = (int)size;
    }
    return 0;
}

const char *stored_array_text(const struct stored_array *stored, char text[STORED_ARRAY_TEXT])
{
    size_t used =
        (size_t)snprintf(text, STORED_ARRAY_TEXT, "%s ", element_names[stored->format.type]);
    sizes_text(stored->size, stored->rank, text + used, STORED_ARRAY_TEXT - used);
    return text;
}
