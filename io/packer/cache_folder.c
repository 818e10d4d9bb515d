#include "io/packer/cache_folder.h"

#include "io/packer/pack_plan.h"
#include "src/base/clock.h"
#include "src/base/files.h"
#include "src/base/hash.h"
#include "src/base/stop.h"

#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#define PACK_PREFIX "pack-"

enum {
    SOURCE_PREFIX_LENGTH = sizeof PACK_PREFIX "0123456789abcdef-" - 1,
    NAME_LENGTH = SOURCE_PREFIX_LENGTH + 16
};

static const double lock_seconds = 10, lock_sleep_seconds = 0.1;

struct cache {
    const char *folder;
    const struct pack_name *name;
    const struct dataset *dataset;
    const struct logger *log;
    struct cached_pack *pack;
};

/* Identifies a source. Several datasets may lie in one folder, as the lists or tar shards of train
 * and val do, and one may be labelled in several ways. Each gets its own hash, so that none evicts
 * another. */
static uint64_t source_hash(const struct dataset *dataset)
{
    const struct dataset_settings *settings = &dataset->settings;
    const char *slash = strrchr(dataset->path, '/'), *last = slash ? slash + 1 : dataset->path;
    /* A CSD's copy of a cached pack has the same source as that pack. */
    if (dataset->pack && strlen(last) == NAME_LENGTH &&
        strncmp(last, PACK_PREFIX, strlen(PACK_PREFIX)) == 0)
        return strtoull(last + strlen(PACK_PREFIX), NULL, 16);
    char resolved[PATH_MAX];
    bool is_pattern = !realpath(dataset->path, resolved);
    const char *texts[] = {!is_pattern || realpath(dataset->source, resolved) ? resolved
                                                                              : dataset->source,
                           is_pattern ? last : NULL, settings->image_field, settings->label_field,
                           settings->classes ? "classes" : NULL};
    uint64_t hash = settings->labels;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        hash = texts[i] ? hash_extend(hash + i, texts[i], strlen(texts[i])) : hash;
    return hash;
}

/* One list may be used with several roots, and each makes another dataset. */
static uint64_t extend_by_root(uint64_t hash, const struct dataset *dataset)
{
    char path[PATH_MAX], root[PATH_MAX];
    if (dataset->pack || dataset->containers || !realpath(dataset->path, path))
        return hash;
    pack_source_of(dataset, root);
    bool is_implied = strcmp(root, path) == 0 || strcmp(root, dirname(path)) == 0;
    return is_implied ? hash : hash_extend(hash, root, strlen(root));
}

static void format_name(char *text, uint64_t source, uint64_t stamp)
{
    snprintf(text, PACK_NAME_BYTES, PACK_PREFIX "%016llx-%016llx", (unsigned long long)source,
             (unsigned long long)stamp);
}

int pack_name_make(struct pack_name *name, const struct dataset *dataset, bool has_own_names,
                   struct prong_error *err)
{
    if (dataset_take_stamps(dataset, &name->stamps, err) < 0)
        return -1;
    /* A pack of an older format is made again too, since it may lack what a job needs. */
    const uint32_t version = PACK_PLAIN_VERSION;
    uint64_t source = source_hash(dataset);
    if (has_own_names)
        source = hash_extend(source, dataset->catalog.bytes, dataset->catalog.size);
    uint64_t stamp = hash_extend(name->stamps.source, &version, sizeof version);
    format_name(name->earlier_text, source, stamp);
    format_name(name->text, extend_by_root(source, dataset),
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
    flock(lock_fd, LOCK_UN); /* a forked child may have the descriptor too */
    close(lock_fd);
    return 0;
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

int cache_folder_prepare(const char *folder, const struct dataset *dataset,
                         const struct pack_name *name, const struct logger *log,
                         struct cached_pack *pack, struct prong_error *err)
{
    struct cache cache = {
        .folder = folder, .name = name, .dataset = dataset, .log = log, .pack = pack};
    *pack = (struct cached_pack){.lock_fd = -1};
    memcpy(pack->name, choose_name(&cache), PACK_NAME_BYTES);
    if (folder_make(folder, err) < 0 || lock_pack(&cache, err) < 0)
        return -1;
    return folder_visit(folder, remove_if_stale, &cache, err);
}
