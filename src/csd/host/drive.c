#include "src/csd/host/drive.h"

#include "mpi/agree.h"
#include "src/base/clock.h"
#include "src/base/stop.h"
#include "src/csd/host/link.h"
#include "src/csd/host/spool_reader.h"

#include <stdlib.h>

/* A longer gap between two looks means that the rank itself was held up, or suspended. */
static const double longest_look_seconds = 0.25;
/* A read that has taken this long shows a slow link before it has ended. */
static const double slow_read_seconds = 0.1;

/* A shard with the agent. Its pieces are made, asked of the spool reader and collected in their
 * order, so a count says how far each has come. */
struct consignment {
    struct shard_order order;
    struct shard *shard;
    int64_t pieces, made, asked, collected;
    int64_t unmade_samples;
    struct consignment *next;
    bool is_reported[]; /* the agent's threads may finish out of order */
};

struct drive {
    struct drive_parts parts;
    struct partition partition; /* the spool reader closes it */
    struct spool spool;
    struct link link;
    struct spool_reader *spool_reader;
    bool is_dropped;
    struct consignment *consignments;
    int64_t backlog;
    double last_look, agent_awaited_seconds, spool_reader_awaited_seconds;
    struct rate_estimate making, reading;
    /* The host reads the spool more slowly than the agent fills it. A piece then counts as the
     * CSD's only once it is being read, so that the host never waits for the rest. */
    bool is_link_bound;
};

static void warn_of_drop(const struct drive_parts *parts, const struct prong_error *why)
{
    struct drive_record *record = parts->record;
    snprintf(record->drop_reason, sizeof record->drop_reason, "%.*s",
             (int)sizeof record->drop_reason - 1, why->text);
    if (stop_signal()) /* which ends the filling of a partition, and may have reached the agent */
        return;
    log_warning(parts->rank->log, "rank %d goes on without its %sCSD: %s",
                comm_rank(parts->rank->comm), record->is_emulated ? "emulated " : "", why->text);
}

static void remove_consignment(struct drive *drive, struct consignment **link)
{
    struct consignment *consignment = *link;
    *link = consignment->next;
    drive->backlog -= consignment->unmade_samples;
    free(consignment);
}

static void drop(struct drive *drive, const struct prong_error *why)
{
    warn_of_drop(&drive->parts, why);
    drive->is_dropped = true;
    link_cut(&drive->link);
    while (drive->consignments) {
        struct shard *shard = drive->consignments->shard;
        int64_t delivered = drive->consignments->collected * drive->spool.piece_samples;
        work_reserve(drive->parts.work, &shard->item, MIN(shard->item.reserved, delivered));
        remove_consignment(drive, &drive->consignments);
    }
    dispatch_lose_csd(drive->parts.dispatch);
}

static bool is_working(const struct drive *drive)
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
    const struct rank *rank = drive->parts.rank;
    const struct job *job = rank->job;
    int result = partition_open(&drive->partition, rank, pack, placeholders_of(rank), err);
    if (result == 0) {
        drive->spool = spool_layout((int64_t)job->pipeline.store.sample_bytes, job->batch_size);
        snprintf(drive->spool.folder, sizeof drive->spool.folder, "%s", drive->partition.spool);
        drive->spool_reader = spool_reader_start(&drive->partition, &drive->spool, &rank->kernels,
                                                 drive->parts.work, err);
    }
    if (drive->spool_reader)
        return 0;
    partition_close(&drive->partition);
    return result < 0 ? fail_in(err, "csd.partition") : -1;
}

struct drive *drive_open(const struct drive_parts *parts, const struct pack_name *pack)
{
    const struct csd_settings *csd = &parts->rank->job->csd;
    if (!csd->partition ||
        (csd->per_node && placeholders_of(parts->rank).local_rank >= csd->per_node))
        return NULL;
    *parts->record = (struct drive_record){.is_wanted = true, .is_emulated = !csd->launch};
    struct prong_error err;
    struct drive *drive = calloc(1, sizeof *drive);
    if (drive)
        drive->parts = *parts;
    if ((drive ? open_partition(drive, pack, &err) : fail_memory(&err)) == 0)
        return drive;
    warn_of_drop(parts, &err);
    free(drive);
    return NULL;
}

