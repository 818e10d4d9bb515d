#include "io/pack/pack.h"

#include "src/base/file_system.h"
#include "src/base/files.h"
#include "src/base/host.h"
#include "src/base/retry.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

struct member {
    struct pack *pack;
    int64_t first_part;
};

struct pack {
    struct pack_index index; /* unless it is a view */
    int64_t count, part_count;
    int lock_fd;
    bool may_be_mapped;
    void *attachment;
    void (*destroy_attachment)(void *attachment);

    const int64_t *refs; /* NULL unless it is a view */
    struct member *members;
    int member_count;

    struct part {
        char *path;
        atomic_int fd;
        uint8_t *mapping; /* may be NULL */
        size_t mapped_bytes;
        struct timespec changed; /* when it was mapped */
    } parts[];                   /* unless it is a view */
};

int pack_parts_folder(char *path, const char *folder, int64_t generation, struct prong_error *err)
{
    return generation ? path_format(path, err, "%s/" PACK_UPDATE_PREFIX "%lld", folder,
                                    (long long)generation)
                      : path_format(path, err, "%s", folder);
}

int pack_part_path(char *path, const char *folder, int64_t part, struct prong_error *err)
{
    return path_format(path, err, "%s/" PACK_PART, folder, (long long)part);
}

static int name_parts(struct pack *pack, const char *folder, struct prong_error *err)
{
    char parts_folder[PATH_MAX], path[PATH_MAX];
    if (pack_parts_folder(parts_folder, folder, pack->index.generation, err) < 0)
        return -1;
    for (; pack->part_count < pack_index_parts(&pack->index); pack->part_count++) {
        struct part *part = &pack->parts[pack->part_count];
        atomic_init(&part->fd, -1);
        if (pack_part_path(path, parts_folder, pack->part_count, err) < 0)
            return -1;
        if (!(part->path = strdup(path)))
            return fail_memory(err);
    }
    return 0;
}

struct pack *pack_open(const char *folder, const struct pack_index *index, struct prong_error *err)
{
    struct pack *pack =
        calloc(1, sizeof *pack + (size_t)pack_index_parts(index) * sizeof(struct part));
    if (!pack) {
        (void)fail_memory(err);
        return NULL;
    }
    *pack = (struct pack){.index = *index, .count = index->catalog.count, .lock_fd = -1};
    if (name_parts(pack, folder, err) < 0) {
        pack_close(pack);
        return NULL;
    }
    /* Where there are no locks, an update removes no parts. */
    if (pack->part_count && (pack->lock_fd = open(pack->parts->path, O_RDONLY | O_CLOEXEC)) >= 0)
        flock(pack->lock_fd, LOCK_SH | LOCK_NB);
    return pack;
}

struct pack *pack_open_view(struct pack *const *members, int member_count, const int64_t *refs,
                            int64_t count, struct prong_error *err)
{
    struct pack *pack = malloc(sizeof *pack);
    struct member *list = calloc((size_t)member_count, sizeof *list);
    if (!pack || !list) {
        free(pack);
        free(list);
        (void)fail_memory(err);
        return NULL;
    }
    *pack = (struct pack){
        .count = count, .lock_fd = -1, .refs = refs, .members = list, .member_count = member_count};
    for (int m = 0; m < member_count; m++) {
        list[m] = (struct member){.pack = members[m], .first_part = pack->part_count};
        pack->part_count += members[m]->part_count;
    }
    return pack;
}

void pack_close(struct pack *pack)
{
    if (!pack)
        return;
    if (pack->attachment)
        pack->destroy_attachment(pack->attachment);
    for (int64_t p = 0; !pack->refs && p < pack->part_count; p++) {
        if (pack->parts[p].fd >= 0)
            close(pack->parts[p].fd);
        if (pack->parts[p].mapping)
            munmap(pack->parts[p].mapping, pack->parts[p].mapped_bytes);
        free(pack->parts[p].path);
    }
    if (pack->lock_fd >= 0)
        close(pack->lock_fd);
    free(pack->members);
    free(pack);
}

/* Where a sample's record is stored. */
struct place {
    struct pack *pack;
    int64_t id, first_part;
};

static struct place locate(const struct pack *pack, int64_t id)
{
    struct place place = {.pack = (struct pack *)pack, .id = id};
    while (place.pack->refs) {
        int64_t ref = place.pack->refs[place.id];
        const struct member *member = &place.pack->members[sample_ref_member(ref)];
        place = (struct place){.pack = member->pack,
                               .id = sample_ref_id(ref),
                               .first_part = place.first_part + member->first_part};
    }
    place.id = pack_index_holder(&place.pack->index, place.id);
    return place;
}

int64_t pack_sample_count(const struct pack *pack)
{
    return pack->count;
}

const struct pack_entry *pack_entry_of(const struct pack *pack, int64_t id)
{
    struct place place = locate(pack, id);
    return &place.pack->index.entries[place.id];
}

int64_t pack_part_count(const struct pack *pack)
{
    return pack->part_count;
}

int64_t pack_part_of(const struct pack *pack, int64_t id)
{
    struct place place = locate(pack, id);
    return place.first_part + place.id / place.pack->index.part_samples;
}

