/* What the fuzzers of arrays share. */
#ifndef PRONG_TESTS_FUZZ_ARRAY_CORNER_H
#define PRONG_TESTS_FUZZ_ARRAY_CORNER_H

#include "src/base/array.h"
#include "tests/fuzz/fuzz.h"

enum { CORNER_SIDE = 5 };

/* Reads a small box at the start or the end of a source, which is NULL if it was refused with
 * `err`. Its pieces must cover the box, or fail with a message. */
static inline void read_corner(struct array_source *source, bool is_at_end, struct prong_error *err)
{
    if (!source) {
        require_message(err);
        return;
    }
    struct array_box box;
    for (int axis = 0; axis < ARRAY_AXES; axis++) {
        box.size[axis] = MIN(source->shape.size[axis], CORNER_SIDE);
        box.start[axis] = is_at_end ? source->shape.size[axis] - box.size[axis] : 0;
    }
    require(source->select(source, &box, NULL, err) == 0);
    struct array_piece piece;
    int64_t covered = 0;
    int result;
    while ((result = source->next_piece(source, &piece, err)) > 0) {
        require(array_piece_clip(&piece, &box));
        covered += array_elements(piece.box.size);
        const volatile uint8_t *last = piece.data + element_bytes(source->format.type) - 1;
        for (int axis = 0; axis < ARRAY_AXES; axis++)
            last += (piece.box.size[axis] - 1) * piece.stride[axis];
        (void)*last;
    }
    if (result < 0)
        require_message(err);
    else
        require(covered == array_elements(box.size));
}

#endif
