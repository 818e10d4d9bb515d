#include "io/output/cursors.h"

#include "io/output/json.h"
#include "src/base/files.h"
#include "src/base/numbers.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#define RELEASED_FILE "released"

enum { CURSOR_VERSION = 1 };

struct cursor {
    int rank, world_size, is_waiting;
    json_int_t start, position, until, global_batch;
    double samples, seconds, waited;
    double written; /* by the file system's clock, which all nodes share */
};

struct listing {
    const char *folder;
    bool is_released;
    struct buffer cursors;
};

static bool parse_cursor(FILE *file, struct cursor *cursor)
{
    struct stat status;
    int version;
    json_t *map = json_loadf(file, 0, NULL);
    bool is_cursor =
        fstat(fileno(file), &status) == 0 &&
        json_unpack(map, "{si si si sI sI sI s?I s?F s?F s?F s?b}", "format_version", &version,
                    "rank", &cursor->rank, "world_size", &cursor->world_size, "start",
                    &cursor->start, "position", &cursor->position, "until", &cursor->until, "step",
                    &cursor->global_batch, "samples", &cursor->samples, "seconds", &cursor->seconds,
                    "waited", &cursor->waited, "waiting", &cursor->is_waiting) == 0;
    json_decref(map);
    if (!is_cursor)
        return false;
    cursor->written = (double)status.st_mtim.tv_sec + (double)status.st_mtim.tv_nsec * 1e-9;
    return version == CURSOR_VERSION && cursor->rank >= 0 && cursor->rank < cursor->world_size &&
           cursor->start >= 0 && cursor->position >= 0 && cursor->global_batch >= 0 &&
           cursor->global_batch <= INT64_MAX - cursor->start;
}

static int visit_file(void *context, const char *name, unsigned char type, struct prong_error *err)
{
    (void)type;
    struct listing *listing = context;
    char path[PATH_MAX];
    listing->is_released |= strcmp(name, RELEASED_FILE) == 0;
    if (strncmp(name, "rank-", strlen("rank-")) != 0)
        return 0;
    if (path_format(path, err, "%s/%s", listing->folder, name) < 0)
        return -1;
    FILE *file = fopen(path, "re");
    if (!file)
        return errno == ENOENT || errno == ESTALE ? 0 : fail_errno(err, "read", path);
    struct cursor cursor = {0};
    bool is_cursor = parse_cursor(file, &cursor);
    fclose(file);
    return is_cursor ? buffer_append(&listing->cursors, &cursor, sizeof cursor, err) : 0;
}

/* The newest cursor gives the current world size and global batch size. Cursors with other values
 * are from an earlier run, and are ignored. */
static void combine(struct consumer *consumer, const struct cursor *cursors, size_t count)
{
    const struct cursor *newest = cursors, *slowest = NULL;
    for (const struct cursor *cursor = cursors; cursor < cursors + count; cursor++)
        if (cursor->written > newest->written)
            newest = cursor;
    for (const struct cursor *cursor = cursors; cursor < cursors + count; cursor++) {
        if (cursor->world_size != newest->world_size ||
            cursor->global_batch != newest->global_batch)
            continue;
        consumer->ranks_seen++;
        consumer->is_waiting |= cursor->is_waiting;
        if (!slowest || cursor->position < slowest->position)
            slowest = cursor;
    }
    consumer->world_size = newest->world_size;
    consumer->global_batch = newest->global_batch;
    consumer->silent_seconds = (double)time(NULL) - newest->written;
    if (newest->seconds > newest->waited)
        consumer->demand = newest->samples / (newest->seconds - newest->waited);
    slowest = slowest ? slowest : newest;
    consumer->slowest_rank = slowest->rank;
    consumer->position = slowest->position;
    consumer->until = slowest->until;
    if (consumer->ranks_seen < consumer->world_size && newest->start < slowest->position) {
        /* The others have yet to start, and will do so at the same step. */
        consumer->slowest_rank = -1;
        consumer->position = newest->start;
        consumer->until = newest->start + newest->global_batch;
    }
}

int consumer_read(struct consumer *consumer, const char *output, const char *name,
                  struct prong_error *err)
{
    char folder[PATH_MAX];
    struct listing listing = {.folder = folder};
    *consumer = (struct consumer){.slowest_rank = -1};
    if (path_format(folder, err, "%s/" CONSUMERS_FOLDER "/%s", output, name) < 0)
        return -1;
    int result = path_exists(folder) ? folder_visit(folder, visit_file, &listing, err) : 0;
    if (listing.cursors.size)
        combine(consumer, (const struct cursor *)listing.cursors.data,
                listing.cursors.size / sizeof(struct cursor));
    consumer->is_released = listing.is_released;
    buffer_free(&listing.cursors);
    return result;
}

int consumer_release(const char *output, const char *name, struct prong_error *err)
{
    char folder[PATH_MAX], path[PATH_MAX];
    if (path_format(folder, err, "%s/" CONSUMERS_FOLDER "/%s", output, name) < 0 ||
        path_format(path, err, "%s/" RELEASED_FILE, folder) < 0 || folder_make(folder, err) < 0)
        return -1;
    return file_save(path, "", 0, err);
}
