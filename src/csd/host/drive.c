#include "src/csd/host/drive.h"

#include "mpi/agree.h"
#include "src/base/clock.h"
#include "src/base/stop.h"
#include "src/csd/host/collection.h"

#include <stdlib.h>

/* A longer gap between two polls means that the rank itself was delayed or suspended. */
static const double max_poll_gap_seconds = 0.25;
/* A read that has taken this long shows a slow link before it has ended. */
static const double slow_read_seconds = 0.1;

static void warn_of_drop(const struct drive_config *config, const struct prong_error *why)
{
    struct drive_stats *stats = config->stats;
    snprintf(stats->drop_reason, sizeof stats->drop_reason, "%.*s",
             (int)sizeof stats->drop_reason - 1, why->text);
    /* A stop interrupts filling the partition, and may have killed the agent. */
    if (stop_signal() || work_has_failed(config->work))
        return;
    log_warning(config->rank->log, "rank %d goes on without its %sCSD: %s",
                comm_rank(config->rank->comm), stats->is_emulated ? "emulated " : "", why->text);
}

static void remove_sent_shard(struct drive *drive, struct sent_shard **entry)
{
    struct sent_shard *sent = *entry;
    *entry = sent->next;
    drive->backlog -= sent->unmade_samples;
    sent_shard_free(sent);
}

