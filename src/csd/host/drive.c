#include "src/csd/host/drive.h"

#include "mpi/agree.h"
#include "src/base/clock.h"
#include "src/base/stop.h"
#include "src/csd/host/link.h"

#include <stdlib.h>

/* A longer gap between two polls means that the rank itself was delayed or suspended. */
static const double max_poll_gap_seconds = 0.25;
/* A read that has taken this long shows a slow link before it has ended. */
static const double slow_read_seconds = 0.1;

/* A shard that has been sent to the agent. Its pieces are made, requested from the spool reader and
 * collected in order, so a count gives the progress of each stage. */
struct sent_shard {
    struct shard_order order;
    struct shard *shard;
    int64_t pieces, made, requested, collected;
    int64_t unmade_samples;
    struct sent_shard *next;
    bool is_reported[]; /* the agent's threads may finish out of order */
};

struct drive {
    struct drive_config config;
    struct partition partition; /* the spool reader closes it */
    struct spool spool;
    struct link link;
    struct spool_reader *spool_reader;
    bool is_dropped;
    struct sent_shard *sent_shards;
    int64_t backlog;
    double last_poll, agent_wait_seconds, read_wait_seconds;
    struct rate_estimate agent_rate, read_rate;
    /* The host reads the spool more slowly than the agent fills it. A piece then counts as the
     * CSD's only once it is being read, so that the host never waits for the rest. */
    bool is_link_bound;
};

static void warn_of_drop(const struct drive_config *config, const struct prong_error *why)
{
    struct drive_stats *stats = config->stats;
    snprintf(stats->drop_reason, sizeof stats->drop_reason, "%.*s",
             (int)sizeof stats->drop_reason - 1, why->text);
    if (stop_signal()) /* a stop interrupts filling the partition, and may have killed the agent */
        return;
    log_warning(config->rank->log, "rank %d goes on without its %sCSD: %s",
                comm_rank(config->rank->comm), stats->is_emulated ? "emulated " : "", why->text);
}

static void remove_sent_shard(struct drive *drive, struct sent_shard **entry)
{
    struct sent_shard *sent = *entry;
    *entry = sent->next;
    drive->backlog -= sent->unmade_samples;
    free(sent);
}

static void drop(struct drive *drive, const struct prong_error *why)
{
    warn_of_drop(&drive->config, why);
    drive->is_dropped = true;
    link_kill(&drive->link);
    spool_reader_close_sink(drive->spool_reader);
    while (drive->sent_shards) {
        struct shard *shard = drive->sent_shards->shard;
        int64_t delivered = drive->sent_shards->collected * drive->spool.piece_samples;
        work_reserve(drive->config.work, &shard->item, MIN(shard->item.reserved, delivered));
        remove_sent_shard(drive, &drive->sent_shards);
    }
    dispatch_lose_csd(drive->config.dispatch);
}

static bool is_active(const struct drive *drive)
{
    return drive && !drive->is_dropped;
}

static struct placeholders placeholders_of(const struct rank *rank)
{
    return (struct placeholders){.rank = comm_rank(rank->comm),
                                 .local_rank = placement_local_rank(rank->placement)};
}

static int open_partition(struct drive *drive, const struct pack_name *pack,
                          struct prong_error *err)
{
    const struct rank *rank = drive->config.rank;
    const struct job *job = rank->job;
    int result = partition_open(&drive->partition, rank, pack, placeholders_of(rank), err);
    if (result == 0) {
        drive->spool = spool_layout((int64_t)job->pipeline.store.sample_bytes, job->batch_size);
        snprintf(drive->spool.folder, sizeof drive->spool.folder, "%s", drive->partition.spool);
        drive->spool_reader = spool_reader_start(&drive->partition, &drive->spool, &rank->kernels,
                                                 drive->config.work, drive->config.sink, err);
    }
    if (drive->spool_reader)
        return 0;
    partition_close(&drive->partition);
    return result < 0 ? fail_in(err, "csd.partition") : -1;
}

