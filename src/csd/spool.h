/* The spool: a folder on the partition, with a file for each shard that the agent has been given.
 *
 * The agent makes a shard in pieces, from its end towards its start, and the host may make the rest
 * from the start. So even a late shard saves the host every piece that was done in time.
 *
 * Each piece has a fixed place, where the bytes that its samples do not use are holes. The objects
 * of the pieces follow the last of those places, in the order in which they were made. */
#ifndef PRONG_CSD_SPOOL_H
#define PRONG_CSD_SPOOL_H

#include "prong.h"
#include "src/config/attachments.h"
#include "src/csd/protocol.h"
#include "src/engine/job.h"
#include "src/pixel/kernels.h"

#include <limits.h>

/* Up to one piece is made twice where the host and the drive meet, so pieces stay small. */
enum { MAX_PIECE_SAMPLES = 32 };

struct spool {
    char folder[PATH_MAX];
    int64_t sample_bytes, piece_samples;
};

struct sample_info {
    struct prong_sample_metadata metadata;
    /* If `metadata.valid` is 0: the bad image, and what is wrong with it. */
    int64_t bad_id;
    char bad_reason[204];
    int32_t orientation;
    struct extent size; /* of the first view */
};

/* A piece, laid out in memory as in its file. The images start on the page after this header. */
struct piece {
    uint64_t checksum; /* of the rest, which holds the hashes of the images and objects */
    /* The samples' blobs, one after another. The offset is in the spool's file. */
    uint64_t objects_offset, objects_bytes, objects_hash;
    struct sample_info info[];
};

struct piece_range {
    int64_t first, count; /* within the shard */
};

/* A spool with no folder yet. */
struct spool spool_layout(int64_t sample_bytes, int64_t batch_size);
int64_t spool_piece_bytes(const struct spool *spool);
uint8_t *spool_piece_images(const struct spool *spool, struct piece *piece);

/* Makes room for a piece, with a header of zeros. Pages that no sample uses are never touched. */
int piece_memory_reserve(struct buffer *buffer, const struct spool *spool, struct prong_error *err);

/* Of a shard of `count` samples. */
int64_t spool_pieces(const struct spool *spool, int64_t count);
int64_t spool_shard_bytes(const struct spool *spool, int64_t count);
struct piece_range spool_piece_range(const struct spool *spool, int64_t count, int64_t index);

/* Fails if the job has a CSD whose csd.spool_mib does not hold one shard. */
int spool_check_size(const struct job *job, struct prong_error *err);

int spool_create_file(const struct spool *spool, int64_t order, struct prong_error *err);
void spool_remove_file(const struct spool *spool, int64_t order);

/* The bytes of a piece's checksum and `info`. */
size_t piece_info_bytes(int64_t samples);

/* Sets the checksum. */
void piece_seal(struct piece *piece, const struct shard_order *order, int64_t samples);

/* Whether `info` matches its checksum, and is of the samples that were ordered. */
bool piece_info_is_valid(const struct piece *piece, const struct store *store,
                         const struct shard_order *order, struct piece_range range);

/* Whether the tails of `count` samples, `stride` bytes apart, give the sizes that `info` does. */
bool piece_tails_are_valid(const struct sample_info *info, const struct store *store,
                           const uint8_t *tails, size_t stride, int64_t count);

/* Of its `count` samples, with their objects. */
int64_t piece_used_bytes(const struct piece *piece, const struct store *store, int64_t count);

/* The room that a piece's objects take in the file. No page is shared with another piece's. */
uint64_t piece_objects_room(const struct piece *piece);

/* Takes a sealed piece. Writes nothing if the order's file has been removed meanwhile. */
int spool_write(const struct spool *spool, const struct store *store,
                const struct shard_order *order, int64_t index, const struct piece *piece,
                const void *objects, struct prong_error *err);

/* Where the two functions below put a piece. */
struct piece_memory {
    struct piece *piece; /* with room for `spool_piece_bytes` */
    struct buffer objects;
};

/* A piece whose file is open, and whose images are still there. */
struct spooled_piece {
    char path[PATH_MAX];
    int fd;
    uint64_t images_offset;
};

/* What the two functions below return, instead of -1, for bytes that do not match a checksum. */
enum { SPOOL_DAMAGED = -2 };

/* Reads and checks only the piece's `info` and objects. On success the caller closes `spooled->fd`.
 */
int spool_open(const struct spool *spool, const struct store *store,
               const struct shard_order *order, int64_t index, struct piece_memory *memory,
               struct spooled_piece *spooled, struct prong_error *err);

/* Reads the images too, and fails unless they match their hashes. */
int spool_read(const struct spool *spool, const struct store *store,
               const struct shard_order *order, int64_t index, const struct kernels *kernels,
               struct piece_memory *memory, struct prong_error *err);

/* The files that the job names reach the drive as one file in the spool. `hash` is their hash as
 * text, or "" if there are none. Reading fails unless the file has that hash. */
enum { ATTACHMENTS_HASH_BYTES = 17 };
void spool_attachments_hash(const struct attachments *attachments,
                            char hash[ATTACHMENTS_HASH_BYTES]);
int spool_write_attachments(const char *folder, const struct attachments *attachments,
                            struct prong_error *err);
int spool_read_attachments(const char *folder, const char *hash, struct attachments *attachments,
                           struct prong_error *err);

/* Removes a spool's files and its folder, as far as it can. */
void spool_remove_folder(const char *folder);

#endif
