/* The first directory of a TIFF structure, which is also the form of EXIF. It is read with Pillow's
 * leniency, so that the same damaged ones give the same tags, and without allocating, because it is
 * read for every photograph. */
#ifndef PRONG_IO_DECODE_IFD_H
#define PRONG_IO_DECODE_IFD_H

#include "io/decode/bytes.h"

struct ifd {
    struct bytes file;
    bool big_endian;
    int word;              /* the bytes of a count or an offset: 4, or 8 in a BigTIFF */
    size_t first, entries; /* those before the first that is cut short */
};

struct ifd_field {
    struct bytes data;
    size_t count; /* 0 if the tag is absent */
    int type;
    bool big_endian;
};

bool ifd_has_signature(struct bytes file);

/* Returns false if there is no whole header. */
bool ifd_open(struct ifd *ifd, struct bytes file);

struct ifd_field ifd_find(const struct ifd *ifd, int tag);

/* -1 if there is no such value, or if it is not a whole number. */
int64_t ifd_field_value(struct ifd_field field, size_t index);

/* The first value of a tag. */
int64_t ifd_value(const struct ifd *ifd, int tag, int64_t if_absent);

#endif
