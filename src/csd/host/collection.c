#include "src/csd/host/collection.h"

#include "src/base/text.h"

/* The host hashes the images of the first pieces that come each way, and then of one in so many.
 * That is a prime, so that the checks move through all places in a shard. */
enum { FIRST_CHECKED_PIECES = 16, CHECK_INTERVAL = 61 };

static bool is_due_for_check(int64_t piece)
{
    return piece < FIRST_CHECKED_PIECES || piece % CHECK_INTERVAL == 0;
}

/* For a piece that does not match its checksum. Unchecked ones are then likely to be as bad, and a
 * job that went on would end in success with them in its output. */
static int fail_mismatch(const struct drive *drive, const struct prong_error *why)
{
    int64_t unchecked = drive->config.stats->unchecked_in_run;
    if (!unchecked)
        return -1;
    struct prong_error err = *why;
    text_append(err.text, sizeof err.text,
                ". The host did not check %lld of that CSD's earlier samples, so run prong verify "
                "on the output, remove any damaged segments, and run the job again to resume",
                (long long)unchecked);
    /* Logged as well, since only one of a pass's errors is reported. */
    log_warning(drive->config.rank->log, "%s", err.text);
    work_fail(drive->config.work, &err);
    return -1;
}

static int collect_piece(struct drive *drive, struct sent_shard *sent, const struct piece *piece,
                         const uint8_t *objects, struct sample_range range, enum route route,
                         bool is_checked, struct prong_error *err)
{
    const struct drive_config *config = &drive->config;
    const struct store *store = &config->rank->job->pipeline.store;
    if (sent_shard_take_objects(sent, &drive->spool, store, piece, objects, range, err) < 0 ||
        sent_shard_collect(sent, &drive->spool, piece, range, config->rank->dataset.catalog.count,
                           config->notes, err) < 0)
        return -1;
    config->stats->samples_by_route[route] += range.count;
    config->stats->checked_samples += is_checked ? range.count : 0;
    config->stats->unchecked_in_run += is_checked ? 0 : range.count;
    return 0;
}

/* Takes the metadata of a piece that has left the spool, and gives its chunk. */
static int accept_spooled_piece(struct drive *drive, const struct read_request *request,
                                struct chunk *chunk, struct prong_error *err)
{
    if (request->result < 0) {
        *err = request->error;
        return request->result == SPOOL_DAMAGED ? fail_mismatch(drive, err) : -1;
    }
    bool was_read = !request->segment;
    if (collect_piece(drive, find_sent_shard(drive, request->order.number), request->memory.piece,
                      request->memory.objects.data, request->chunk.range,
                      was_read ? ROUTE_READ : ROUTE_SPLICED, was_read, err) < 0)
        return -1;
    int64_t count = spool_piece_range(&drive->spool, request->order.count, request->index).count;
    add_to_estimate(drive, &drive->read_rate, count, request->waiting_seconds);
    drive->read_wait_seconds = 0;
    drive->config.stats->spool_bytes_read +=
        was_read ? piece_used_bytes(request->memory.piece, &drive->config.rank->job->pipeline.store,
                                    count)
                 : 0;
    *chunk = request->chunk;
    return 1;
}

/* Gives the samples that the rank wants of the next piece to request, which is made. Returns false
 * if the host has taken the rest of the shard. */
static bool reserve_next_piece(struct drive *drive, const struct sent_shard *sent,
                               struct sample_range *range)
{
    struct work_item *item = &sent->shard->item;
    int64_t requested_samples = sent->requested * drive->spool.piece_samples;
    if (drive->is_link_bound)
        work_reserve(drive->config.work, item, requested_samples + drive->spool.piece_samples);
    /* The host may have taken the start of the piece. It can take no more of it now. */
    struct piece_range piece = spool_piece_range(&drive->spool, item->count, sent->requested);
    int64_t first = MAX(piece.first, item->count - item->reserved);
    *range = (struct sample_range){
        .item = item, .first = first, .count = piece.first + piece.count - first};
    return range->count > 0;
}

/* `info` is that of the row. */
static int check_row(const struct drive *drive, struct segment *segment, int64_t row,
                     const struct sample_info *info, struct prong_error *err)
{
    uint64_t hash;
    if (segment_hash_row(segment, row, &drive->config.rank->kernels, &hash, err) < 0)
        return -1;
    if (hash == info->metadata.image_hash)
        return 0;
    error_set(err, PRONG_ERROR_OTHER,
              "row %lld of %s does not match its checksum; check the drive, and set "
              "csd.output_on_drive to none if its mount is at fault",
              (long long)row, segment_file(segment, row).path);
    return fail_mismatch(drive, err);
}

static int accept_direct_piece(struct drive *drive, struct sent_shard *sent,
                               struct sample_range range, struct prong_error *err)
{
    const struct store *store = &drive->config.rank->job->pipeline.store;
    const struct piece *summary = sent->piece[sent->requested].summary;
    struct piece_range piece = spool_piece_range(&drive->spool, sent->order.count, sent->requested);
    int64_t first_row = first_row_of(drive, sent->shard);
    segment_keep_draws(sent->shard->segment, first_row + range.first, range.count,
                       summary_tails(summary, piece.count) +
                           (size_t)(range.first - piece.first) * store_tail_bytes(store),
                       store_tail_bytes(store));
    bool is_checked = is_due_for_check(drive->direct_pieces++);
    for (int64_t i = range.first; is_checked && i < range.first + range.count; i++)
        if (check_row(drive, sent->shard->segment, first_row + i, &summary->info[i - piece.first],
                      err) < 0)
            return -1;
    sent->requested++;
    return collect_piece(drive, sent, summary, summary_objects(summary, piece.count), range,
                         ROUTE_DIRECT, is_checked, err);
}

/* Gives one chunk for all the consecutive pieces of a shard that the agent has put in the segment.
 */
static int accept_direct_pieces(struct drive *drive, struct chunk *chunk, struct prong_error *err)
{
    struct sample_range range;
    for (struct sent_shard *sent = drive->sent_shards; sent && !chunk->range.count;
         sent = sent->next)
        while (sent->collected == sent->requested && sent->requested < sent->made &&
               sent->piece[sent->requested].summary && reserve_next_piece(drive, sent, &range)) {
            if (accept_direct_piece(drive, sent, range, err) < 0)
                return -1;
            range.count += chunk->range.count;
            chunk->range = range;
        }
    return chunk->range.count > 0;
}

bool collection_request_piece(struct drive *drive, struct sent_shard *sent)
{
    struct shard *shard = sent->shard;
    struct sample_range range;
    if (!shard->segment || sent->requested == sent->made || sent->piece[sent->requested].summary ||
        !spool_reader_has_room(drive->spool_reader) || !reserve_next_piece(drive, sent, &range))
        return false;
    bool splices = drive->config.sink.write && !is_due_for_check(drive->spooled_pieces++);
    spool_reader_submit(drive->spool_reader, &sent->order, sent->requested++, range,
                        splices ? shard->segment : NULL, first_row_of(drive, shard));
    return true;
}

int collection_next_chunk(struct drive *drive, struct chunk *chunk, struct prong_error *err)
{
    *chunk = (struct chunk){.device = DEVICE_CSD};
    const struct read_request *request = spool_reader_collect(drive->spool_reader);
    return request ? accept_spooled_piece(drive, request, chunk, err)
                   : accept_direct_pieces(drive, chunk, err);
}
