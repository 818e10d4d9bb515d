#include "io/pack/array_kinds.h"

#include "src/base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

const char *array_kinds_write(const struct array_kinds *kinds, char text[ARRAY_KINDS_TEXT])
{
    *text = '\0';
    for (const struct array_kind *kind = kinds->role; kind < kinds->role + ROLE_COUNT; kind++) {
        const int *size = kind->shape.size;
        text_append(text, ARRAY_KINDS_TEXT, "%d %d %d %d %d %d %d ", kind->is_present,
                    (int)kind->type, kind->shape.has_depth, size[0], size[1], size[2], size[3]);
    }
    text_append(text, ARRAY_KINDS_TEXT, "%lld %llu ", (long long)kinds->steps_ahead,
                (unsigned long long)kinds->origin);
    return text;
}

/* Sets `*text` to NULL unless it starts with a number up to `max`. */
static uint64_t take_number(const char **text, uint64_t max)
{
    char *end = NULL;
    uint64_t number = *text && isdigit((unsigned char)**text) ? strtoull(*text, &end, 10) : 0;
    *text = end && *end == ' ' && number <= max ? end + 1 : NULL;
    return *text ? number : 0;
}

int array_kinds_read(struct array_kinds *kinds, const char *text, struct prong_error *err)
{
    bool is_empty = false;
    for (struct array_kind *kind = kinds->role; kind < kinds->role + ROLE_COUNT; kind++) {
        kind->is_present = take_number(&text, 1);
        kind->type = (enum element_type)take_number(&text, ELEMENT_TYPE_COUNT - 1);
        kind->shape.has_depth = take_number(&text, 1);
        for (int axis = 0; axis < ARRAY_AXES; axis++) {
            kind->shape.size[axis] =
                (int)take_number(&text, axis == AXIS_CHANNEL ? MAX_ARRAY_CHANNELS : MAX_ARRAY_SIDE);
            is_empty |= kind->is_present && !kind->shape.size[axis];
        }
    }
    kinds->steps_ahead = (int64_t)take_number(&text, INT32_MAX);
    kinds->origin = take_number(&text, UINT64_MAX);
    return text && !*text && !is_empty && kinds->role[ROLE_INPUT].is_present
               ? 0
               : fail_with(err, "the description of its arrays is impossible");
}

const char *array_kinds_text(const struct array_kinds *kinds, char text[ARRAY_KINDS_TEXT])
{
    char shape[ARRAY_SHAPE_TEXT];
    const struct array_kind *role = kinds->role;
    snprintf(text, ARRAY_KINDS_TEXT, "%s %s", element_names[role->type],
             array_shape_text(role->shape, shape));
    if (role[ROLE_MASK].is_present)
        text_append(text, ARRAY_KINDS_TEXT, ", with %s masks", element_names[role[ROLE_MASK].type]);
    if (kinds->steps_ahead)
        text_append(text, ARRAY_KINDS_TEXT, ", with targets %lld step%s ahead",
                    (long long)kinds->steps_ahead, kinds->steps_ahead > 1 ? "s" : "");
    else if (role[ROLE_TARGET].is_present)
        text_append(text, ARRAY_KINDS_TEXT, ", with targets of %s %s",
                    element_names[role[ROLE_TARGET].type],
                    array_shape_text(role[ROLE_TARGET].shape, shape));
    return text;
}

bool array_kind_matches(struct array_kind a, struct array_kind b)
{
    return a.is_present == b.is_present && a.type == b.type &&
           a.shape.has_depth == b.shape.has_depth &&
           a.shape.size[AXIS_CHANNEL] == b.shape.size[AXIS_CHANNEL];
}
