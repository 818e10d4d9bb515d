#include "io/packer/cache_folder.h"

#include "io/dataset/default_cache.h"
#include "src/base/clock.h"
#include "src/base/files.h"
#include "src/base/hash.h"
#include "src/base/stop.h"

#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum {
    SOURCE_PREFIX_LENGTH = sizeof CACHED_PACK_PREFIX "0123456789abcdef-" - 1,
    NAME_LENGTH = SOURCE_PREFIX_LENGTH + 16
};

static const double lock_seconds = 10, lock_sleep_seconds = 0.1;

struct cache {
    const char *folder;
    const struct pack_name *name;
    const struct dataset *dataset;
    const struct logger *log;
    struct cached_pack *pack;
    /* The best pack so far to take records from. */
    struct {
        char name[PACK_NAME_BYTES];
        bool is_stale;
        time_t made;
    } best;
    uint64_t own_bytes, other_bytes; /* of the packs that are not stale */
};

static bool needs_pack(const struct dataset *source)
{
    const struct scan_header *header = dataset_stored(source, &(int64_t){0})->scan.header;
    return header && header->flags & SCAN_NEEDS_PACK;
}

static int choose_default(const struct dataset *source, char *folder, const struct logger *log,
                          struct prong_error *err)
{
    if (default_cache_folder(folder, source->path, err) < 0)
        return -1;
    log_warning(log,
                "%s has compressed pages, which cannot be read at random, so it is read from a "
                "pack in %s; set dataset.cache to choose the folder",
                source->path, folder);
    return 1;
}

int cache_folder_of(const struct dataset *source, char *folder, const struct logger *log,
                    struct prong_error *err)
{
    const char *cache = source->settings.cache, *base = source->settings.working_folder;
    if (!cache)
        return needs_pack(source) ? choose_default(source, folder, log, err) : 0;
    bool is_relative = base && *cache != '/';
    return path_format(folder, err, "%s%s%s", is_relative ? base : "", is_relative ? "/" : "",
                       cache) < 0
               ? -1
               : 1;
}

bool cache_is_needed(const struct dataset *dataset)
{
    bool is_needed = dataset->settings.cache;
    for (int i = 0; !is_needed && i < dataset_source_count(dataset); i++)
        is_needed = needs_pack(dataset_source_at(dataset, i));
    return is_needed;
}

bool cache_is_skipped(const struct dataset *dataset, const struct logger *log)
{
    enum { MAX_SAMPLES = 10000, MIN_RATIO = 10 };
    int64_t count = dataset->catalog.count, all = 0;
    for (int i = 0; i < dataset_source_count(dataset); i++)
        all += dataset_source_at(dataset, i)->catalog.count;
    if (dataset->settings.cache || !dataset->settings.limit || count > MAX_SAMPLES ||
        count * MIN_RATIO > all)
        return false;
    log_warning(log,
                "the dataset has compressed pages, which are slow to read at random, but it is not "
                "packed for %lld of its %lld samples; set dataset.cache to pack all of it",
                (long long)count, (long long)all);
    return true;
}

static void format_name(char *text, uint64_t source, uint64_t stamp)
{
    snprintf(text, PACK_NAME_BYTES, CACHED_PACK_PREFIX "%016llx-%016llx",
             (unsigned long long)source, (unsigned long long)stamp);
}

int pack_name_make(struct pack_name *name, const struct dataset *dataset, bool has_own_names,
                   struct prong_error *err)
{
    if (dataset_take_stamps(dataset, &name->stamps, err) < 0)
        return -1;
    /* A pack of an older format is made again too, since it may lack what a job needs. */
    const uint32_t version = PACK_PLAIN_VERSION;
    uint64_t source = source_hash_keys(dataset);
    if (has_own_names)
        source = hash_extend(source, dataset->catalog.bytes, dataset->catalog.size);
    uint64_t stamp = hash_extend(name->stamps.source, &version, sizeof version);
    format_name(name->earlier_text, source, stamp);
    format_name(name->text, source_hash_root(source, dataset),
                hash_extend(stamp, &name->stamps.content, sizeof name->stamps.content));
    return 0;
}

/* Users of a pack take this lock shared, and whoever removes the pack takes it exclusively. The
 * lock file stays, since removing it would let two jobs lock different files of one name. */
static int try_lock_pack(const char *folder, const char *name, bool exclusive, int *fd,
                         struct prong_error *err)
{
    char path[PATH_MAX];
    if (path_format(path, err, "%s/" PRIVATE_PREFIX "%s", folder, name) < 0)
        return -1;
    return file_try_lock(path, exclusive, fd, err);
}

