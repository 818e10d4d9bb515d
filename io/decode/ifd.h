/* The first image file directory (IFD) of a TIFF, or of EXIF, which has the same structure. It is
 * read with Pillow's leniency, so that the same damaged files give the same tags, and without
 * allocating, because it is read for every photograph. */
#ifndef PRONG_IO_DECODE_IFD_H
#define PRONG_IO_DECODE_IFD_H

#include "io/decode/bytes.h"

struct ifd {
    struct bytes file;
    bool big_endian;
    int word;              /* the bytes of a count or an offset: 4, or 8 in a BigTIFF */
    size_t first, entries; /* offset of the first entry; count before any truncated one */
};

struct ifd_field {
    struct bytes data;
    size_t count; /* 0 if the tag is absent */
    int type;
    bool big_endian;
};

bool ifd_has_signature(struct bytes file);

/* Returns false if the header is missing or truncated. */
bool ifd_open(struct ifd *ifd, struct bytes file);

/* Moves to the next directory. Returns false if there is none. */
bool ifd_next(struct ifd *ifd);

struct ifd_field ifd_find(const struct ifd *ifd, int tag);

/* -1 if there is no such value, or if it is not a whole number. */
int64_t ifd_field_value(struct ifd_field field, size_t index);

/* The first value of a tag. */
int64_t ifd_value(const struct ifd *ifd, int tag, int64_t if_absent);

#endif
