#include "io/pack/part.h"

#include "io/pack/pack.h"
#include "src/base/files.h"
#include "src/base/hash.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { WRITE_BACK_BYTES = 32 << 20 };

struct part_writer {
    const struct pack_index *index;
    int64_t part;
    char path[PATH_MAX], partial[PATH_MAX];
    int fd;
    atomic_uint_least64_t end;
    struct file_digest *digests; /* after the entries */
    struct pack_entry entries[];
};

static size_t entries_bytes(const struct pack_index *index, int64_t part)
{
    return (size_t)pack_index_part_count(index, part) * sizeof(struct pack_entry);
}

static size_t digests_bytes(const struct pack_index *index, int64_t part)
{
    return (size_t)pack_index_part_count(index, part) * sizeof(struct file_digest);
}

static uint64_t digests_offset(const struct pack_index *index, int64_t part)
{
    return sizeof(uint64_t) + entries_bytes(index, part);
}

/* It ties a checksum to the source, and to the part's first id. */
static uint64_t checksum_seed(const struct pack_index *index, int64_t part)
{
    return index->source_stamp + (uint64_t)(part * index->part_samples);
}

/* An earlier release must not keep a part with entries that it does not know. */
static uint64_t entries_checksum(const struct pack_index *index, int64_t part,
                                 const struct pack_entry *entries)
{
    bool has_shared = false;
    for (int64_t i = 0; i < pack_index_part_count(index, part); i++)
        has_shared |= entries[i].kind == PACK_KIND_SHARED;
    return hash_extend(checksum_seed(index, part) + has_shared, entries,
                       entries_bytes(index, part));
}

static uint64_t digests_checksum(const struct pack_index *index, int64_t part,
                                 const struct file_digest *digests)
{
    return hash_extend(checksum_seed(index, part), digests, digests_bytes(index, part));
}

struct part_writer *part_begin(const char *folder, const struct pack_index *index, int64_t part,
                               struct prong_error *err)
{
    size_t tables_bytes = entries_bytes(index, part) + digests_bytes(index, part);
    struct part_writer *writer = calloc(1, sizeof *writer + tables_bytes);
    if (!writer) {
        (void)fail_memory(err);
        return NULL;
    }
    writer->index = index;
    writer->part = part;
    writer->digests = (struct file_digest *)(writer->entries + pack_index_part_count(index, part));
    atomic_init(&writer->end, ROUND_UP(2 * sizeof(uint64_t) + tables_bytes, RECORD_ALIGNMENT));
    if (pack_part_path(writer->path, folder, part, err) == 0 &&
        path_format(writer->partial, err, "%s" PARTIAL_SUFFIX, writer->path) == 0) {
        /* A rank of a run that was killed may still have the old file open. */
        unlink(writer->partial);
        writer->fd = open(writer->partial, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (writer->fd >= 0)
            return writer;
        error_set_errno(err, "create", writer->partial);
    }
    free(writer);
    return NULL;
}

int part_add(struct part_writer *writer, int64_t number, struct pack_entry entry,
             const struct buffer *record, struct file_digest digest, struct prong_error *err)
{
    uint64_t padded_size = ROUND_UP((uint64_t)record->size, RECORD_ALIGNMENT);
    entry.offset = atomic_fetch_add(&writer->end, padded_size);
    writer->entries[number] = entry;
    writer->digests[number] = digest;
    /* Starts write-back now, so that little is left for the sync at the end. */
    if (entry.offset % WRITE_BACK_BYTES + padded_size >= WRITE_BACK_BYTES)
        sync_file_range(writer->fd, 0, (off_t)entry.offset, SYNC_FILE_RANGE_WRITE);
    return file_write_at(writer->fd, writer->partial, record->data, record->size, entry.offset,
                         err);
}

void part_add_shared(struct part_writer *writer, int64_t number, int64_t holder_id)
{
    writer->entries[number] =
        (struct pack_entry){.offset = (uint64_t)holder_id, .kind = PACK_KIND_SHARED};
}

/* A run that has taken the pack over may be writing its own file of that name. */
static bool owns_partial(const struct part_writer *writer)
{
    struct stat own, named;
    return fstat(writer->fd, &own) == 0 && stat(writer->partial, &named) == 0 &&
           own.st_ino == named.st_ino;
}

static int publish(const struct part_writer *writer, struct prong_error *err)
{
    if (fsync(writer->fd) < 0)
        return fail_errno(err, "write", writer->partial);
    return owns_partial(writer)
               ? file_publish(writer->path, err)
               : fail_with(err,
                           "%s was removed, or another run took the pack over while this one "
                           "stood still; run the same command again",
                           writer->partial);
}

static int write_table(const struct part_writer *writer, uint64_t offset, uint64_t checksum,
                       const void *table, size_t size, struct prong_error *err)
{
    if (file_write_at(writer->fd, writer->partial, &checksum, sizeof checksum, offset, err) < 0)
        return -1;
    return file_write_at(writer->fd, writer->partial, table, size, offset + sizeof checksum, err);
}

int part_finish(struct part_writer *writer, struct prong_error *err)
{
    const struct pack_index *index = writer->index;
    int64_t part = writer->part;
    if (write_table(writer, 0, entries_checksum(index, part, writer->entries), writer->entries,
                    entries_bytes(index, part), err) < 0 ||
        write_table(writer, digests_offset(index, part),
                    digests_checksum(index, part, writer->digests), writer->digests,
                    digests_bytes(index, part), err) < 0 ||
        publish(writer, err) < 0) {
        part_abort(writer);
        return -1;
    }
    close(writer->fd);
    free(writer);
    return 0;
}

void part_abort(struct part_writer *writer)
{
    if (owns_partial(writer))
        unlink(writer->partial);
    close(writer->fd);
    free(writer);
}

static int read_table(const char *path, uint64_t offset, uint64_t *checksum, void *table,
                      size_t size, struct prong_error *err)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fail_errno(err, "open", path);
    int result = file_read_at(fd, path, checksum, sizeof *checksum, offset, err);
    if (result == 0)
        result = file_read_at(fd, path, table, size, offset + sizeof *checksum, err);
    close(fd);
    return result;
}

int part_read_entries(const char *folder, const struct pack_index *index, int64_t part,
                      struct pack_entry *entries, struct prong_error *err)
{
    char path[PATH_MAX];
    uint64_t checksum;
    entries += part * index->part_samples;
    if (pack_part_path(path, folder, part, err) < 0 ||
        read_table(path, 0, &checksum, entries, entries_bytes(index, part), err) < 0)
        return -1;
    if (checksum != entries_checksum(index, part, entries))
        return fail_with(err, "%s is damaged in its first %zu bytes; run prong pack again", path,
                         sizeof checksum + entries_bytes(index, part));
    return pack_check_part(path, entries, pack_index_part_count(index, part), err);
}

int part_read_digests(const char *folder, const struct pack_index *index, int64_t part,
                      struct file_digest *digests, struct prong_error *err)
{
    char path[PATH_MAX];
    uint64_t checksum;
    digests += part * index->part_samples;
    if (pack_part_path(path, folder, part, err) < 0 ||
        read_table(path, digests_offset(index, part), &checksum, digests,
                   digests_bytes(index, part), err) < 0)
        return -1;
    return checksum == digests_checksum(index, part, digests)
               ? 0
               : fail_with(err, "%s has no digests", path);
}
