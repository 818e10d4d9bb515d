/* Turns an image file into the record that decodes fastest to exactly the same pixels. */
#ifndef PRONG_IO_PACK_TRANSCODE_H
#define PRONG_IO_PACK_TRANSCODE_H

#include "io/decode/decoder.h"
#include "io/pack/tiled_source.h"

/* One thread's state. Zero-initialise it, and set `decoder.kernels`. */
struct transcoder {
    struct decoder decoder;
    bool keeps_losses; /* an image that has any stays as it is, so that its readers can warn */
    struct tiled_source tiled;
    struct buffer expected;
    struct buffer record;
};

/* Leaves the record in `transcoder->record`, and fills all of `entry` but its offset. A bad image
 * is no error here: it becomes a record of the reason. Images are recorded as they are stored, so
 * that one pack serves a job whether or not it applies their orientation. */
int transcode(struct transcoder *transcoder, const uint8_t *bytes, size_t size,
              struct pack_entry *entry, struct prong_error *err);

void transcoder_free(struct transcoder *transcoder);

#endif