struct drive *drive_open(const struct drive_config *config, const struct pack_name *pack)
{
    const struct csd_settings *csd = &config->rank->job->csd;
    if (!csd->partition ||
        (csd->per_node && placeholders_of(config->rank).local_rank >= csd->per_node))
        return NULL;
    *config->stats = (struct drive_stats){.is_configured = true, .is_emulated = !csd->launch};
    struct prong_error err;
    struct drive *drive = calloc(1, sizeof *drive);
    if (drive)
        drive->config = *config;
    if ((drive ? open_partition(drive, pack, &err) : fail_memory(&err)) == 0)
        return drive;
    warn_of_drop(config, &err);
    free(drive);
    return NULL;
}

void drive_launch(struct drive *drive)
{
    if (!drive)
        return;
    const struct drive_config *config = &drive->config;
    const struct job *job = config->rank->job;
    struct prong_error err;
    if (link_open(&drive->link, job, &drive->partition, &drive->spool,
                  placeholders_of(config->rank), &err) < 0) {
        drop(drive, &err);
        return;
    }
    config->stats->threads = drive->link.threads;
    dispatch_add_csd(config->dispatch,
                     (job->csd.spool_mib << 20) / spool_shard_bytes(&drive->spool, job->batch_size),
                     2 * drive->spool.piece_samples * drive->link.threads);
    drive->last_poll = clock_now();
}

void drive_stop(struct drive *drive)
{
    if (!drive)
        return;
    link_close(&drive->link);
    spool_reader_stop(drive->spool_reader);
    while (drive->sent_shards)
        remove_sent_shard(drive, &drive->sent_shards);
    free(drive);
}

static int send_shard(struct drive *drive, struct shard *shard, struct prong_error *err)
{
    struct drive_stats *stats = drive->config.stats;
    int64_t pieces = spool_pieces(&drive->spool, shard->item.count);
    struct sent_shard *added = calloc(1, sizeof *added + (size_t)pieces * sizeof(bool));
    if (!added)
        return fail_memory(err);
    added->order = (struct shard_order){.number = stats->shards++,
                                        .epoch = shard->item.epoch,
                                        .first_position = shard->item.first_position,
                                        .count = shard->item.count};
    added->shard = shard;
    added->pieces = pieces;
    added->unmade_samples = shard->item.count;
    drive->backlog += shard->item.count;
    struct sent_shard **end = &drive->sent_shards;
    while (*end)
        end = &(*end)->next;
    *end = added;
    return link_send(&drive->link, MESSAGE_ORDER, added->order, err);
}

void drive_submit(struct drive *drive, struct shard *shard)
{
    struct prong_error err;
    if (is_active(drive) && send_shard(drive, shard, &err) < 0)
        drop(drive, &err);
}

static int release_shard(struct drive *drive, struct sent_shard **entry, struct prong_error *err)
{
    struct shard_order order = (*entry)->order;
    const struct shard *shard = (*entry)->shard;
    drive->config.stats->overdue_shards +=
        shard->item.reserved < shard->item.count && !shard->claimed->is_shared;
    remove_sent_shard(drive, entry);
    return link_send(&drive->link, MESSAGE_RELEASE, order, err);
}

void drive_remove_shard(struct drive *drive, const struct shard *shard)
{
    struct prong_error err;
    if (!is_active(drive))
        return;
    struct sent_shard **entry = &drive->sent_shards;
    while (*entry && (*entry)->shard != shard)
        entry = &(*entry)->next;
    if (*entry && release_shard(drive, entry, &err) < 0)
        drop(drive, &err);
}

int64_t drive_backlog(const struct drive *drive)
{
    if (!drive || !drive->is_link_bound)
        return drive ? drive->backlog : 0;
    int64_t samples = 0;
    for (const struct sent_shard *sent = drive->sent_shards; sent; sent = sent->next)
        samples += MAX(sent->order.count - sent->requested * drive->spool.piece_samples, 0);
    return samples;
}

int64_t drive_ready_samples(const struct drive *drive)
{
    int64_t samples = 0;
    for (const struct sent_shard *sent = drive ? drive->sent_shards : NULL; sent; sent = sent->next)
        if (sent->shard->pending_segment >= 0)
            samples +=
                MAX(sent->shard->item.reserved - sent->requested * drive->spool.piece_samples, 0);
    return samples;
}

