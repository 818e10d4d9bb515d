/* The records of a pack that are checked once, and kept in the device's memory. */
#include "io/pack/tiled_crop.h"
#include "src/base/files.h"
#include "src/gpu/device_pack_parts.h"

#include <stdlib.h>

/* With no limit from the job, all ranks' copies of the pack may take 1 / this of the card's memory.
 */
enum { DEVICE_SHARE = 10 };

size_t resident_size(const struct pack_entry *entry)
{
    return entry->kind >= RECORD_TILED_GREY && entry->size <= PACK_STEP_BYTES
               ? ROUND_UP((size_t)entry->size, RECORD_ALIGNMENT)
               : 0;
}

static size_t size_of(const struct device_pack *copy, int64_t id)
{
    return resident_size(pack_entry_of(copy->config.pack, id));
}

/* The end of the ids from `first` to `end` that fit in `max_bytes`, and their bytes. */
static int64_t fit_records(const struct device_pack *copy, int64_t first, int64_t end,
                           size_t max_bytes, size_t *bytes)
{
    int64_t id = first;
    for (*bytes = 0; id < end && *bytes + size_of(copy, id) <= max_bytes; id++)
        *bytes += size_of(copy, id);
    return id;
}

/* A trainer's allocator grows later, and cannot get this memory back. So without a limit from the
 * job, only a whole pack that is small for the card is worth the risk. */
static size_t resident_limit(struct device_pack *copy)
{
    const struct device_pack_config *config = &copy->config;
    size_t free_bytes, total, needed = (size_t)copy->tiled_bytes;
    if (config->limits.resident != PACK_LIMIT_AUTO)
        return (size_t)config->limits.resident;
    if (config->backend->measure_memory(config->device, &free_bytes, &total,
                                        &copy->resident.why_not) < 0)
        return 0;
    size_t all_copies = needed * (size_t)(1 + config->limits.other_users);
    if (all_copies <= total / DEVICE_SHARE && free_bytes >= all_copies + total / 2)
        return needed;
    error_set(&copy->resident.why_not, PRONG_ERROR_OTHER,
              "a trainer may need the room; plan.resident_mib says how much the pack may take");
    return 0;
}

void resident_free(struct device_pack *copy)
{
    const struct gpu_backend *backend = copy->config.backend;
    backend->stream_destroy(copy->resident.stream);
    backend->unpin(copy->resident.buffer);
    backend->constants_destroy(copy->config.device, copy->resident.memory);
    free((void *)copy->resident.addresses);
    copy->resident = (struct resident_records){.why_not = copy->resident.why_not};
}

/* All at once, since allocating may wait for the whole device. */
static int allocate_resident(struct device_pack *copy, struct prong_error *err)
{
    const struct gpu_backend *backend = copy->config.backend;
    int device = copy->config.device;
    copy->resident.memory = backend->constants_create(
        device, NULL, copy->resident.planned_bytes + TILE_BYTES_AFTER, err);
    if (!copy->resident.memory)
        return fail_with(err, "it has no room for %zu MiB; set plan.resident_mib lower",
                         DIVIDE_UP(copy->resident.planned_bytes, 1 << 20));
    copy->resident.buffer =
        backend->pin(device, MIN(copy->resident.planned_bytes, PACK_STEP_BYTES), err);
    copy->resident.stream = copy->resident.buffer ? backend->stream_create(device, 0, err) : NULL;
    if (!copy->resident.stream)
        return -1;
    copy->resident.addresses = calloc((size_t)copy->resident.end, sizeof *copy->resident.addresses);
    return copy->resident.addresses ? 0 : fail_memory(err);
}

/* The parts are open with no read-ahead. */
static void prefetch_records(const struct device_pack *copy, int64_t first, int64_t end)
{
    struct record record;
    struct prong_error ignored;
    for (int64_t id = first; id < end; id++)
        if (size_of(copy, id) && pack_record(copy->config.pack, id, &record, &ignored) == 0)
            record_prefetch(&record, 0, record.entry.size);
}

/* A record that is damaged or cannot be read is left out. A sample that needs it then reads it as
 * the CPU does, and fails only if the CPU would. */
static bool read_record(const struct device_pack *copy, int64_t id, uint8_t *bytes)
{
    struct record record;
    struct prong_error ignored;
    return pack_record(copy->config.pack, id, &record, &ignored) == 0 &&
           file_read_at(record.fd, record.path, bytes, record.entry.size, record.entry.offset,
                        &ignored) == 0 &&
           tiled_record_is_valid(&record.entry, bytes, copy->config.kernels);
}

/* Uploads as many of the remaining records as fit in the buffer. */
static int upload_next(struct device_pack *copy, struct prong_error *err)
{
    uint8_t *to = copy->resident.memory + copy->resident.uploaded_bytes;
    struct gpu_copy upload = {.to = to, .from = copy->resident.buffer, .is_upload = true};
    int64_t first = copy->resident.uploaded_end;
    int64_t end = fit_records(copy, first, copy->resident.end, PACK_STEP_BYTES, &upload.bytes);
    bool *is_valid = calloc((size_t)MAX(end - first, 1), sizeof *is_valid);
    if (!is_valid)
        return fail_memory(err);
    prefetch_records(copy, first, end);
    uint8_t *at = copy->resident.buffer;
    for (int64_t id = first; id < end && !copy->stopping; at += size_of(copy, id++))
        is_valid[id - first] = size_of(copy, id) && read_record(copy, id, at);
    int result = copy->config.backend->copy(copy->resident.stream, &upload, err);
    for (int64_t id = first; id < end && result == 0; to += size_of(copy, id++)) {
        if (is_valid[id - first]) {
            copy->resident.addresses[id] = to;
            copy->resident.valid_bytes += (int64_t)size_of(copy, id);
        }
    }
    free(is_valid);
    copy->resident.uploaded_end = end;
    copy->resident.uploaded_bytes += upload.bytes;
    return result;
}

void resident_begin(struct device_pack *copy)
{
    struct prong_error *why = &copy->resident.why_not;
    copy->resident.end = fit_records(copy, 0, pack_sample_count(copy->config.pack),
                                     resident_limit(copy), &copy->resident.planned_bytes);
    if (!copy->resident.planned_bytes || allocate_resident(copy, why) < 0 ||
        upload_next(copy, why) < 0)
        resident_free(copy);
    else
        copy->resident.first_upload_end = copy->resident.uploaded_end;
}

void resident_continue(struct device_pack *copy)
{
    struct prong_error ignored;
    while (copy->resident.uploaded_end < copy->resident.end && !copy->stopping)
        if (upload_next(copy, &ignored) < 0)
            return;
}

const uint8_t *device_pack_resident(const struct device_pack *copy, const struct record *record)
{
    return copy && record->pack == copy->config.pack && record->id < copy->resident.end
               ? copy->resident.addresses[record->id]
               : NULL;
}
