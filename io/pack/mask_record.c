#include "io/pack/mask_record.h"

#include "src/base/hash.h"
#include "src/base/numbers.h"

#include <string.h>

enum { HEAD_BYTES = RECORD_ALIGNMENT };

/* It takes the place of the entry's offset. The seed ties the mask to its image. */
static uint64_t head_checksum(const struct pack_entry *image, struct pack_entry mask)
{
    mask.offset = 0;
    return hash_extend(image->checksum, &mask, sizeof mask);
}

int mask_record_append(struct buffer *record, const struct pack_entry *image,
                       struct pack_entry mask, const void *bytes, struct prong_error *err)
{
    mask.offset = head_checksum(image, mask);
    record->size = image->size;
    if (buffer_append(record, NULL, -record->size % RECORD_ALIGNMENT, err) < 0 ||
        buffer_append(record, &mask, sizeof mask, err) < 0 ||
        buffer_append(record, NULL, HEAD_BYTES - sizeof mask, err) < 0)
        return -1;
    return buffer_append(record, bytes, mask.size, err);
}

int mask_record_find(struct record *record, struct prong_error *err)
{
    struct pack_entry image = record->entry, mask;
    uint64_t start = image.offset + ROUND_UP((uint64_t)image.size, RECORD_ALIGNMENT);
    /* Only the image's record is known to lie within a mapping. */
    record->memory = NULL;
    record->is_mapped = false;
    record->entry = (struct pack_entry){.offset = start, .size = sizeof mask};
    if (record_copy(record, 0, sizeof mask, &mask, err) < 0)
        return -1;
    if (mask.offset != head_checksum(&image, mask))
        return fail_damaged(record, 0, sizeof mask, err);
    record->entry = mask;
    record->entry.offset = start + HEAD_BYTES;
    return 0;
}
