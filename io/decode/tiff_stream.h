/* Opens a TIFF with libtiff, and keeps its messages from the rest of the process. */
#ifndef PRONG_IO_DECODE_TIFF_STREAM_H
#define PRONG_IO_DECODE_TIFF_STREAM_H

#include "io/decode/bytes.h"
#include "src/base/retry.h"

#include <tiffio.h>

struct tiff_stream {
    struct bytes file; /* with no `data`, it is read from `opened` */
    struct opened_file opened;
    /* libtiff drops a tag that it cannot read, and goes on, so the caller must look at these. */
    bool has_failed;
    struct prong_error *failure;
    uint64_t at;
};

/* The stream must outlive the result, which TIFFClose releases. */
int tiff_stream_open(struct tiff_stream *stream, TIFF **tiff, struct prong_error *err);

/* Fails with libtiff's first message on this thread since the opening, or since the next call. */
int tiff_fail(struct prong_error *err);
void tiff_forget_error(void);

/* A tag's value, or its default, or 0. */
uint16_t tiff_short(TIFF *tiff, uint32_t tag);
uint32_t tiff_long(TIFF *tiff, uint32_t tag);

/* How many strips or tiles the current directory lists. libtiff makes up any others, as empty. */
uint64_t tiff_listed_blocks(TIFF *tiff);

/* A tag of one short as the current directory lists it, even if libtiff ignores it, or 0. */
uint16_t tiff_listed_short(TIFF *tiff, uint32_t tag);

/* Whether the file ends within the current directory's link, which libtiff takes for the last. */
bool tiff_link_is_cut(TIFF *tiff);

#endif
