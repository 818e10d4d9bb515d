/* Finding and describing the datasets of an HDF5 file. */
#ifndef PRONG_IO_ARRAY_HDF5_DATASET_H
#define PRONG_IO_ARRAY_HDF5_DATASET_H

#include "io/array/hdf5_group.h"
#include "src/base/array.h"

enum { HDF5_MAX_RANK = 8, HDF5_MAX_FILTERS = 8 };

/* After the first two, these have the format's numbers. */
enum hdf5_index {
    HDF5_CONTIGUOUS = -1, /* also compact storage: one chunk of the dataset's size */
    HDF5_BTREE_1,
    HDF5_SINGLE_CHUNK,
    HDF5_IMPLICIT,
    HDF5_FIXED_ARRAY,
    HDF5_EXTENSIBLE_ARRAY,
    HDF5_BTREE_2,
};

enum hdf5_filter_id { HDF5_DEFLATE = 1, HDF5_SHUFFLE, HDF5_FLETCHER32 };

struct hdf5_chunk {
    struct hdf5_range stored; /* at HDF5_NO_ADDRESS if it was never written */
    uint32_t skipped_filters; /* a bit for each */
};

/* Holds no pointer, so it may be copied and kept. */
struct hdf5_dataset {
    uint64_t header;
    int rank;
    uint64_t size[HDF5_MAX_RANK], max_size[HDF5_MAX_RANK], chunk_size[HDF5_MAX_RANK];
    struct element_format format;
    bool is_marked_unsigned; /* by NetCDF's _Unsigned, which `format` follows */
    uint8_t fill[8];

    enum hdf5_index index;
    struct hdf5_chunk root; /* the index's address, or the only chunk */
    uint64_t chunk_bytes;
    int filter_count;
    struct hdf5_filter {
        enum hdf5_filter_id id;
        uint32_t element_bytes; /* for HDF5_SHUFFLE */
    } filters[HDF5_MAX_FILTERS];
    bool has_plain_edges; /* a chunk that passes the dataset's end is not filtered */

    enum hdf5_link_kind link; /* a visit follows only hard links, and knows nothing of others */
    const char *other_type;   /* a literal such as "strings", or NULL if `format` holds */
    char refusal[320];        /* why it cannot be read and the way out, or empty */
};

/* Follows a path such as "climate/data". Returns 1, or 0 if no dataset is there, or -1, which it
 * also does for a dataset that cannot be read. */
int hdf5_dataset_find(struct hdf5_file *file, const char *name, struct hdf5_dataset *dataset,
                      struct prong_error *err);

/* The same, but it fails with a list of the file's datasets where that would return 0. */
int hdf5_dataset_open(struct hdf5_file *file, const char *name, struct hdf5_dataset *dataset,
                      struct prong_error *err);

/* Calls `visit` for each dataset, even one with a refusal, and each other link, until it returns
 * something other than 0, which is then the result. */
typedef int hdf5_visitor(void *context, const char *name, const struct hdf5_dataset *dataset,
                         struct prong_error *err);
int hdf5_datasets_visit(struct hdf5_file *file, hdf5_visitor *visit, void *context,
                        struct prong_error *err);

/* Write "[1460, 21, 721, 1440] float32", and as many names with that as fit. They return `text`. */
const char *hdf5_dataset_text(const struct hdf5_dataset *dataset, char *text, size_t size);
const char *hdf5_datasets_text(struct hdf5_file *file, char *text, size_t size);

/* Gives the first number of an attribute and returns 1, or returns 0 if there is none. */
int hdf5_number_attribute(struct hdf5_file *file, const struct hdf5_dataset *dataset,
                          const char *name, double *value, struct prong_error *err);

/* NetCDF's scale_factor and add_offset, which are 1 and 0 where they are absent. */
struct hdf5_packing {
    double scale, offset;
};

int hdf5_packing_read(struct hdf5_file *file, const struct hdf5_dataset *dataset,
                      struct hdf5_packing *packing, struct prong_error *err);

/* Fails unless it is that of the first file. Stored numbers would otherwise change their meaning
 * from one file to the next. */
int hdf5_packing_check(struct hdf5_file *file, const struct hdf5_dataset *dataset,
                       struct hdf5_packing first, struct prong_error *err);

#endif
