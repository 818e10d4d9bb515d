/* Collects the pieces of a source in one place, with their elements as they are stored. */
#ifndef PRONG_RENDER_ARRAY_COPY_H
#define PRONG_RENDER_ARRAY_COPY_H

#include "src/base/array.h"

/* The piece that holds `box` at `data`, with no gaps. */
struct array_piece array_dense_piece(const void *data, struct array_box box, int element_size,
                                     bool channels_last);

/* The room that `array_copy_pieces` needs. */
size_t array_copy_bytes(const struct array_box *box, enum element_type type);

/* `piece` is the first that the source has given of `box`. Copies it and the rest to `to`, and
 * makes `piece` the whole copy. Channels that no piece has stay undefined. */
int array_copy_pieces(struct array_source *source, const struct array_box *box,
                      struct array_piece *piece, uint8_t *to, struct prong_error *err);

/* `next_piece`, for a source that has just selected a box. */
int array_first_piece(struct array_source *source, struct array_piece *piece,
                      struct prong_error *err);

#endif