void drive_launch(struct drive *drive)
{
    if (!drive)
        return;
    const struct drive_parts *parts = &drive->parts;
    const struct job *job = parts->rank->job;
    struct prong_error err;
    if (link_open(&drive->link, job, &drive->partition, &drive->spool, placeholders_of(parts->rank),
                  &err) < 0) {
        drop(drive, &err);
        return;
    }
    parts->record->threads = drive->link.threads;
    dispatch_add_csd(parts->dispatch,
                     (job->csd.spool_mib << 20) / spool_shard_bytes(&drive->spool, job->batch_size),
                     2 * drive->spool.piece_samples * drive->link.threads);
    drive->last_look = clock_now();
}

void drive_stop(struct drive *drive)
{
    if (!drive)
        return;
    link_close(&drive->link);
    spool_reader_stop(drive->spool_reader);
    while (drive->consignments)
        remove_consignment(drive, &drive->consignments);
    free(drive);
}

static int add_consignment(struct drive *drive, struct shard *shard, struct prong_error *err)
{
    struct drive_record *record = drive->parts.record;
    int64_t pieces = spool_pieces(&drive->spool, shard->item.count);
    struct consignment *added = calloc(1, sizeof *added + (size_t)pieces * sizeof(bool));
    if (!added)
        return fail_memory(err);
    added->order = (struct shard_order){.number = record->shards++,
                                        .epoch = shard->item.epoch,
                                        .first_position = shard->item.first_position,
                                        .count = shard->item.count};
    added->shard = shard;
    added->pieces = pieces;
    added->unmade_samples = shard->item.count;
    drive->backlog += shard->item.count;
    struct consignment **end = &drive->consignments;
    while (*end)
        end = &(*end)->next;
    *end = added;
    return link_send(&drive->link, MESSAGE_ORDER, added->order, err);
}

void drive_order(struct drive *drive, struct shard *shard)
{
    struct prong_error err;
    if (is_working(drive) && add_consignment(drive, shard, &err) < 0)
        drop(drive, &err);
}

static int release(struct drive *drive, struct consignment **link, struct prong_error *err)
{
    struct shard_order order = (*link)->order;
    const struct shard *shard = (*link)->shard;
    drive->parts.record->overdue_shards +=
        shard->item.reserved < shard->item.count && !shard->ticket->is_shared;
    remove_consignment(drive, link);
    return link_send(&drive->link, MESSAGE_RELEASE, order, err);
}

void drive_forget(struct drive *drive, const struct shard *shard)
{
    struct prong_error err;
    if (!is_working(drive))
        return;
    struct consignment **link = &drive->consignments;
    while (*link && (*link)->shard != shard)
        link = &(*link)->next;
    if (*link && release(drive, link, &err) < 0)
        drop(drive, &err);
}

int64_t drive_backlog(const struct drive *drive)
{
    if (!drive || !drive->is_link_bound)
        return drive ? drive->backlog : 0;
    int64_t samples = 0;
    for (const struct consignment *each = drive->consignments; each; each = each->next)
        samples += MAX(each->order.count - each->asked * drive->spool.piece_samples, 0);
    return samples;
}

int64_t drive_ready(const struct drive *drive)
{
    int64_t samples = 0;
    for (const struct consignment *each = drive ? drive->consignments : NULL; each;
         each = each->next)
        if (each->shard->pending_segment >= 0)
            samples +=
                MAX(each->shard->item.reserved - each->asked * drive->spool.piece_samples, 0);
    return samples;
}

/* Keeps the workers off the pieces that the rank counts on. */
static void reserve_pieces(struct drive *drive, const struct consignment *consignment)
{
    int64_t pieces = drive->is_link_bound ? consignment->asked : consignment->made;
    work_reserve(drive->parts.work, &consignment->shard->item, pieces * drive->spool.piece_samples);
}

