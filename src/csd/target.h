/* A shard's target: the place of its images and masks in the file of its segment.
 *
 * An agent that has one writes its pieces there, and sends the rank only a summary of each: the
 * piece up to the end of its `info`, then its objects, and then each sample's tail. */
#ifndef PRONG_CSD_TARGET_H
#define PRONG_CSD_TARGET_H

#include "src/csd/spool.h"

/* A piece with more goes to the spool, since the link is for small messages. */
enum { MAX_SUMMARY_OBJECTS_BYTES = 1 << 20 };

/* Of the shard's first sample, in the dataset of each view and in that of the masks. */
struct target_offsets {
    uint64_t view[MAX_VIEWS], mask;
};

struct target {
    struct target_offsets offsets;
    /* The host may be rendering the samples before this one in place, so pieces that begin before
     * it go to the spool. */
    int64_t first_sample;
    /* Not 0 on another machine than the rank's, whose sync would miss what is in the drive's cache.
     */
    int64_t syncs;
    char path[PATH_MAX]; /* the drive's */
};

/* A target is sent as it lies in memory, up to the NUL of its path. */
uint32_t target_message_bytes(const struct target *target);
int target_parse(struct target *target, const char *text, size_t size, struct prong_error *err);

/* Bytes that are consecutive both among a piece's samples and in the segment. */
struct target_run {
    size_t in_piece, bytes;
    uint64_t in_segment;
};

/* The runs of the samples `range`. `info` and `in_piece` count from the first of them. */
int64_t target_run_count(const struct store *store, struct piece_range range);
struct target_run target_run(const struct store *store, const struct target_offsets *offsets,
                             struct piece_range range, const struct sample_info *info,
                             int64_t index);

/* Returns 1 if the samples are written and the file is closed again, 0 if the file is gone, or -1.
 */
int target_write(const struct target *target, const struct store *store, struct piece_range range,
                 const struct sample_info *info, const uint8_t *samples, struct prong_error *err);

/* Replaces the contents of `summary`. The piece is sealed, and has its `count` samples. */
int summary_make(struct buffer *summary, const struct store *store, const struct piece *piece,
                 const uint8_t *samples, const void *objects, int64_t count,
                 struct prong_error *err);

/* Returns a checked copy for the caller to free, or NULL. */
struct piece *summary_parse(const char *text, size_t size, const struct store *store,
                            const struct shard_order *order, struct piece_range range,
                            struct prong_error *err);

/* These two are of a parsed summary of `count` samples. */
static inline const uint8_t *summary_objects(const struct piece *summary, int64_t count)
{
    return (const uint8_t *)&summary->info[count];
}

static inline const uint8_t *summary_tails(const struct piece *summary, int64_t count)
{
    return summary_objects(summary, count) + summary->objects_bytes;
}

#endif
