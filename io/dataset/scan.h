/* What a scan of a dataset finds, as one block of bytes that can be sent to other ranks and saved
 * as it is: the header, its five sections in their order, each padded to 8 bytes, and a catalog. */
#ifndef PRONG_IO_DATASET_SCAN_H
#define PRONG_IO_DATASET_SCAN_H

#include "io/pack/catalog.h"

#include <sys/stat.h>

#define SCAN_MAGIC "PRONGSCN"

/* What a sample is: a file, an image file within a larger one, or planes of pixels within one. */
enum scan_kind { SCAN_FILES, SCAN_MEMBERS, SCAN_GREY_PIXELS, SCAN_RGB_PIXELS, SCAN_KIND_COUNT };

enum scan_section {
    SCAN_WITNESSES, /* of struct witness */
    SCAN_NAMES,     /* of the witnesses, each ending in NUL */
    SCAN_WARNINGS,  /* lines, each ending in NUL */
    SCAN_PLACES,    /* a struct place for each sample, unless they are files */
    SCAN_HELD,      /* the pixels of compressed files, which cannot be read in place */
    SCAN_SECTION_COUNT,
};

/* The value of `climb` that stands for dataset.root, or the current folder if there is none. */
enum { SCAN_FROM_ROOT = -1 };

struct scan_header {
    char magic[8];
    uint64_t checksum; /* of all that follows it; only in a saved scan */
    uint64_t question; /* stands for the settings of a saved scan */
    uint32_t kind;
    /* Names start this many components above dataset.path, which may differ between ranks. */
    int32_t climb;
    uint32_t width, height; /* of pixels */
    uint64_t section_bytes[SCAN_SECTION_COUNT];
};

/* A folder that was listed or a file that holds samples, as it was then. Zeros if it was absent. */
struct witness {
    uint64_t name; /* an offset in SCAN_NAMES */
    uint64_t inode, size;
    int64_t modified, changed; /* in nanoseconds */
};

/* The value of `file` for bytes in SCAN_HELD. */
#define PLACE_HELD UINT32_MAX

struct place {
    uint64_t offset;
    uint32_t size;
    uint32_t file; /* the number of a witness */
};

/* A view of a block, which must outlive it. */
struct scan {
    const struct scan_header *header;
    const struct witness *witnesses;
    size_t witness_count;
    const char *names, *warnings;
    const struct place *places;
    const uint8_t *held;
    struct catalog catalog;
};

/* Checks every offset, so the block may come from a file. It must be aligned to 8 bytes. */
int scan_open(struct scan *scan, const uint8_t *bytes, size_t size, struct prong_error *err);

/* The folder that names start from. `root` may be NULL. */
int scan_folder(char *folder, const char *path, int climb, const char *root,
                struct prong_error *err);

struct witness witness_of(const struct stat *status);

/* Starts as zeros. */
struct scan_builder {
    struct scan_header header;
    struct buffer section[SCAN_SECTION_COUNT];
    struct catalog_builder catalog;
};

static inline size_t scan_sample_count(const struct scan_builder *builder)
{
    return builder->catalog.labels.size / sizeof(int64_t);
}

int scan_add_witness(struct scan_builder *builder, const char *name, struct witness witness,
                     struct prong_error *err);

/* Adds a sample within `file`, which is named FILE#PART. */
int scan_add_part(struct scan_builder *builder, const char *file, const char *part,
                  struct place place, int64_t label, struct prong_error *err);

int scan_warn(struct scan_builder *builder, struct prong_error *err, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Moves the block to `out`, which must be empty. */
int scan_finish(struct scan_builder *builder, struct buffer *out, struct prong_error *err);
void scan_builder_free(struct scan_builder *builder);

#endif
