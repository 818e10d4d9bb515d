/* prong.h: submitting batches, and waiting for them. */
#include "src/engine/api_workers.h"

#include "src/base/thread.h"
#include "src/engine/api_objects.h"
#include "src/engine/api_suspects.h"
#include "src/engine/order.h"

#include <stdlib.h>
#include <string.h>

/* The random numbers' counter has 48 bits for the position. */
#define MAX_POSITIONS (INT64_C(1) << 48)

struct prong_request {
    struct prong_engine *engine;
    const struct store *store;
    struct work_item item;
    struct sample_places places;
    struct buffer ids, metadata; /* the second only if the caller has no use for it */
    struct prong_request *next;
};

static void free_request(struct prong_request *request)
{
    struct prong_request **link = &request->engine->requests;
    while (*link != request)
        link = &(*link)->next;
    *link = request->next;
    api_release_fence(request->engine, &request->item);
    work_item_free_objects(&request->item);
    buffer_free(&request->ids);
    buffer_free(&request->metadata);
    free(request);
}

void api_end_requests(struct prong_engine *engine)
{
    api_stop_workers(engine);
    while (engine->requests)
        free_request(engine->requests);
}

int api_check_dataset(const struct prong_engine *engine, struct prong_error *err)
{
    if (!engine->dataset.catalog.count)
        return fail_argument(err, "the engine has no dataset; open it without PRONG_JOB_ONLY");
    return 0;
}

static int check_positions(const struct prong_engine *engine, const struct prong_batch *batch,
                           struct prong_error *err)
{
    int64_t images = engine->dataset.catalog.count;
    int64_t end =
        batch->ids ? MAX_POSITIONS : order_samples(&engine->job->pipeline, &engine->dataset);
    if (batch->count < 1)
        return fail_argument(err, "count must be at least 1, not %lld", (long long)batch->count);
    if (batch->first_position < 0 || batch->first_position > end - batch->count)
        return fail_argument(
            err, "a batch of %lld from position %lld does not lie within positions 0 to %lld",
            (long long)batch->count, (long long)batch->first_position, (long long)end - 1);
    for (int64_t i = 0; batch->ids && i < batch->count; i++)
        if (batch->ids[i] < 0 || batch->ids[i] >= images)
            return fail_argument(err, "ids[%lld] must be from 0 to %lld, not %lld", (long long)i,
                                 (long long)images - 1, (long long)batch->ids[i]);
    return 0;
}

static int check_destination(const struct prong_batch *batch, const struct store *store,
                             struct prong_error *err)
{
    if (!batch->destination ||
        batch->destination_bytes / store->sample_bytes < (size_t)batch->count)
        return fail_argument(
            err,
            "the destination has %zu bytes, and must hold %lld samples of %zu; see prong_describe",
            batch->destination ? batch->destination_bytes : 0, (long long)batch->count,
            store->sample_bytes);
    size_t alignment = MAX(store->value_bytes, store->mask_bytes ? sizeof(uint16_t) : 1);
    if ((uintptr_t)batch->destination % alignment)
        return fail_argument(err, "the destination must be aligned to %zu bytes", alignment);
    if (batch->is_on_gpu && !store_uses_whole_slot(store))
        return fail_argument(err, "is_on_gpu is set, but samples with masks, or whose sizes vary, "
                                  "are finished on the host; give host memory");
    return 0;
}

static int check_part(const char *name, const void *part, size_t alignment, struct prong_error *err)
{
    return part && (uintptr_t)part % alignment == 0
               ? 0
               : fail_argument(err,
                               "the job has parts->%s, so it must be memory aligned to %zu bytes",
                               name, alignment);
}

static int check_parts(const struct prong_batch *batch, const struct prong_parts *parts,
                       const struct store *store, struct prong_error *err)
{
    if (!store->is_array || batch->is_on_gpu)
        return fail_argument(err,
                             "prong_submit_parts is for arrays in host memory; use prong_submit");
    for (int v = 0; v < store->view_count; v++)
        if (check_part(v ? "views[1]" : "views[0]", parts->views[v], store->value_bytes, err) < 0)
            return -1;
    return store->mask_bytes ? check_part("masks", parts->masks, sizeof(uint16_t), err) : 0;
}

/* For a queue that has stopped. */
static int fail_as_workers_did(struct prong_engine *engine, struct prong_error *err)
{
    api_stop_workers(engine);
    *err = engine->queue.error;
    api_status(-1, PRONG_ERROR_DATASET, err);
    return -1;
}

/* The workers' and the GPU's buffers are sized for one phase's samples. */
static int enter_phase(struct prong_engine *engine, const struct phase *phase,
                       struct prong_error *err)
{
    if (phase != engine->running)
        for (const struct prong_request *request = engine->requests; request;
             request = request->next)
            work_wait(&engine->queue, &request->item, -1);
    if (work_has_failed(&engine->queue))
        return fail_as_workers_did(engine, err);
    if (phase == engine->running)
        return 0;
    api_stop_workers(engine);
    return api_start_workers(engine, phase, err);
}

