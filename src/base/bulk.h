/* Buffers of up to gigabytes. These calls release the source's pages as they copy, so that the data
 * is never in memory twice. */
#ifndef PRONG_BASE_BULK_H
#define PRONG_BASE_BULK_H

#include "src/base/buffer.h"

/* Makes room for `more` bytes after those that the buffer has. */
int bulk_reserve(struct buffer *buffer, size_t more, struct prong_error *err);

int bulk_append(struct buffer *buffer, const void *bytes, size_t size, struct prong_error *err);

/* Appends all of `from` to `to`, and frees it. */
int bulk_move(struct buffer *to, struct buffer *from, struct prong_error *err);

/* Writes all of `from` to the start of a file, and frees it. `name` is for the message. */
int bulk_move_to_file(int fd, const char *name, struct buffer *from, struct prong_error *err);

#endif
