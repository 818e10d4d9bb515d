#include "src/run/devices.h"

#include "mpi/agree.h"
#include "src/base/activity.h"
#include "src/run/suspect_segments.h"

#include <stdlib.h>

static void bind_worker(void *context, int index)
{
    const struct devices *devices = context;
    placement_bind_worker(devices->rank->placement, index);
}

static int note_sample(void *context, struct work_item *item, int64_t index,
                       const struct sampler *sampler, struct prong_error *err)
{
    (void)item;
    (void)index;
    const struct devices *devices = context;
    return file_notes_add_sample(devices->notes, sampler, err);
}

static int place_range(void *context, struct sample_range range, struct sample_places *out,
                       struct prong_error *err)
{
    const struct devices *devices = context;
    return shard_writer_place(devices->claims->writer, range, out, err);
}

static int place_download(void *context, struct sample_range range, uint8_t **out,
                          struct prong_error *err)
{
    struct devices *devices = context;
    struct output_file *file = segment_kept_file(shard_of(range.item)->segment);
    const struct store *store = devices->claims->writer->spec->store;
    struct sample_places places = {0};
    /* The device downloads whole slots. */
    if (file && store->view->bytes == store->sample_bytes &&
        shard_writer_place(devices->claims->writer, range, &places, err) < 0)
        return -1;
    *out = places.view[0];
    if (*out && !registered_files_ensure(&devices->registered, file, devices->rank->accelerator))
        *out = NULL;
    return 0;
}

static void release_range(void *context, struct sample_range range)
{
    const struct devices *devices = context;
    shard_writer_release(devices->claims->writer, range);
}

static int note_unchecked(void *context, struct work_item *item, struct prong_error *err)
{
    const struct devices *devices = context;
    const struct work_plan *work_plan = devices->claims->dispatch.work_plan;
    return suspect_segments_add(devices->rank->suspects,
                                work_plan->pending_segment[shard_of(item)->pending_segment].segment,
                                err);
}

/* At once, since a device that gives wrong bytes may go on to hang. */
static void save_suspects(void *context, const struct prong_error *err)
{
    (void)err;
    const struct devices *devices = context;
    suspect_segments_save(devices->rank->suspects);
}

static int write_chunk(void *context, const struct chunk *chunk, struct prong_error *err)
{
    const struct devices *devices = context;
    return shard_writer_write(devices->claims->writer, chunk, err);
}

static int finish_shard(void *context, struct work_item *item, struct prong_error *err)
{
    const struct devices *devices = context;
    return shard_writer_finish(devices->claims->writer, item, err);
}

static struct engine *start_engine(struct devices *devices, struct prong_error *err)
{
    const struct rank *rank = devices->rank;
    const char *slowdown = getenv("PRONG_TEST_SLOWDOWN");
    struct engine_config config = {.pipeline = &rank->job->pipeline,
                                   .dataset = &rank->dataset,
                                   .kernels = &rank->kernels,
                                   .accelerator = rank->accelerator,
                                   .check = &rank->suspects->check,
                                   .queue = devices->claims->work,
                                   .hooks = {.worker_started = bind_worker,
                                             .sample_chosen = note_sample,
                                             .unchecked_batch = note_unchecked,
                                             .worker_failed = save_suspects,
                                             .context = devices},
                                   .log = rank->log,
                                   .threads = placement_threads(rank->placement),
                                   .batch_size = rank->job->batch_size,
                                   .reads_ahead = true,
                                   .slowdown = slowdown ? strtod(slowdown, NULL) : 1};
    shard_writer_configure(devices->claims->writer, &config);
    if (!config.delivers_chunks) {
        config.hooks.place_range = place_range;
        config.hooks.release_range = release_range;
        config.hooks.place_download = place_download;
        config.hooks.write_chunk = write_chunk;
        config.hooks.item_done = finish_shard;
    }
    return engine_start(&config, err);
}

void devices_start(struct devices *devices, const struct pack_name *csd_pack)
{
    const struct rank *rank = devices->rank;
    struct claims *claims = devices->claims;
    struct prong_error err;
    activity_long("preparing", rank->job->csd.partition ? "its CSD's partition" : "its workers");
    claims->drive = drive_open(
        &(struct drive_config){
            .rank = rank,
            .work = claims->work,
            .dispatch = &claims->dispatch,
            .notes = devices->notes,
            .sink = {.write = shard_writer_is_direct(devices->claims->writer) ? write_chunk : NULL,
                     .context = devices},
            .stats = &devices->stats->drive},
        csd_pack);
    /* Filling a partition can take long, so the ranks wait for each other here. That must not count
     * as staging time, and an agent that was already running would think that its rank had died. */
    agree(rank->comm, 0, &err);
    drive_launch(claims->drive);
    claims->engine = start_engine(devices, &err);
    if (!claims->engine)
        work_fail(claims->work, &err);
}

void devices_stop(struct devices *devices)
{
    struct claims *claims = devices->claims;
    devices->stats->workers = engine_stop(claims->engine);
    activity_long("ending", "its CSD");
    drive_stop(claims->drive);
}