static void unlock(int *fd)
{
    if (*fd < 0)
        return;
    flock(*fd, LOCK_UN); /* a forked child may have the descriptor too */
    close(*fd);
    *fd = -1;
}

static bool is_pack_file(const char *name)
{
    return strstr(name, ".prong") != NULL;
}

/* Whether the pack `name` is finished, and was made from the dataset's own folder. */
static bool is_of_this_folder(const struct cache *cache, const char *name,
                              struct pack_origin *origin)
{
    char path[PATH_MAX];
    struct prong_error ignored;
    return path_format(path, &ignored, "%s/%s/" PACK_INDEX, cache->folder, name) == 0 &&
           pack_index_read_origin(origin, path, &ignored) == 0 &&
           strcmp(origin->source, pack_source_of(cache->dataset, path)) == 0;
}

static bool is_stale(const struct cache *cache, const char *name)
{
    struct pack_origin origin;
    if (strlen(name) != NAME_LENGTH || strcmp(name, cache->pack->name) == 0 ||
        strcmp(name, cache->name->text) == 0)
        return false;
    return strncmp(name, cache->name->text, SOURCE_PREFIX_LENGTH) == 0 ||
           (strncmp(name, cache->name->earlier_text, SOURCE_PREFIX_LENGTH) == 0 &&
            is_of_this_folder(cache, name, &origin));
}

static int remove_if_stale(void *context, const char *name, unsigned char type,
                           struct prong_error *err)
{
    (void)type;
    const struct cache *cache = context;
    char path[PATH_MAX];
    int lock_fd;
    if (!is_stale(cache, name) || path_format(path, err, "%s/%s", cache->folder, name) < 0 ||
        access(path, W_OK) < 0 ||
        try_lock_pack(cache->folder, name, true, &lock_fd, err) != LOCK_TAKEN)
        return 0;
    log_info(cache->log, "the dataset has changed, so its old pack %s is removed", path);
    folder_remove(path, is_pack_file);
    unlock(&lock_fd);
    return 0;
}

/* The newest stale pack has most of the images. One of the same folder, but of another list or with
 * other labels, may have them too. */
static int consider_for_reuse(void *context, const char *name, unsigned char type,
                              struct prong_error *err)
{
    (void)type;
    struct cache *cache = context;
    char path[PATH_MAX];
    struct stat status;
    struct pack_origin origin;
    if (strlen(name) != NAME_LENGTH ||
        path_format(path, err, "%s/%s/" PACK_INDEX, cache->folder, name) < 0 ||
        stat(path, &status) < 0)
        return 0;
    bool stale = is_stale(cache, name);
    bool is_better = stale == cache->best.is_stale ? status.st_mtime >= cache->best.made : stale;
    if (is_better && (stale || is_of_this_folder(cache, name, &origin))) {
        memcpy(cache->best.name, name, PACK_NAME_BYTES);
        cache->best.is_stale = stale;
        cache->best.made = status.st_mtime;
    }
    return 0;
}

static uint64_t bytes_of_parts(const char *folder)
{
    char path[PATH_MAX];
    struct prong_error ignored;
    struct stat status;
    uint64_t bytes = 0;
    /* An unfinished pack may lack any of them. */
    for (int64_t part = 0; part < PACK_MAX_PARTS; part++)
        if (pack_part_path(path, folder, part, &ignored) == 0 && stat(path, &status) == 0)
            bytes += (uint64_t)status.st_size;
    return bytes;
}

/* Whether the disk has room for a second pack a tenth larger than the one in `folder`. */
static bool has_room_beside(const char *folder)
{
    struct statvfs disk;
    uint64_t bytes = bytes_of_parts(folder);
    return statvfs(folder, &disk) < 0 || disk.f_bavail * disk.f_frsize >= bytes + bytes / 10;
}

/* A stale pack that takes the new one's room goes first, and all is packed anew. */
static void choose_earlier(struct cache *cache)
{
    struct cached_pack *pack = cache->pack;
    const char *name = cache->best.name;
    char folder[PATH_MAX], path[PATH_MAX];
    struct prong_error ignored;
    struct pack_origin origin;
    folder_visit(cache->folder, consider_for_reuse, cache, &ignored);
    if (!*name || path_format(folder, &ignored, "%s/%s", cache->folder, name) < 0 ||
        (cache->best.is_stale && !has_room_beside(folder)) ||
        try_lock_pack(cache->folder, name, false, &pack->earlier_lock_fd, &ignored) == LOCK_BUSY ||
        path_format(path, &ignored, "%s/" PACK_INDEX, folder) < 0 ||
        pack_index_read_origin(&origin, path, &ignored) < 0 ||
        path_format(path, &ignored, "../%s", name) < 0)
        return;
    pack->earlier = earlier_pack_of(&origin, path);
}