static void judge_link(struct drive *drive)
{
    bool is_slower = drive->reading.seconds > 0 &&
                     rate_estimate_get(&drive->reading) < rate_estimate_get(&drive->making);
    bool is_bound = is_slower || drive->spool_reader_awaited_seconds > slow_read_seconds;
    if (is_bound == drive->is_link_bound)
        return;
    drive->is_link_bound = is_bound;
    for (const struct consignment *each = drive->consignments; each; each = each->next)
        reserve_pieces(drive, each);
}

static void add_to_estimate(const struct drive *drive, struct rate_estimate *estimate,
                            int64_t samples, double seconds)
{
    rate_estimate_add(estimate, samples, seconds,
                      TIMED_SHARDS * drive->parts.rank->job->batch_size);
}

static struct consignment *find_consignment(const struct drive *drive, int64_t number)
{
    struct consignment *found = drive->consignments;
    while (found && found->order.number != number)
        found = found->next;
    return found;
}

static void note_spool_size(struct drive *drive)
{
    int64_t pieces = 0;
    for (const struct consignment *each = drive->consignments; each; each = each->next)
        pieces += each->made;
    int64_t *peak = &drive->parts.record->peak_spool_bytes;
    *peak = MAX(*peak, pieces * spool_piece_bytes(&drive->spool));
}

static int hear_piece(struct drive *drive, const struct piece_report *news, struct prong_error *err)
{
    struct consignment *consignment = find_consignment(drive, news->order);
    if (news->samples < 1 || news->samples > drive->spool.piece_samples || news->nanoseconds < 0 ||
        (consignment && (news->piece < 0 || news->piece >= consignment->pieces ||
                         consignment->is_reported[news->piece])))
        return fail_with(err, "the agent reported a piece that it was not asked for");
    double seconds = (double)news->nanoseconds * 1e-9 / (double)drive->link.threads;
    drive->parts.record->busy_seconds += seconds;
    add_to_estimate(drive, &drive->making, news->samples, seconds);
    if (drive->reading.seconds > 0)
        seconds = MAX(seconds, (double)news->samples / rate_estimate_get(&drive->reading));
    dispatch_time_csd(drive->parts.dispatch, news->samples, seconds);
    drive->agent_awaited_seconds = 0;
    if (!consignment) /* the host has finished that shard meanwhile */
        return 0;

    struct shard *shard = consignment->shard;
    int64_t samples = spool_piece_range(&drive->spool, shard->item.count, news->piece).count;
    consignment->unmade_samples -= samples;
    drive->backlog -= samples;
    consignment->is_reported[news->piece] = true;
    while (consignment->made < consignment->pieces && consignment->is_reported[consignment->made])
        consignment->made++;
    reserve_pieces(drive, consignment);
    shard->ticket->is_spooled = consignment->made == consignment->pieces;
    note_spool_size(drive);
    return 0;
}

static int watch_time(struct drive *drive, struct prong_error *err)
{
    double now = clock_now(), passed = MIN(now - drive->last_look, longest_look_seconds);
    drive->last_look = now;
    drive->agent_awaited_seconds += drive->backlog ? passed : 0;
    drive->spool_reader_awaited_seconds +=
        spool_reader_is_awaited(drive->spool_reader) ? passed : 0;
    double timeout = drive->link.timeout;
    if (drive->agent_awaited_seconds > timeout)
        return fail_with(err,
                         "the agent has made nothing for %g s; if it is merely slow, raise "
                         "csd.timeout",
                         timeout);
    if (drive->spool_reader_awaited_seconds > timeout)
        return fail_with(err, "a read from %s has hung for %g s; check the drive's mount",
                         drive->spool.folder, timeout);
    return 0;
}

