/* The files that a job names and that decide its samples, such as a convolution's weights. Each is
 * read once and kept, so that a CSD gets exactly the bytes that its rank uses. */
#ifndef PRONG_CONFIG_ATTACHMENTS_H
#define PRONG_CONFIG_ATTACHMENTS_H

#include "src/base/buffer.h"

enum { MAX_ATTACHED_BYTES = 1 << 30 };

/* Starts as zeros. */
struct attachments {
    /* For each file: its size in 8 bytes, its name as the job has it, a NUL, and its bytes. */
    struct buffer bundle;
    /* The bundle was received from elsewhere, so no file may be opened. */
    bool is_closed;
};

struct attachment {
    const uint8_t *bytes;
    size_t size;
};

/* Gives the file `name`, in which a leading "~/" is the home folder. `file` lasts until the next
 * call. */
int attachments_get(struct attachments *attachments, const char *name, struct attachment *file,
                    struct prong_error *err);

void attachments_free(struct attachments *attachments);

#endif