static bool is_finished(const struct cache *cache)
{
    char path[PATH_MAX];
    struct prong_error ignored;
    return path_format(path, &ignored, "%s/%s", cache->folder, cache->pack->name) == 0 &&
           folder_contains(path, PACK_INDEX);
}

/* The pack of an earlier version serves if its index shows what its name leaves out. */
static const char *choose_name(const struct cache *cache)
{
    const struct pack_name *name = cache->name;
    struct pack_origin origin;
    bool earlier_serves = !folder_contains(cache->folder, name->text) &&
                          is_of_this_folder(cache, name->earlier_text, &origin) &&
                          origin.header.content_stamp == name->stamps.content;
    return earlier_serves ? name->earlier_text : name->text;
}

/* The lock only keeps the pack from being removed, which would stop the job with an error. So a job
 * goes on without it if it may not make the file, or if a dead node has left it locked. */
static int lock_pack(const struct cache *cache, struct prong_error *err)
{
    struct cached_pack *pack = cache->pack;
    for (int sleeps = 0;
         sleeps < (int)(lock_seconds / lock_sleep_seconds) &&
         try_lock_pack(cache->folder, pack->name, false, &pack->lock_fd, err) == LOCK_BUSY;
         sleeps++) {
        if (stop_check(err) < 0)
            return -1;
        clock_sleep(lock_sleep_seconds);
    }
    return 0;
}

static int count_bytes(void *context, const char *name, unsigned char type, struct prong_error *err)
{
    (void)type;
    struct cache *cache = context;
    char path[PATH_MAX];
    if (strlen(name) == NAME_LENGTH && !is_stale(cache, name) &&
        path_format(path, err, "%s/%s", cache->folder, name) == 0)
        *(strcmp(name, cache->pack->name) == 0 ? &cache->own_bytes : &cache->other_bytes) +=
            bytes_of_parts(path);
    return 0;
}

/* Nobody has agreed to a large pack in the home folder. */
static int check_default_room(struct cache *cache, struct prong_error *err)
{
    const struct dataset *dataset = cache->dataset;
    char folder[PATH_MAX];
    if (dataset->settings.cache || !needs_pack(dataset) || is_finished(cache) ||
        default_cache_folder(folder, dataset->path, err) < 0 || strcmp(folder, cache->folder) != 0)
        return 0;
    if (folder_visit(folder, count_bytes, cache, err) < 0)
        return -1;
    return default_cache_check_room(folder, dataset->path,
                                    &dataset_stored(dataset, &(int64_t){0})->scan, cache->own_bytes,
                                    cache->other_bytes, err);
}

int cache_folder_prepare(const char *folder, const struct dataset *dataset,
                         const struct pack_name *name, const struct logger *log,
                         struct cached_pack *pack, struct prong_error *err)
{
    struct cache cache = {
        .folder = folder, .name = name, .dataset = dataset, .log = log, .pack = pack};
    *pack = (struct cached_pack){.lock_fd = -1, .earlier_lock_fd = -1};
    memcpy(pack->name, choose_name(&cache), PACK_NAME_BYTES);
    if (folder_make(folder, err) < 0 || check_default_room(&cache, err) < 0 ||
        lock_pack(&cache, err) < 0)
        return -1;
    if (!dataset->pack && !is_finished(&cache))
        choose_earlier(&cache);
    if (folder_visit(folder, remove_if_stale, &cache, err) == 0)
        return 0;
    unlock(&pack->earlier_lock_fd);
    return -1;
}

void cache_folder_finish(const char *folder, const struct dataset *dataset,
                         const struct pack_name *name, const struct logger *log,
                         struct cached_pack *pack)
{
    struct cache cache = {
        .folder = folder, .name = name, .dataset = dataset, .log = log, .pack = pack};
    struct prong_error ignored;
    if (pack->earlier_lock_fd < 0)
        return;
    unlock(&pack->earlier_lock_fd);
    if (is_finished(&cache))
        folder_visit(folder, remove_if_stale, &cache, &ignored);
}
