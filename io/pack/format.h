/* The structures of a pack as they are stored on disk. docs/pack-format.md is the specification. */
#ifndef PRONG_IO_PACK_FORMAT_H
#define PRONG_IO_PACK_FORMAT_H

#include "io/decode/tiled_layout.h"

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "Prong's formats are little-endian, and so must the machine be"
#endif

#define PACK_MAGIC "PRONGPAK"
#define PACK_INDEX "index.prong"
/* An index with no entries. A pack has this instead until every part is written. */
#define PACK_UNFINISHED "unfinished.prong"
#define PACK_PART "part-%05lld.prong"
/* With the generation after it, the subfolder that holds the parts of an updated pack. */
#define PACK_UPDATE_PREFIX "update-"

#define PACK_PART_REMEDY "copy it again, or remove it and run prong pack (or the caching job) again"

enum {
    PACK_OLDEST_VERSION = 1,
    PACK_PLAIN_VERSION = 2, /* what is written unless a pack needs more */
    PACK_VERSION = 3,
    PACK_MAX_PARTS = 512
};

/* The kind of an entry that has no record of its own. Its offset is the earlier id that has. */
enum { PACK_KIND_SHARED = 0xffff };

struct pack_header {
    char magic[8];
    uint64_t checksum; /* of all the file after this field */
    uint32_t version;
    uint32_t source_bytes; /* the source's path and the notes, each with its NUL, padded to 8 */
    uint64_t entries;
    uint64_t part_samples;
    uint64_t source_stamp;
    uint64_t content_stamp; /* version 1 ends its header before this */
};

struct pack_entry {
    uint64_t offset;
    uint64_t checksum; /* of a tiled record's head, or of all of any other */
    uint32_t size;
    uint16_t kind;
    uint16_t orientation; /* EXIF's, from 1 to 8; 0 in version 1, which did not record it */
    uint32_t width, height;
};

/* The XXH3 (128 bits) of the file that a record was made from, or zeros if it is not known. */
struct file_digest {
    uint64_t low, high;
};

#endif
