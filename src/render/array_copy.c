#include "src/render/array_copy.h"

#include <string.h>

struct array_piece array_dense_piece(const void *data, struct array_box box, int element_size,
                                     bool channels_last)
{
    struct array_piece piece = {.data = data, .box = box};
    ptrdiff_t stride = element_size;
    for (int i = ARRAY_AXES - 1; i >= 0; i--) {
        int axis = (i + channels_last) % ARRAY_AXES;
        piece.stride[axis] = stride;
        stride *= box.size[axis];
    }
    return piece;
}

/* A turn reads down the columns, and rows whose length is a large power of two would all fall in
 * the same few cache sets. So a gap follows each. */
static size_t row_gap(const struct array_box *box, enum element_type type)
{
    return box->size[AXIS_WIDTH] * element_bytes(type) % 512 == 0 ? BUFFER_ALIGNMENT : 0;
}

size_t array_copy_bytes(const struct array_box *box, enum element_type type)
{
    size_t width = (size_t)box->size[AXIS_WIDTH], rows = (size_t)array_elements(box->size) / width;
    return rows * (width * (size_t)element_bytes(type) + row_gap(box, type));
}

/* Copies in runs of the innermost axes that have no gaps on either side. */
static void copy_piece(uint8_t *to, const ptrdiff_t to_stride[ARRAY_AXES],
                       const struct array_piece *from, size_t element_size, bool channels_last)
{
    int count[ARRAY_AXES], axes[ARRAY_AXES];
    size_t run = element_size;
    bool is_dense = true;
    for (int i = ARRAY_AXES - 1; i >= 0; i--) {
        int axis = axes[i] = (i + channels_last) % ARRAY_AXES, size = from->box.size[axis];
        is_dense &= size == 1 ||
                    (from->stride[axis] == (ptrdiff_t)run && to_stride[axis] == (ptrdiff_t)run);
        count[i] = is_dense ? 1 : size;
        run *= is_dense ? (size_t)size : 1;
    }
    for (int at[ARRAY_AXES] = {0}, i = 0; i >= 0;) {
        ptrdiff_t to_offset = 0, from_offset = 0;
        for (i = 0; i < ARRAY_AXES; i++) {
            to_offset += at[i] * to_stride[axes[i]];
            from_offset += at[i] * from->stride[axes[i]];
        }
        memcpy(to + to_offset, from->data + from_offset, run);
        for (i = ARRAY_AXES - 1; i >= 0 && ++at[i] == count[i]; i--)
            at[i] = 0;
    }
}

int array_copy_pieces(struct array_source *source, const struct array_box *box,
                      struct array_piece *piece, uint8_t *to, struct prong_error *err)
{
    int size = element_bytes(source->format.type), result = 1;
    bool channels_last = piece->box.size[AXIS_CHANNEL] > 1 && piece->stride[AXIS_CHANNEL] == size;
    struct array_piece whole = array_dense_piece(to, *box, size, channels_last);
    ptrdiff_t row = whole.stride[AXIS_HEIGHT];
    for (int axis = channels_last ? AXIS_DEPTH : AXIS_CHANNEL; axis < AXIS_WIDTH; axis++)
        whole.stride[axis] +=
            whole.stride[axis] / row * (ptrdiff_t)row_gap(box, source->format.type);
    for (; result > 0; result = source->next_piece(source, piece, err)) {
        struct array_piece part = whole;
        if (array_piece_clip(piece, box) && array_piece_clip(&part, &piece->box))
            copy_piece(to + (part.data - to), whole.stride, piece, (size_t)size, channels_last);
    }
    *piece = whole;
    return result;
}

int array_first_piece(struct array_source *source, struct array_piece *piece,
                      struct prong_error *err)
{
    int result = source->next_piece(source, piece, err);
    return result == 0 ? fail_with(err, "its source gave no values") : MIN(result, 0);
}