static void drop(struct drive *drive, const struct prong_error *why)
{
    warn_of_drop(&drive->config, why);
    drive->is_dropped = true;
    link_kill(&drive->link);
    spool_reader_close_sink(drive->spool_reader);
    grants_abandon(&drive->grants);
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
    if (spool_check_size(job, err) < 0) /* again, now that the size of a sample is settled */
        return -1;
    int result = partition_open(&drive->partition, rank, pack, placeholders_of(rank), err);
    if (result == 0) {
        drive->spool = spool_layout((int64_t)job->pipeline.store.sample_bytes, job->batch_size);
        snprintf(drive->spool.folder, sizeof drive->spool.folder, "%s", drive->partition.spool);
        drive->spool_reader =
            spool_reader_start(&drive->partition, &drive->spool, &job->pipeline.store,
                               &rank->kernels, drive->config.work, drive->config.sink, err);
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
    config->stats->is_configured = true;
    config->stats->is_emulated = !csd->launch;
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

static void refuse_grants(const struct drive *drive, const char *reason, const char *advice)
{
    struct drive_stats *stats = drive->config.stats;
    snprintf(stats->why_not_direct, sizeof stats->why_not_direct, "%.600s%s", reason, advice);
}

/* Starts the agent, and finds out whether it can write to the output. */
static int open_link(struct drive *drive, struct prong_error *err)
{
    const struct job *job = drive->config.rank->job;
    struct placeholders values = placeholders_of(drive->config.rank);
    struct grants *grants = &drive->grants;
    if (!drive->config.sink.write)
        refuse_grants(drive, "the output is written through HDF5", "");
    else if (grants_begin_probe(grants, job, values, err) < 0)
        refuse_grants(drive, err->text, "");
    if (link_open(&drive->link, job, &drive->partition, &drive->spool, grants->probe_on_drive,
                  values, err) < 0)
        return -1;
    if (*grants->probe && grants_end_probe(grants, err) < 0) {
        if (*drive->link.why_unanswered)
            refuse_grants(drive, drive->link.why_unanswered,
                          "; if the drive has the output folder, set csd.output_on_drive");
        else
            refuse_grants(drive, err->text, "");
    }
    drive->may_grant = grants->access != ACCESS_NONE;
    return 0;
}

void drive_launch(struct drive *drive)
{
    if (!drive)
        return;
    const struct drive_config *config = &drive->config;
    const struct job *job = config->rank->job;
    struct prong_error err;
    if (open_link(drive, &err) < 0) {
        drop(drive, &err);
        return;
    }
    config->dispatch->csd_writes_to_segments = drive->may_grant;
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
    grants_abandon(&drive->grants);
    free(drive);
}

/* Returns true with a target if the rest of the shard can now go straight to its segment. */
static bool grant(struct drive *drive, struct sent_shard *sent, struct target *target)
{
    struct shard *shard = sent->shard;
    if (!drive->may_grant || !shard->segment || sent->was_offered || sent->made == sent->pieces)
        return false;
    sent->was_offered = true;
    if (!grants_add(&drive->grants, sent->order.number, shard, first_row_of(drive, shard), target))
        return false;
    /* In this order, a worker either sees the flag, or has its samples counted as taken. */
    shard->is_granted = true;
    int64_t untaken = work_reserve(drive->config.work, &shard->item, shard->item.reserved);
    target->first_sample = shard->item.count - shard->item.reserved - untaken;
    return true;
}

static int send_shard(struct drive *drive, struct shard *shard, struct prong_error *err)
{
    struct sent_shard *added =
        sent_shard_create(shard, drive->config.stats->shards++, &drive->spool);
    if (!added)
        return fail_memory(err);
    drive->backlog += shard->item.count;
    struct sent_shard **end = &drive->sent_shards;
    while (*end)
        end = &(*end)->next;
    *end = added;
    struct target target;
    return link_send(&drive->link, MESSAGE_ORDER, added->order,
                     grant(drive, added, &target) ? &target : NULL, err);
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
    grants_revoke(&drive->grants, order.number, shard->item.count - shard->item.reserved);
    return link_send(&drive->link, MESSAGE_RELEASE, order, NULL, err);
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

int64_t drive_first_held_segment(const struct drive *drive)
{
    return drive ? grants_first_segment(&drive->grants) : INT64_MAX;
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

static void update_peak_spool_bytes(struct drive *drive)
{
    int64_t pieces = 0;
    for (const struct sent_shard *sent = drive->sent_shards; sent; sent = sent->next)
        pieces += sent->spooled_pieces;
    int64_t *peak = &drive->config.stats->peak_spool_bytes;
    *peak = MAX(*peak, pieces * spool_piece_bytes(&drive->spool));
}

static int handle_piece_report(struct drive *drive, const struct message *message, const char *text,
                               struct prong_error *err)
{
    const struct piece_report *report = &message->piece;
    if (report->samples < 1 || report->samples > drive->spool.piece_samples ||
        report->nanoseconds < 0)
        return fail_with(err, "the agent reported a piece that it was not asked for");
    double seconds = (double)report->nanoseconds * 1e-9 / (double)drive->link.threads;
    drive->config.stats->busy_seconds += seconds;
    add_to_estimate(drive, &drive->agent_rate, report->samples, seconds);
    if (drive->read_rate.seconds > 0 && !message->text_bytes)
        seconds = MAX(seconds, (double)report->samples / rate_estimate_get(&drive->read_rate));
    dispatch_time_csd(drive->config.dispatch, report->samples, seconds);
    drive->agent_wait_seconds = 0;
    struct sent_shard *sent = find_sent_shard(drive, report->order);
    if (!sent) /* the host has finished that shard meanwhile */
        return 0;

    int64_t unmade = sent->unmade_samples;
    if (sent_shard_add_piece(sent, &drive->spool, &drive->config.rank->job->pipeline.store, message,
                             text, err) < 0)
        return -1;
    drive->backlog -= unmade - sent->unmade_samples;
    reserve_pieces(drive, sent);
    sent->shard->claimed->is_spooled = sent->made == sent->pieces;
    if (!message->text_bytes)
        update_peak_spool_bytes(drive);
    return 0;
}

static int handle_message(struct drive *drive, const struct message *message, const char *text,
                          struct prong_error *err)
{
    return message->type == MESSAGE_CLOSED
               ? grants_confirm(&drive->grants, message->order.number, message->order.count, err)
               : handle_piece_report(drive, message, text, err);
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
    struct message message;
    const char *text;
    int result;
    do
        result = link_poll(&drive->link, &message, &text, &err);
    while (result > 0 && handle_message(drive, &message, text, &err) == 0);
    if (result != 0 || check_timeouts(drive, &err) < 0)
        drop(drive, &err);
    update_link_bound(drive);
    drive->may_grant = grants_poll(&drive->grants);
}

/* Requests the spooled pieces and sends the targets of shards whose segments are open, and releases
 * the shards that need no more from the agent. */
static int request_pieces(struct drive *drive, struct prong_error *err)
{
    int64_t piece_samples = drive->spool.piece_samples;
    for (struct sent_shard **entry = &drive->sent_shards; *entry;) {
        struct sent_shard *sent = *entry;
        struct shard *shard = sent->shard;
        struct target target;
        if (grant(drive, sent, &target) &&
            link_send(&drive->link, MESSAGE_TARGET, sent->order, &target, err) < 0)
            return -1;
        if (collection_request_piece(drive, sent))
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
    int result = collection_next_chunk(drive, chunk, &err);
    if (result < 0 || (result == 0 && request_pieces(drive, &err) < 0))
        drop(drive, &err);
    return chunk->range.count > 0;
}
