/* Has HDF5 create a segment's file and its datasets, through MPI-IO. The datasets are contiguous
 * and get their room at once, so their rows can be written with HDF5 or without it. */
#ifndef PRONG_IO_OUTPUT_SEGMENT_LAYOUT_H
#define PRONG_IO_OUTPUT_SEGMENT_LAYOUT_H

#include "io/output/file_access.h"
#include "io/output/segment_format.h"
#include "io/output/write_mode.h"

struct segment_spec {
    const char *output;
    const struct store *store;
    const struct field_table *fields;
    int version; /* of the format */
    bool is_annotated;
    int64_t batch_size;
    struct striping striping;
    struct write_mode mode;
};

/* The numbers of a segment's datasets. The last three kinds are each the first of several. */
enum {
    DATASET_CHECKSUMS,
    DATASET_MASKS,
    DATASET_SIZES,
    DATASET_PADDED_SIZES,
    DATASET_COLUMNS,
    DATASET_IMAGES = DATASET_COLUMNS + METADATA_COLUMNS,
    DATASET_ERASURES = DATASET_IMAGES + MAX_VIEWS,
    DATASET_COUNT = DATASET_ERASURES + MAX_VIEWS,
};

/* Plain bytes, which can be sent to other ranks. */
struct segment_layout {
    uint64_t file_bytes;
    struct dataset_layout {
        uint64_t offset, rows, row_bytes; /* all 0 if the segment has no such dataset */
    } dataset[DATASET_COUNT];
};

struct hdf5_segment {
    hid_t file, dataset[DATASET_COUNT], type[DATASET_COUNT];
};

/* The bytes at the file's start that HDF5 writes when it closes the file. */
size_t segment_metadata_bytes(const struct store *store);

uint64_t segment_datasets_end(const struct segment_layout *layout);

/* Both are collective, and may fail on one rank alone. Close the file after a failure too. */
int hdf5_segment_create(struct hdf5_segment *segment, struct segment_layout *layout, MPI_Comm comm,
                        const struct segment_spec *spec, struct segment_location location,
                        const char *path, struct prong_error *err);
int hdf5_segment_close(struct hdf5_segment *segment, const char *path, struct prong_error *err);

#endif
