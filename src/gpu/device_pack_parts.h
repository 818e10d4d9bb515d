/* What device_pack.c, resident_records.c and streamed_records.c share. */
#ifndef PRONG_GPU_DEVICE_PACK_PARTS_H
#define PRONG_GPU_DEVICE_PACK_PARTS_H

#include "src/gpu/device_pack.h"

#include <pthread.h>
#include <stdatomic.h>

/* What is uploaded or read in at a time, and so the largest record that can be resident. */
enum { PACK_STEP_BYTES = 16 << 20 };

struct resident_records {
    int64_t end; /* the ids below it are to be resident */
    size_t planned_bytes;
    uint8_t *memory, *buffer;
    struct gpu_stream *stream;
    const uint8_t *_Atomic *addresses; /* by id; NULL until the record is there */
    int64_t first_upload_end, uploaded_end;
    size_t uploaded_bytes;
    _Atomic int64_t valid_bytes, samples;
    struct prong_error why_not; /* empty unless there could have been some */
};

/* Whole pages of a part. */
struct mapped_range {
    size_t offset, bytes;
    int64_t id; /* of a record within it */
    bool is_planned;
    void *mapping; /* NULL unless it is registered */
    const uint8_t *_Atomic on_device;
};

struct streamed_records {
    struct id_range ids; /* that are to be streamed */
    size_t planned_bytes;
    struct mapped_range *parts; /* by `pack_part_of`; NULL if there are none */
    /* A part can take seconds to read and pin, so a few records have a mapping of their own. */
    struct id_range first_ids;
    struct mapped_range first_range;
    _Atomic int64_t pinned_bytes, samples;
    struct prong_error why_not; /* empty unless there could have been some */
};

struct device_pack {
    struct device_pack_config config;
    int64_t tiled_bytes;
    struct resident_records resident;
    struct streamed_records streamed;
    pthread_t thread;
    bool has_thread;
    atomic_bool stopping;
};

/* What a record takes of the device, or 0 if it cannot be resident. */
size_t resident_size(const struct pack_entry *entry);

/* Each kind is begun at once, continued on the thread, and freed, in this order of the two. An
 * error only ends the work: if it matters, the batches meet it too. */
void resident_begin(struct device_pack *copy);
void resident_continue(struct device_pack *copy);
void resident_free(struct device_pack *copy);

void streamed_begin(struct device_pack *copy);
void streamed_continue(struct device_pack *copy);
void streamed_free(struct device_pack *copy);

#endif