enum prong_status prong_start(struct prong_engine *engine, int64_t epoch, int *has_gpu,
                              struct prong_error *err)
{
    struct thread_modes modes = thread_reset_modes();
    bool runs = api_check_epoch(epoch, err) == 0 && api_check_dataset(engine, err) == 0 &&
                enter_phase(engine, phases_at(&engine->phases, epoch), err) == 0;
    *has_gpu =
        runs && engine->accelerator && store_uses_whole_slot(&engine->running->job->pipeline.store);
    thread_restore_modes(&modes);
    return api_status(runs ? 0 : -1, PRONG_ERROR_OTHER, err);
}

static int fill_request(struct prong_request *request, const struct prong_batch *batch,
                        struct prong_error *err)
{
    size_t count = (size_t)batch->count;
    if ((batch->ids &&
         buffer_append(&request->ids, batch->ids, count * sizeof *batch->ids, err) < 0) ||
        (!batch->metadata &&
         buffer_reserve(&request->metadata, count * sizeof *batch->metadata, err) < 0))
        return -1;
    request->item = (struct work_item){
        .epoch = batch->epoch,
        .first_position = batch->first_position,
        .count = batch->count,
        .ids = (const int64_t *)request->ids.data,
        .destination = batch->destination,
        .metadata = batch->metadata ? batch->metadata
                                    : (struct prong_sample_metadata *)request->metadata.data};
    if (request->store->has_objects && work_item_add_objects(&request->item, err) < 0)
        return -1;
    return batch->is_on_gpu ? api_take_fence(request->engine, batch, &request->item, err) : 0;
}

/* `parts` may be NULL. */
static int submit(struct prong_engine *engine, const struct prong_batch *batch,
                  const struct prong_parts *parts, struct prong_request **submitted,
                  struct prong_error *err)
{
    if (api_check_epoch(batch->epoch, err) < 0 || api_check_dataset(engine, err) < 0)
        return -1;
    const struct phase *phase = phases_at(&engine->phases, batch->epoch);
    const struct store *store = &phase->job->pipeline.store;
    if (check_positions(engine, batch, err) < 0 ||
        (parts ? check_parts(batch, parts, store, err) : check_destination(batch, store, err)) <
            0 ||
        enter_phase(engine, phase, err) < 0)
        return -1;
    struct prong_request *request = malloc(sizeof *request);
    if (!request)
        return fail_memory(err);
    *request = (struct prong_request){.engine = engine, .store = store, .next = engine->requests};
    engine->requests = request;
    if (fill_request(request, batch, err) < 0) {
        free_request(request);
        return -1;
    }
    if (parts) {
        request->places = (struct sample_places){
            {parts->views[0], store->view_count > 1 ? parts->views[1] : NULL},
            store->mask_bytes ? parts->masks : NULL};
        request->item.places = &request->places;
        request->item.destination = parts->views[0];
    }
    engine_submit(engine->workers, &request->item);
    *submitted = request;
    return 0;
}

enum prong_status prong_submit_parts(struct prong_engine *engine, const struct prong_batch *batch,
                                     const struct prong_parts *parts,
                                     struct prong_request **request, struct prong_error *err)
{
    struct thread_modes modes = thread_reset_modes();
    *request = NULL;
    int result = submit(engine, batch, parts, request, err);
    thread_restore_modes(&modes);
    return api_status(result, PRONG_ERROR_OTHER, err);
}

enum prong_status prong_submit(struct prong_engine *engine, const struct prong_batch *batch,
                               struct prong_request **request, struct prong_error *err)
{
    return prong_submit_parts(engine, batch, NULL, request, err);
}

/* `objects` may be NULL. */
static enum prong_status wait_for(struct prong_request *request, double seconds,
                                  struct prong_objects **objects, struct prong_error *err)
{
    struct prong_engine *engine = request->engine;
    const struct work_item *item = &request->item;
    int result = work_wait(&engine->queue, item, seconds);
    if (engine->check.is_suspect) /* even if the batch is complete */
        result = -1;
    if (result == 0) {
        error_set(err, PRONG_TIMEOUT, "the batch is still being made");
        return PRONG_TIMEOUT;
    }
    if (result < 0) {
        fail_as_workers_did(engine, err);
    } else {
        api_note_returned(engine, item);
        engine->stats.cpu_samples += item->count - item->done_on_gpu;
        engine->stats.gpu_samples += item->done_on_gpu;
        if (objects && item->objects && !(*objects = api_join_objects(item, request->store, err))) {
            work_fail(&engine->queue, err);
            result = fail_as_workers_did(engine, err);
        }
    }
    free_request(request);
    return result < 0 ? err->code : PRONG_OK;
}

enum prong_status prong_wait(struct prong_request *request, double seconds, struct prong_error *err)
{
    return wait_for(request, seconds, NULL, err);
}

enum prong_status prong_wait_objects(struct prong_request *request, double seconds,
                                     struct prong_objects **objects, struct prong_error *err)
{
    *objects = NULL;
    return wait_for(request, seconds, objects, err);
}

void prong_cancel(struct prong_request *request)
{
    if (!request)
        return;
    struct prong_engine *engine = request->engine;
    /* Once the workers have stopped, the queue may point to requests that are freed. */
    if (engine->workers) {
        work_cancel(&engine->queue, &request->item);
        if (work_wait(&engine->queue, &request->item, -1) < 0)
            api_stop_workers(engine);
    }
    free_request(request);
}

struct prong_stats prong_get_stats(const struct prong_engine *engine)
{
    struct prong_stats stats = engine->stats;
    stats.bad_images = engine->bad_count;
    return stats;
}