void drive_poll(struct drive *drive)
{
    if (!is_working(drive))
        return;
    struct prong_error err;
    struct piece_report news;
    int result;
    do
        result = link_poll(&drive->link, &news, &err);
    while (result > 0 && hear_piece(drive, &news, &err) == 0);
    if (result != 0 || watch_time(drive, &err) < 0)
        drop(drive, &err);
    judge_link(drive);
}

/* Where the host has come to meet the agent, only the part that it has not taken counts. */
static int unpack(struct drive *drive, struct read_request *request, struct chunk *chunk,
                  struct prong_error *err)
{
    if (request->result < 0) {
        *err = request->error;
        return -1;
    }
    const struct dataset *dataset = &drive->parts.rank->dataset;
    struct consignment *consignment = find_consignment(drive, request->order.number);
    struct shard *shard = consignment->shard;
    struct piece_range range = spool_piece_range(&drive->spool, shard->item.count, request->index);
    int64_t skipped = MAX(shard->item.count - shard->item.reserved - range.first, 0);
    for (int64_t i = skipped; i < range.count; i++) {
        const struct sample_note *note = &request->piece->notes[i];
        shard->metadata[range.first + i] = note->metadata;
        file_notes_add_orientation(drive->parts.notes, note->metadata.id, note->orientation);
        if (note->metadata.valid)
            continue;
        if (note->bad_id < 0 || note->bad_id >= dataset->catalog.count)
            return fail_with(err, "the agent named an image that the dataset does not have");
        if (bad_files_add(&drive->parts.notes->bad, note->bad_id, note->bad_reason, err) < 0)
            return -1;
    }
    consignment->collected++;
    add_to_estimate(drive, &drive->reading, range.count, request->waiting_seconds);
    drive->spool_reader_awaited_seconds = 0;
    drive->parts.record->spool_bytes_read += range.count * drive->spool.sample_bytes;
    uint8_t *images = spool_piece_images(&drive->spool, request->piece);
    *chunk = (struct chunk){.range = {.item = &shard->item,
                                      .first = range.first + skipped,
                                      .count = range.count - skipped},
                            .images = images + skipped * drive->spool.sample_bytes,
                            .device = DEVICE_CSD};
    return 0;
}

static bool ask_for_piece(struct drive *drive, struct consignment *consignment)
{
    struct shard *shard = consignment->shard;
    int64_t asked_samples = consignment->asked * drive->spool.piece_samples;
    if (shard->pending_segment < 0 || consignment->asked == consignment->made ||
        !spool_reader_has_room(drive->spool_reader))
        return false;
    if (drive->is_link_bound)
        work_reserve(drive->parts.work, &shard->item, asked_samples + drive->spool.piece_samples);
    if (shard->item.reserved <= asked_samples) /* the host has taken the rest */
        return false;
    spool_reader_ask(drive->spool_reader, &consignment->order, consignment->asked++);
    return true;
}

/* Asks for the pieces whose segments are open, and frees the agent of shards that need no more. */
static int send_for_pieces(struct drive *drive, struct prong_error *err)
{
    int64_t piece_samples = drive->spool.piece_samples;
    for (struct consignment **link = &drive->consignments; *link;) {
        struct consignment *each = *link;
        struct shard *shard = each->shard;
        if (ask_for_piece(drive, each))
            continue;
        bool has_met = shard->item.was_added &&
                       each->collected * piece_samples >= shard->item.reserved &&
                       work_reserve(drive->parts.work, &shard->item, shard->item.reserved) == 0;
        if (!has_met)
            link = &each->next;
        else if (release(drive, link, err) < 0)
            return -1;
    }
    return 0;
}

bool drive_collect(struct drive *drive, struct chunk *chunk)
{
    if (!is_working(drive))
        return false;
    struct prong_error err;
    struct read_request *request = spool_reader_collect(drive->spool_reader);
    if ((request ? unpack(drive, request, chunk, &err) : send_for_pieces(drive, &err)) < 0)
        drop(drive, &err);
    return request && !drive->is_dropped;
}