void pack_attach(struct pack *pack, void *attachment, void (*destroy)(void *attachment))
{
    pack->attachment = attachment;
    pack->destroy_attachment = destroy;
}

void *pack_attachment(const struct pack *pack)
{
    return pack->attachment;
}

bool pack_may_be_mapped(const struct pack *pack)
{
    return pack->may_be_mapped;
}

static int open_part(struct part *part, struct prong_error *err)
{
    int fd = open(part->path, O_RDONLY | O_CLOEXEC), unopened = -1;
    if (fd < 0)
        return fail_errno(err, "open", part->path);
    /* The kernel's read-ahead would fetch neighbouring images, which are not wanted next. */
    posix_fadvise(fd, 0, 0, POSIX_FADV_RANDOM);
    if (!atomic_compare_exchange_strong(&part->fd, &unopened, fd))
        close(fd);
    return 0;
}

/* A part that cannot be mapped is read, which then gives the reason. */
static void map_part(struct part *part)
{
    struct prong_error ignored;
    struct stat status;
    if ((part->fd < 0 && open_part(part, &ignored) < 0) || fstat(part->fd, &status) < 0)
        return;
    void *mapping = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_SHARED, part->fd, 0);
    if (mapping == MAP_FAILED)
        return;
    part->mapping = mapping;
    part->changed = status.st_ctim;
    part->mapped_bytes = (size_t)status.st_size;
    madvise(mapping, part->mapped_bytes, MADV_RANDOM);
}

/* At least the bytes of the records that the pack's samples need. */
static uint64_t bytes_needed(const struct pack *pack)
{
    uint64_t own = 0, of_members = 0;
    for (int64_t id = 0; id < pack->count; id++)
        own += pack->refs ? pack_entry_of(pack, id)->size : pack->index.entries[id].size;
    for (int m = 0; m < pack->member_count; m++)
        of_members += bytes_needed(pack->members[m].pack);
    return pack->refs ? MIN(own, of_members) : own;
}

static void map_parts(struct pack *pack, bool fits_in_memory)
{
    pack->may_be_mapped =
        !host_limits_address_space() &&
        (pack->refs || file_system_is_local(file_system_of(pack->parts->path).type));
    for (int m = 0; m < pack->member_count; m++) {
        map_parts(pack->members[m].pack, fits_in_memory);
        pack->may_be_mapped &= pack->members[m].pack->may_be_mapped;
    }
    if (pack->refs || !fits_in_memory || !pack->may_be_mapped)
        return;
    for (int64_t p = 0; p < pack->part_count; p++)
        map_part(&pack->parts[p]);
}

void pack_map(struct pack *pack)
{
    /* Pages that are not in memory come in one read with pread, and one by one through a mapping.
     */
    map_parts(pack, bytes_needed(pack) <= host_memory_bytes() / 2);
}

int pack_record(struct pack *pack, int64_t id, struct record *record, struct prong_error *err)
{
    struct place place = locate(pack, id);
    struct part *part = &place.pack->parts[place.id / place.pack->index.part_samples];
    for (int failures = 0; part->fd < 0 && open_part(part, err) < 0;)
        if (!retry_after_pause(&failures, err))
            return -1;
    *record = (struct record){.entry = place.pack->index.entries[place.id],
                              .pack = pack,
                              .id = id,
                              .path = part->path,
                              .fd = part->fd,
                              .changed = part->changed};
    uint64_t offset = record->entry.offset;
    record->is_mapped = record->entry.kind >= RECORD_TILED_GREY && offset % RECORD_ALIGNMENT == 0 &&
                        offset < part->mapped_bytes &&
                        (uint64_t)record->entry.size + BUFFER_SLACK <= part->mapped_bytes - offset;
    record->memory = record->is_mapped ? part->mapping : NULL;
    return 0;
}

int pack_check_part(const char *path, const struct pack_entry *entries, int64_t count,
                    struct prong_error *err)
{
    uint64_t end = 0;
    for (int64_t i = 0; i < count; i++)
        if (entries[i].kind != PACK_KIND_SHARED)
            end = MAX(end, entries[i].offset + entries[i].size);
    struct stat status;
    if (stat(path, &status) < 0)
        return fail_errno(err, "find the pack's part", path);
    if ((uint64_t)status.st_size < end)
        return fail_with(err, "%s is cut short at byte %lld of %llu; " PACK_PART_REMEDY, path,
                         (long long)status.st_size, (unsigned long long)end);
    return 0;
}

int pack_check_parts(const char *folder, const struct pack_index *index, struct prong_error *err)
{
    char parts_folder[PATH_MAX], path[PATH_MAX];
    if (pack_parts_folder(parts_folder, folder, index->generation, err) < 0)
        return -1;
    for (int64_t p = 0; p < pack_index_parts(index); p++) {
        if (pack_part_path(path, parts_folder, p, err) < 0 ||
            pack_check_part(path, index->entries + p * index->part_samples,
                            pack_index_part_count(index, p), err) < 0)
            return -1;
    }
    return 0;
}
