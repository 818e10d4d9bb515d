/* What a scan of a dataset finds, as one block of bytes that can be sent to other ranks and saved
 * as it is: the header, its sections in their order, each padded to 8 bytes, and a catalog. */
#ifndef PRONG_IO_DATASET_SCAN_H
#define PRONG_IO_DATASET_SCAN_H

#include "io/dataset/array_origin.h"
#include "io/dataset/coding.h"
#include "io/dataset/label_origin.h"
#include "io/pack/array_kinds.h"
#include "io/pack/catalog.h"

#include <sys/stat.h>

#define SCAN_MAGIC "PRONGSCN"

/* What a sample is: a file, an image file within a larger one, a step along the first axis of an
 * array, or planes of pixels. */
enum scan_kind {
    SCAN_FILES,
    SCAN_MEMBERS,
    SCAN_STACKS,
    SCAN_GREY_PIXELS,
    SCAN_RGB_PIXELS,
    SCAN_KIND_COUNT
};

enum scan_section {
    SCAN_INPUTS,        /* of struct scan_input */
    SCAN_NAMES,         /* of the inputs, each ending in NUL */
    SCAN_WARNINGS,      /* lines, each ending in NUL */
    SCAN_LOCATIONS,     /* a struct sample_location for each sample, unless they are files */
    SCAN_INLINE_PIXELS, /* the pixels of compressed files, which cannot be read in place */
    SCAN_CODINGS, /* none, or a struct coding for each sample, which says what its location holds */
    SCAN_ARRAY_ORIGINS, /* none, or a struct array_origin for each role */
    SCAN_SECTION_COUNT,
};

/* The value of `folders_up` that means dataset.root, or else the current folder. */
enum { SCAN_FROM_ROOT = -1 };

enum scan_flag {
    SCAN_NEEDS_PACK = 1,    /* reading one sample means unpacking many */
    SCAN_FROM_DATASETS = 2, /* Hugging Face's `datasets` wrote it, and turns its images upright */
    SCAN_OF_ARRAYS = 4,     /* its files hold arrays, whatever their names */
};

struct scan_header {
    char magic[8];
    uint64_t checksum;      /* of all that follows it; only in a saved scan */
    uint64_t settings_hash; /* only in a saved scan */
    uint32_t kind;
    /* Names start this many components above dataset.path, which may differ between ranks. */
    int32_t folders_up;
    uint32_t width, height; /* of pixels */
    uint64_t flags;
    uint64_t section_bytes[SCAN_SECTION_COUNT];
    struct label_origin labels;
};

/* A folder that the scan listed or a file that holds samples, with its metadata at that time. Zeros
 * if it was absent. */
struct scan_input {
    uint64_t name; /* an offset in SCAN_NAMES */
    uint64_t inode, size;
    int64_t modified, changed; /* in nanoseconds */
    uint64_t content;          /* `scan_probe_file`, or the sum of a folder's `scan_hash_entry` */
};

/* The value of `file` for bytes in SCAN_INLINE_PIXELS. */
#define LOCATION_INLINE UINT32_MAX

struct sample_location {
    uint64_t offset;
    uint32_t size;
    uint32_t file; /* an index into the inputs */
};

/* A view of a block, which must outlive it. */
struct scan {
    const struct scan_header *header;
    const struct scan_input *inputs;
    size_t input_count;
    const char *names, *warnings;
    const struct sample_location *locations;
    const uint8_t *inline_pixels;
    const struct coding *codings;             /* NULL if all are plain */
    const struct array_origin *array_origins; /* NULL for images */
    struct catalog catalog;
};

/* Checks every offset, so the block may come from a file. It must be aligned to 8 bytes. */
int scan_open(struct scan *scan, const uint8_t *bytes, size_t size, struct prong_error *err);

/* The folder that names start from. `root` may be NULL. */
int scan_folder(char *folder, const char *path, int folders_up, const char *root,
                struct prong_error *err);

/* Leaves `content` at 0. */
struct scan_input scan_input_of(const struct stat *status);

/* Hashes 256 KiB of a file of `size` bytes, in blocks that are spread over it. */
int scan_probe_file(int fd, const char *path, uint64_t size, uint64_t *content,
                    struct prong_error *err);

uint64_t scan_hash_entry(const char *name);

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

int scan_add_input(struct scan_builder *builder, const char *name, struct scan_input input,
                   struct prong_error *err);

/* Adds a sample within `file`, which is named FILE#PART. */
int scan_add_part(struct scan_builder *builder, const char *file, const char *part,
                  struct sample_location location, int64_t label, struct prong_error *err);

/* Says how the sample that was added last is coded. Those with no such call are plain. */
int scan_set_coding(struct scan_builder *builder, const struct coding *coding,
                    struct prong_error *err);

int scan_warn(struct scan_builder *builder, struct prong_error *err, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Moves the block to `out`, which must be empty. */
int scan_finish(struct scan_builder *builder, struct buffer *out, struct prong_error *err);
void scan_builder_free(struct scan_builder *builder);

#endif
