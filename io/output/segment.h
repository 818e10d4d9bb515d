/* Writes one segment: an HDF5 file that all ranks fill independently. It keeps a partial name until
 * `segment_publish`.
 *
 * Under WRITE_HDF5 the ranks create and close the file together, and only the thread that calls MPI
 * may write. Otherwise rank 0 lays it out and closes it at once, and any thread writes rows
 * straight to their offsets. */
#ifndef PRONG_IO_OUTPUT_SEGMENT_H
#define PRONG_IO_OUTPUT_SEGMENT_H

#include "io/output/file_pool.h"
#include "io/output/segment_layout.h"
#include "src/base/task_queue.h"
#include "src/engine/work_queue.h"
#include "src/pixel/kernels.h"

struct segment;

/* Collective, and fails on all ranks or on none. `spec` must outlive the segment, as must `pool`,
 * which may be NULL. */
struct segment *segment_create(MPI_Comm comm, const struct segment_spec *spec,
                               struct file_pool *pool, struct segment_location location,
                               struct prong_error *err);

bool segment_is_recycled(const struct segment *segment);

/* The file of a recycled segment on tmpfs, whose mapping and pages outlast the segment, or NULL. */
struct output_file *segment_kept_file(const struct segment *segment);

/* Below, `first` counts samples from the segment's start. */

/* Has another thread allocate the new pages of samples that are yet to be made, in a mapping. It
 * starts at their end, and stops where it meets the threads that make them. */
void segment_prepare_images(struct segment *segment, int64_t first, int64_t count,
                            struct task_queue *thread);

/* Sets `*out` to where samples can be made in place, or to zeros if they must be written. */
int segment_place_images(struct segment *segment, int64_t first, int64_t count,
                         struct sample_places *out, struct prong_error *err);

/* Takes whole samples, laid out as the store says. */
int segment_write_images(struct segment *segment, int64_t first, int64_t count, const void *images,
                         struct prong_error *err);

/* For samples that are in the file. Large ones leave the rank's resident memory at once, and not
 * when their shard is complete. */
void segment_release_images(const struct segment *segment, int64_t first, int64_t count);

/* For a writer that puts images into the file by itself, unless the method is WRITE_HDF5. The
 * descriptor's position is shared with other ranks, so it must not be used. */
struct segment_file {
    int fd;
    const char *path;           /* the partial name */
    uint64_t offset[MAX_VIEWS]; /* of sample `first`, in each view's dataset */
    uint64_t mask_offset;
};

struct segment_file segment_file(const struct segment *segment, int64_t first);

/* For that writer too. Takes the tail of each sample's slot. The tails lie `stride` apart. */
void segment_keep_draws(struct segment *segment, int64_t first, int64_t count, const uint8_t *tails,
                        size_t stride);

/* The five below are for the thread that calls MPI. */

/* Hashes one of this rank's samples as it is in the file, with the tail that is kept for it. */
int segment_hash_row(struct segment *segment, int64_t row, const struct kernels *kernels,
                     uint64_t *hash, struct prong_error *err);

/* Records rows that this rank has made, and that the other writer may have written too. */
int segment_add_shared_rows(struct segment *segment, int64_t first, int64_t count,
                            struct prong_error *err);

/* Once both have finished, fails unless those rows match the hashes that the file has for them. */
int segment_check_shared_rows(struct segment *segment, const struct kernels *kernels,
                              struct prong_error *err);

/* Records that a process which the job cannot stop may still write to the file. It must then be
 * replaced (segment_replace.h) before it is published. */
void segment_mark_exposed(struct segment *segment);
bool segment_is_exposed(const struct segment *segment);

/* Completes a shard whose images are in place. */
int segment_write_metadata(struct segment *segment, int64_t shard,
                           struct prong_sample_metadata *metadata, int64_t count,
                           struct prong_error *err);

/* For the thread that calls MPI. Keeps what `segment_annotate` needs of a completed shard. */
int segment_keep_annotations(struct segment *segment, int64_t shard, const struct work_item *item,
                             struct prong_error *err);

/* Collective, once this rank has written all its shards. May fail on one rank alone. */
int segment_close(struct segment *segment, struct prong_error *err);

/* Collective, after `segment_close`. Rank 0 adds the rows' fields and objects to the file, if they
 * have any. May fail on that rank alone. */
int segment_annotate(struct segment *segment, MPI_Comm comm, const struct kernels *kernels,
                     struct prong_error *err);

/* For any thread, after those two. Syncs this rank's writes, and frees the segment. */
int segment_sync(struct segment *segment, struct prong_error *err);

/* Collective. Instead of the three above, for a file that is to be discarded. */
void segment_abandon(struct segment *segment);

/* For one rank to call, once all have synced the segment. */
int segment_publish(const char *output, struct segment_location location, struct prong_error *err);

/* For one rank to call instead, to remove the partial file. */
void segment_discard(const char *output, struct segment_location location);

#endif
