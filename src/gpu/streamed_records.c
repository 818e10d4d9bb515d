/* The records of a pack that kernels read from a registered mapping of its files. */
#include "src/base/files.h"
#include "src/base/host.h"
#include "src/gpu/device_pack_parts.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#ifndef MADV_POPULATE_READ
#define MADV_POPULATE_READ 22
#endif

/* With no limit from the job, 1 / this of its memory may be pinned. */
enum { HOST_SHARE = 4 };

/* Reads the pages in first, so that the driver holds no lock while the disk works. A kernel before
 * Linux 5.14 cannot, and leaves that to the driver. */
static int read_pages(const struct device_pack *copy, uint8_t *mapping, size_t bytes)
{
    for (size_t at = 0; at < bytes; at += PACK_STEP_BYTES)
        if (copy->stopping ||
            (madvise(mapping + at, MIN(bytes - at, PACK_STEP_BYTES), MADV_POPULATE_READ) < 0 &&
             errno != EINVAL))
            return -1;
    return 0;
}

/* No core reads this mapping. */
static int register_range(struct device_pack *copy, struct mapped_range *range,
                          struct prong_error *err)
{
    const struct device_pack_config *config = &copy->config;
    struct record record;
    if (pack_record(config->pack, range->id, &record, err) < 0)
        return -1;
    void *mapping =
        mmap(NULL, range->bytes, PROT_READ, MAP_SHARED, record.fd, (off_t)range->offset);
    if (mapping == MAP_FAILED)
        return fail_errno(err, "map", record.path);
    const uint8_t *on_device = NULL;
    if (read_pages(copy, mapping, range->bytes) < 0)
        (void)fail_errno(err, "read", record.path);
    else
        on_device =
            config->backend->register_memory(config->device, mapping, range->bytes, true, err);
    if (!on_device) {
        munmap(mapping, range->bytes);
        return -1;
    }
    range->mapping = mapping;
    range->on_device = on_device;
    return 0;
}

static void unregister_range(const struct device_pack *copy, const struct mapped_range *range)
{
    if (!range->mapping)
        return;
    copy->config.backend->unregister_memory(copy->config.device, range->mapping);
    munmap(range->mapping, range->bytes);
}

/* `range` with the pages under one more record of its part. */
static struct mapped_range widened(const struct pack *pack, const struct mapped_range *range,
                                   int64_t id)
{
    const struct pack_entry *entry = pack_entry_of(pack, id);
    size_t page = (size_t)getpagesize(), start = entry->offset / page * page;
    size_t end = ROUND_UP(entry->offset + MAX(entry->size, 1), page);
    if (range->bytes) {
        start = MIN(start, range->offset);
        end = MAX(end, range->offset + range->bytes);
    }
    return (struct mapped_range){.offset = start, .bytes = end - start, .id = id};
}

/* Plans the parts in the order in which the ids from `first` need them. Returns the first id whose
 * part does not fit. */
static int64_t plan_parts(struct device_pack *copy, int64_t first, size_t max_bytes, size_t *bytes)
{
    const struct pack *pack = copy->config.pack;
    int64_t count = pack_sample_count(pack), id = first;
    for (int64_t i = first; i < count; i++) {
        struct mapped_range *part = &copy->streamed.parts[pack_part_of(pack, i)];
        *part = widened(pack, part, i);
    }
    for (*bytes = 0; id < count; id++) {
        struct mapped_range *part = &copy->streamed.parts[pack_part_of(pack, id)];
        if (!part->is_planned && *bytes + part->bytes > max_bytes)
            break;
        *bytes += part->is_planned ? 0 : part->bytes;
        part->is_planned = true;
    }
    return id;
}

/* The ids from `first` that lie in one part and within one step. One record always does. */
static struct id_range plan_first_range(struct device_pack *copy, int64_t first)
{
    const struct pack *pack = copy->config.pack;
    struct mapped_range *range = &copy->streamed.first_range;
    int64_t id = first;
    while (id < pack_sample_count(pack) && pack_part_of(pack, id) == pack_part_of(pack, first) &&
           (id == first || widened(pack, range, id).bytes <= PACK_STEP_BYTES))
        *range = widened(pack, range, id++);
    return (struct id_range){first, id};
}

void streamed_begin(struct device_pack *copy)
{
    struct streamed_records *streamed = &copy->streamed;
    int64_t first = copy->resident.end, limit = copy->config.limits.pinned;
    streamed->ids = (struct id_range){first, first};
    if (first == pack_sample_count(copy->config.pack) || !limit)
        return;
    if (!pack_may_be_mapped(copy->config.pack)) {
        error_set(&streamed->why_not, PRONG_ERROR_OTHER,
                  "the pack is not mapped; docs/pack.md says when it is");
        return;
    }
    size_t max_bytes = limit == PACK_LIMIT_AUTO ? host_memory_bytes() / HOST_SHARE : (size_t)limit;
    const struct pack *pack = copy->config.pack;
    streamed->parts = calloc((size_t)pack_part_count(pack), sizeof *streamed->parts);
    if (!streamed->parts) {
        (void)fail_memory(&streamed->why_not);
        return;
    }
    size_t bytes;
    int64_t end = plan_parts(copy, first, max_bytes, &bytes);
    if (!bytes) {
        error_set(&streamed->why_not, PRONG_ERROR_OTHER,
                  "plan.pinned_mib must be at least %zu, for one part of the pack",
                  DIVIDE_UP(streamed->parts[pack_part_of(pack, first)].bytes, 1 << 20));
        return;
    }
    struct id_range first_ids = plan_first_range(copy, first);
    if (register_range(copy, &streamed->first_range, &streamed->why_not) < 0)
        return;
    streamed->ids.end = end;
    streamed->first_ids = first_ids;
    streamed->planned_bytes = bytes;
}

void streamed_continue(struct device_pack *copy)
{
    struct streamed_records *streamed = &copy->streamed;
    struct prong_error ignored;
    int64_t parts = streamed->planned_bytes ? pack_part_count(copy->config.pack) : 0;
    for (int64_t p = 0; p < parts && !copy->stopping; p++) {
        if (!streamed->parts[p].is_planned)
            continue;
        if (register_range(copy, &streamed->parts[p], &ignored) < 0)
            return;
        streamed->pinned_bytes += (int64_t)streamed->parts[p].bytes;
    }
}

void streamed_free(struct device_pack *copy)
{
    for (int64_t p = 0; copy->streamed.parts && p < pack_part_count(copy->config.pack); p++)
        unregister_range(copy, &copy->streamed.parts[p]);
    unregister_range(copy, &copy->streamed.first_range);
    free(copy->streamed.parts);
}

const uint8_t *device_pack_streamed(const struct device_pack *copy, const struct record *record)
{
    if (!copy || !copy->streamed.planned_bytes || record->pack != copy->config.pack ||
        record->id < copy->resident.end || record->entry.offset % RECORD_ALIGNMENT)
        return NULL;
    const struct mapped_range *range =
        record->id < copy->streamed.first_ids.end
            ? &copy->streamed.first_range
            : &copy->streamed.parts[pack_part_of(record->pack, record->id)];
    const uint8_t *on_device = range->on_device;
    return on_device ? on_device + (record->entry.offset - range->offset) : NULL;
}