/* Stops the workers from making the pieces that the rank expects from the CSD. */
static void reserve_pieces(struct drive *drive, const struct sent_shard *sent)
{
    int64_t pieces = drive->is_link_bound ? sent->requested : sent->made;
    work_reserve(drive->config.work, &sent->shard->item, pieces * drive->spool.piece_samples);
}

static void update_link_bound(struct drive *drive)
{
    bool is_slower = drive->read_rate.seconds > 0 &&
                     rate_estimate_get(&drive->read_rate) < rate_estimate_get(&drive->agent_rate);
    bool is_bound = is_slower || drive->read_wait_seconds > slow_read_seconds;
    if (is_bound == drive->is_link_bound)
        return;
    drive->is_link_bound = is_bound;
    for (const struct sent_shard *sent = drive->sent_shards; sent; sent = sent->next)
        reserve_pieces(drive, sent);
}

static void add_to_estimate(const struct drive *drive, struct rate_estimate *estimate,
                            int64_t samples, double seconds)
{
    rate_estimate_add(estimate, samples, seconds,
                      TIMED_SHARDS * drive->config.rank->job->batch_size);
}

static struct sent_shard *find_sent_shard(const struct drive *drive, int64_t number)
{
    struct sent_shard *found = drive->sent_shards;
    while (found && found->order.number != number)
        found = found->next;
    return found;
}

static void update_peak_spool_bytes(struct drive *drive)
{
    int64_t pieces = 0;
    for (const struct sent_shard *sent = drive->sent_shards; sent; sent = sent->next)
        pieces += sent->made;
    int64_t *peak = &drive->config.stats->peak_spool_bytes;
    *peak = MAX(*peak, pieces * spool_piece_bytes(&drive->spool));
}

static int handle_piece_report(struct drive *drive, const struct piece_report *report,
                               struct prong_error *err)
{
    struct sent_shard *sent = find_sent_shard(drive, report->order);
    if (report->samples < 1 || report->samples > drive->spool.piece_samples ||
        report->nanoseconds < 0 ||
        (sent &&
         (report->piece < 0 || report->piece >= sent->pieces || sent->is_reported[report->piece])))
        return fail_with(err, "the agent reported a piece that it was not asked for");
    double seconds = (double)report->nanoseconds * 1e-9 / (double)drive->link.threads;
    drive->config.stats->busy_seconds += seconds;
    add_to_estimate(drive, &drive->agent_rate, report->samples, seconds);
    if (drive->read_rate.seconds > 0)
        seconds = MAX(seconds, (double)report->samples / rate_estimate_get(&drive->read_rate));
    dispatch_time_csd(drive->config.dispatch, report->samples, seconds);
    drive->agent_wait_seconds = 0;
    if (!sent) /* the host has finished that shard meanwhile */
        return 0;

    struct shard *shard = sent->shard;
    int64_t samples = spool_piece_range(&drive->spool, shard->item.count, report->piece).count;
    sent->unmade_samples -= samples;
    drive->backlog -= samples;
    sent->is_reported[report->piece] = true;
    while (sent->made < sent->pieces && sent->is_reported[sent->made])
        sent->made++;
    reserve_pieces(drive, sent);
    shard->claimed->is_spooled = sent->made == sent->pieces;
    update_peak_spool_bytes(drive);
    return 0;
}

static int check_timeouts(struct drive *drive, struct prong_error *err)
{
    double now = clock_now(), elapsed = MIN(now - drive->last_poll, max_poll_gap_seconds);
    drive->last_poll = now;
    drive->agent_wait_seconds += drive->backlog ? elapsed : 0;
    drive->read_wait_seconds += spool_reader_is_reading(drive->spool_reader) ? elapsed : 0;
    double timeout = drive->link.timeout;
    if (drive->agent_wait_seconds > timeout)
        return fail_with(err,
                         "the agent has made nothing for %g s; if it is merely slow, raise "
                         "csd.timeout",
                         timeout);
    if (drive->read_wait_seconds > timeout)
        return fail_with(err, "a read from %s has hung for %g s; check the drive's mount",
                         drive->spool.folder, timeout);
    return 0;
}

