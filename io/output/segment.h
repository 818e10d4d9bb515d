/* Writes one segment: an HDF5 file that all ranks create together and fill independently. It keeps
 * a partial name until `segment_publish`. */
#ifndef PRONG_IO_OUTPUT_SEGMENT_H
#define PRONG_IO_OUTPUT_SEGMENT_H

#include "io/output/file_access.h"
#include "io/output/segment_format.h"
#include "src/recipe/store.h"

#include <mpi.h>

struct segment_spec {
    const char *output;
    const struct store *store;
    int64_t batch_size;
    struct striping striping;
};

struct segment;

/* Collective, and fails on all ranks or on none. `spec` must outlive the segment. */
struct segment *segment_create(MPI_Comm comm, const struct segment_spec *spec,
                               struct segment_location location, struct prong_error *err);

/* Takes whole samples, laid out as the store says. `first` counts from the segment's start. */
int segment_write_images(struct segment *segment, int64_t first, int64_t count, const void *images,
                         struct prong_error *err);

/* Completes a shard whose images are written. */
int segment_write_metadata(struct segment *segment, int64_t shard,
                           struct prong_sample_metadata *metadata, int64_t count,
                           struct prong_error *err);

/* Collective. Closes the file, syncs this rank's writes, and frees the segment. May fail on one
 * rank alone. */
int segment_close(struct segment *segment, struct prong_error *err);

/* Collective. The same with no sync, for a file that is to be discarded. */
void segment_abandon(struct segment *segment);

/* For one rank to call, once all have closed the segment. */
int segment_publish(const char *output, struct segment_location location, struct prong_error *err);

/* For one rank to call instead, to remove the partial file. */
void segment_discard(const char *output, struct segment_location location);

#endif
