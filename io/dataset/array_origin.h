/* Where a scan has found an array of each sample. Plain data, which a scan holds for each role. */
#ifndef PRONG_IO_DATASET_ARRAY_ORIGIN_H
#define PRONG_IO_DATASET_ARRAY_ORIGIN_H

#include "io/array/stored_array.h"

struct dataset;

enum { KEY_ENDS_AT_EXTENSION = -1 };

/* Turns the name of a sample's file into the path of its target's: prefix, key and suffix. */
struct file_pairing {
    char prefix[2048], suffix[256];
    bool is_from_source; /* the prefix starts at the dataset's folder */
    bool has_key, key_lacks_folders;
    int front, back; /* the bytes of the name before and after the key */
};

struct array_origin {
    char name[256];       /* within an HDF5 file */
    double scale, offset; /* NetCDF's, in the first file */
    struct array_axes axes;
    bool has_own_file;
    struct file_pairing pairing;
    /* Of stacks. A sample's file is the scan's input of this index plus its location's. */
    uint32_t first_input;
};

/* The path of the file that holds this array for the samples in the dataset's file `name`. */
int array_origin_path(const struct array_origin *origin, const struct dataset *dataset,
                      const char *name, char *path, struct prong_error *err);

/* Hashes the sizes and times of the loose files that hold the targets of a scan's sample into
 * `stamp`. */
int array_origins_extend_stamp(const struct dataset *dataset, int64_t id, int64_t *stamp,
                               struct prong_error *err);

/* Hashes some bytes of each file of the sample's targets, loose or a stack, into `hash`. */
int array_origins_extend_content(const struct dataset *dataset, int64_t id, uint64_t *hash,
                                 struct prong_error *err);

#endif