void drive_poll(struct drive *drive)
{
    if (!is_active(drive))
        return;
    struct prong_error err;
    struct piece_report report;
    int result;
    do
        result = link_poll(&drive->link, &report, &err);
    while (result > 0 && handle_piece_report(drive, &report, &err) == 0);
    if (result != 0 || check_timeouts(drive, &err) < 0)
        drop(drive, &err);
    update_link_bound(drive);
}

/* Takes the metadata of a piece that has been read, and gives its chunk. */
static int accept_piece(struct drive *drive, struct read_request *request, struct chunk *chunk,
                        struct prong_error *err)
{
    if (request->result < 0) {
        *err = request->error;
        return -1;
    }
    const struct dataset *dataset = &drive->config.rank->dataset;
    struct sent_shard *sent = find_sent_shard(drive, request->order.number);
    struct shard *shard = sent->shard;
    struct piece_range range = spool_piece_range(&drive->spool, shard->item.count, request->index);
    for (int64_t i = request->chunk.range.first - range.first; i < range.count; i++) {
        const struct sample_info *info = &request->piece->info[i];
        shard->metadata[range.first + i] = info->metadata;
        file_notes_add_orientation(drive->config.notes, info->metadata.id, info->orientation);
        if (info->metadata.valid)
            continue;
        if (info->bad_id < 0 || info->bad_id >= dataset->catalog.count)
            return fail_with(err, "the agent named an image that the dataset does not have");
        if (bad_files_add(&drive->config.notes->bad, info->bad_id, info->bad_reason, err) < 0)
            return -1;
    }
    sent->collected++;
    add_to_estimate(drive, &drive->read_rate, range.count, request->waiting_seconds);
    drive->read_wait_seconds = 0;
    drive->config.stats->spool_bytes_read += range.count * drive->spool.sample_bytes;
    *chunk = request->chunk;
    return 0;
}

static bool request_piece(struct drive *drive, struct sent_shard *sent)
{
    struct shard *shard = sent->shard;
    int64_t requested_samples = sent->requested * drive->spool.piece_samples;
    if (shard->pending_segment < 0 || sent->requested == sent->made ||
        !spool_reader_has_room(drive->spool_reader))
        return false;
    if (drive->is_link_bound)
        work_reserve(drive->config.work, &shard->item,
                     requested_samples + drive->spool.piece_samples);
    if (shard->item.reserved <= requested_samples) /* the host has taken the rest */
        return false;
    /* The host may have taken the start of the piece. It can take no more of it now. */
    struct piece_range piece = spool_piece_range(&drive->spool, shard->item.count, sent->requested);
    int64_t first = MAX(piece.first, shard->item.count - shard->item.reserved);
    spool_reader_submit(drive->spool_reader, &sent->order, sent->requested++,
                        (struct sample_range){.item = &shard->item,
                                              .first = first,
                                              .count = piece.first + piece.count - first});
    return true;
}

/* Requests the pieces whose segments are open, and releases the shards that need no more from the
 * agent. */
static int request_pieces(struct drive *drive, struct prong_error *err)
{
    int64_t piece_samples = drive->spool.piece_samples;
    for (struct sent_shard **entry = &drive->sent_shards; *entry;) {
        struct sent_shard *sent = *entry;
        struct shard *shard = sent->shard;
        if (request_piece(drive, sent))
            continue;
        bool needs_no_more =
            shard->item.was_added && sent->collected * piece_samples >= shard->item.reserved &&
            work_reserve(drive->config.work, &shard->item, shard->item.reserved) == 0;
        if (!needs_no_more)
            entry = &sent->next;
        else if (release_shard(drive, entry, err) < 0)
            return -1;
    }
    return 0;
}

bool drive_collect(struct drive *drive, struct chunk *chunk)
{
    if (!is_active(drive))
        return false;
    struct prong_error err;
    struct read_request *request = spool_reader_collect(drive->spool_reader);
    if ((request ? accept_piece(drive, request, chunk, &err) : request_pieces(drive, &err)) < 0)
        drop(drive, &err);
    return request && !drive->is_dropped;
}
