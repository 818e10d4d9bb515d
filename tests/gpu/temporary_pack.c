#include "tests/gpu/temporary_pack.h"

#include "src/base/files.h"

#include <stdlib.h>
#include <unistd.h>

/* A pack is mapped only on a local file system, which /tmp in a container is not. */
int temporary_pack_begin(struct temporary_pack *temporary, int count, struct prong_error *err)
{
    *temporary = (struct temporary_pack){.index = {.part_samples = TEMPORARY_PART_SAMPLES,
                                                   .entries = temporary->entries,
                                                   .catalog = {.count = count}}};
    snprintf(temporary->folder, sizeof temporary->folder, "%s/gpu_check-XXXXXX",
             access("/dev/shm", W_OK) == 0 ? "/dev/shm" : P_tmpdir);
    return mkdtemp(temporary->folder) ? 0 : fail_errno(err, "create", temporary->folder);
}

int temporary_pack_add(struct temporary_pack *temporary, struct pack_entry entry,
                       const uint8_t *record, struct prong_error *err)
{
    const struct pack_index *index = &temporary->index;
    int64_t part = temporary->added / index->part_samples;
    int64_t number = temporary->added++ % index->part_samples;
    if (number == 0 && !(temporary->writer = part_begin(temporary->folder, index, part, err)))
        return -1;
    const struct buffer bytes = {.data = (uint8_t *)record, .size = entry.size};
    if (part_add(temporary->writer, number, entry, &bytes, (struct file_digest){0}, err) < 0)
        return -1;
    if (number + 1 < pack_index_part_count(index, part))
        return 0;
    int result = part_finish(temporary->writer, err);
    temporary->writer = NULL;
    if (result < 0 ||
        part_read_entries(temporary->folder, index, part, temporary->entries, err) < 0)
        return -1;
    if (temporary->added < index->catalog.count)
        return 0;
    if (!(temporary->pack = pack_open(temporary->folder, index, err)))
        return -1;
    pack_map(temporary->pack);
    return 0;
}

void temporary_pack_remove(struct temporary_pack *temporary)
{
    if (temporary->writer)
        part_abort(temporary->writer);
    pack_close(temporary->pack);
    if (*temporary->folder)
        folder_remove(temporary->folder, NULL);
    *temporary = (struct temporary_pack){0};
}
