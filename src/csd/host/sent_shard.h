/* A shard that has been sent to the agent, and what the rank knows of its pieces. They are made,
 * requested and collected in order, so a count gives the progress of each stage. */
#ifndef PRONG_CSD_HOST_SENT_SHARD_H
#define PRONG_CSD_HOST_SENT_SHARD_H

#include "io/output/file_notes.h"
#include "src/csd/target.h"
#include "src/sched/shard.h"

struct sent_shard {
    struct shard_order order;
    struct shard *shard;
    int64_t pieces, made, requested, collected;
    int64_t unmade_samples, spooled_pieces;
    bool was_offered; /* a grant has been tried */
    struct sent_shard *next;
    struct sent_piece {
        bool is_reported;      /* the agent's threads may finish out of order */
        struct piece *summary; /* NULL if it is in the spool */
    } piece[];
};

/* Returns NULL if there is no memory. */
struct sent_shard *sent_shard_create(struct shard *shard, int64_t number,
                                     const struct spool *spool);
void sent_shard_free(struct sent_shard *sent);

/* Records a MESSAGE_PIECE. */
int sent_shard_add_piece(struct sent_shard *sent, const struct spool *spool,
                         const struct store *store, const struct message *message, const char *text,
                         struct prong_error *err);

/* Checks the objects of the next piece to collect, and copies the wanted ones into the shard. */
int sent_shard_take_objects(struct sent_shard *sent, const struct spool *spool,
                            const struct store *store, const struct piece *piece,
                            const uint8_t *objects, struct sample_range wanted,
                            struct prong_error *err);

/* Puts the metadata of the next piece to collect in the shard, and counts it as collected. The
 * dataset has `images`. */
int sent_shard_collect(struct sent_shard *sent, const struct spool *spool,
                       const struct piece *piece, struct sample_range wanted, int64_t images,
                       struct file_notes *notes, struct prong_error *err);

#endif
