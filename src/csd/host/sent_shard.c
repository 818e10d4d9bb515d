#include "src/csd/host/sent_shard.h"

#include <stdlib.h>

struct sent_shard *sent_shard_create(struct shard *shard, int64_t number, const struct spool *spool)
{
    int64_t pieces = spool_pieces(spool, shard->item.count);
    struct sent_shard *sent = calloc(1, sizeof *sent + (size_t)pieces * sizeof *sent->piece);
    if (!sent)
        return NULL;
    sent->order = (struct shard_order){.number = number,
                                       .epoch = shard->item.epoch,
                                       .first_position = shard->item.first_position,
                                       .count = shard->item.count};
    sent->shard = shard;
    sent->pieces = pieces;
    sent->unmade_samples = shard->item.count;
    return sent;
}

void sent_shard_free(struct sent_shard *sent)
{
    for (int64_t i = 0; i < sent->pieces; i++)
        free(sent->piece[i].summary);
    free(sent);
}

int sent_shard_add_piece(struct sent_shard *sent, const struct spool *spool,
                         const struct store *store, const struct message *message, const char *text,
                         struct prong_error *err)
{
    int64_t index = message->piece.piece;
    if (index < 0 || index >= sent->pieces || sent->piece[index].is_reported ||
        (message->text_bytes && !sent->shard->is_granted))
        return fail_with(err, "the agent reported a piece that it was not asked for");
    struct sent_piece *piece = &sent->piece[index];
    struct piece_range range = spool_piece_range(spool, sent->order.count, index);
    if (message->text_bytes) {
        piece->summary = summary_parse(text, message->text_bytes, store, &sent->order, range, err);
        if (!piece->summary)
            return -1;
    }
    piece->is_reported = true;
    sent->spooled_pieces += !piece->summary;
    sent->unmade_samples -= range.count;
    while (sent->made < sent->pieces && sent->piece[sent->made].is_reported)
        sent->made++;
    return 0;
}

int sent_shard_take_objects(struct sent_shard *sent, const struct spool *spool,
                            const struct store *store, const struct piece *piece,
                            const uint8_t *objects, struct sample_range wanted,
                            struct prong_error *err)
{
    struct piece_range range = spool_piece_range(spool, sent->order.count, sent->collected);
    size_t at = 0;
    for (int64_t i = 0; store->has_objects && i < range.count; i++) {
        struct objects view;
        if (objects_view(&view, objects + at, piece->objects_bytes - at, store->targets,
                         piece->info[i].size, err) < 0)
            return fail_in(err, "the agent's objects");
        if (range.first + i >= wanted.first &&
            work_item_set_objects(wanted.item, range.first + i, objects + at, view.bytes, err) < 0)
            return -1;
        at += view.bytes;
    }
    return 0;
}

int sent_shard_collect(struct sent_shard *sent, const struct spool *spool,
                       const struct piece *piece, struct sample_range wanted, int64_t images,
                       struct file_notes *notes, struct prong_error *err)
{
    struct piece_range range = spool_piece_range(spool, sent->order.count, sent->collected);
    for (int64_t i = wanted.first - range.first; i < range.count; i++) {
        const struct sample_info *info = &piece->info[i];
        if (info->metadata.id < 0 || info->metadata.id >= images)
            return fail_with(err, "the agent named an image that the dataset does not have");
        sent->shard->metadata[range.first + i] = info->metadata;
        file_notes_add_orientation(notes, info->metadata.id, info->orientation);
        if (info->metadata.valid)
            continue;
        if (info->bad_id < 0 || info->bad_id >= images)
            return fail_with(err, "the agent named an image that the dataset does not have");
        if (bad_files_add(&notes->bad, info->bad_id, info->bad_reason, err) < 0)
            return -1;
    }
    sent->collected++;
    return 0;
}
