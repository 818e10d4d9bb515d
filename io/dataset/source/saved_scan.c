#include "io/dataset/source/saved_scan.h"

#include "io/dataset/source/containment.h"
#include "io/dataset/source/webdataset.h"
#include "src/base/clock.h"
#include "src/base/files.h"
#include "src/base/hash.h"
#include "src/base/numbers.h"
#include "src/base/parallel.h"
#include "src/base/stop.h"

#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SCAN_PREFIX "scan-"

enum {
    /* Raise it when the layout of a scan changes, or what a scan of the same files finds. */
    SCAN_VERSION = 5,
    CHECKED_FROM = offsetof(struct scan_header, settings_hash),
    MIN_SAMPLES_WORTH_SAVING = 10000,
    DAY = 86400,
    DAYS_KEPT_UNUSED = 30,
};

static const int64_t second = 1000000000;

static uint64_t extend_text(uint64_t hash, const char *text)
{
    return text ? hash_extend(hash, text, strlen(text) + 1) : hash + 1;
}

static uint64_t extend_node(uint64_t hash, const struct node *node)
{
    if (!node)
        return hash + 1;
    hash = extend_text(hash_extend(hash, &node->kind, sizeof node->kind), node->key);
    hash = extend_text(hash, node->kind == NODE_SCALAR ? node->text : NULL);
    for (const struct node *child = node->first; child; child = child->next)
        hash = extend_node(hash, child);
    return extend_text(hash, "");
}

static int choose_folder(char *folder, const struct dataset_settings *settings,
                         struct prong_error *err)
{
    const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    if (settings->scans)
        return strcasecmp(settings->scans, "none") == 0
                   ? -1
                   : path_format(folder, err, "%s", settings->scans);
    if (cache && *cache == '/')
        return path_format(folder, err, "%s/prong/scans", cache);
    return home && *home ? path_format(folder, err, "%s/.cache/prong/scans", home) : -1;
}

void saved_scan_locate(struct saved_scan *saved, const struct dataset_settings *settings,
                       const char *folder, const struct names *files)
{
    *saved = (struct saved_scan){.folder = folder,
                                 .start = clock_now(),
                                 .min_samples = settings->scans ? 0 : MIN_SAMPLES_WORTH_SAVING};
    char scans[PATH_MAX], resolved[PATH_MAX];
    struct prong_error ignored;
    if (!realpath(folder, resolved) || choose_folder(scans, settings, &ignored) < 0 ||
        (!settings->scans && folder_lies_within(scans, folder)))
        return;
    const int choices[] = {SCAN_VERSION,
                           (int)settings->labels,
                           (int)settings->format,
                           settings->label_is_first_word,
                           settings->classes != NULL,
                           settings->annotations != NULL,
                           webdataset_mask_ending(settings) != NULL};
    uint64_t name = extend_text(hash_bytes(choices, sizeof choices), resolved);
    name = extend_text(extend_text(name, settings->image_field), settings->label_field);
    name = extend_text(extend_text(name, settings->root), settings->masks);
    name = extend_node(name, settings->fields);
    /* A set that gains a tar shard replaces its scan, and another set in the folder has its own. */
    name = extend_text(name, files ? names_at(files, 0) : NULL);
    saved->settings_hash = name;
    for (size_t i = 0; files && i < names_count(files); i++)
        saved->settings_hash = extend_text(saved->settings_hash, names_at(files, i));
    if (path_format(saved->path, &ignored, "%s/" SCAN_PREFIX "%016llx", scans,
                    (unsigned long long)name) < 0)
        saved->path[0] = '\0';
}

struct input_check {
    const char *folder;
    struct scan scan;
    int64_t rereads_from; /* inputs with this change time or a later one are read again */
};

static int add_entry(void *content, const char *name, unsigned char type, struct prong_error *err)
{
    (void)type;
    *(uint64_t *)content += scan_hash_entry(name);
    return stop_check(err);
}

static int describe_input(const char *path, bool reads_content, struct scan_input *input,
                          struct prong_error *err)
{
    struct stat status;
    int result = 0;
    /* NFS answers a stat from its cache, and asks the server at an open. */
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return 0;
    if (fstat(fd, &status) == 0) {
        *input = scan_input_of(&status);
        if (reads_content)
            result = S_ISDIR(status.st_mode)
                         ? folder_visit(path, add_entry, &input->content, err)
                         : scan_probe_file(fd, path, input->size, &input->content, err);
    }
    close(fd);
    return result;
}

static int check_input(void *context, size_t index, struct prong_error *err)
{
    const struct input_check *check = context;
    struct scan_input saved = check->scan.inputs[index], now = {0};
    bool reads_content = saved.changed >= check->rereads_from;
    char path[PATH_MAX];
    if (stop_check(err) < 0 ||
        path_format(path, err, "%s/%s", check->folder, check->scan.names + saved.name) < 0 ||
        describe_input(path, reads_content, &now, err) < 0)
        return -1;
    now.name = saved.name;
    if (!reads_content)
        now.content = saved.content;
    return memcmp(&now, &saved, sizeof now) == 0 ? 0 : fail_with(err, "%s has changed", path);
}

static uint64_t checksum_of(const struct buffer *block)
{
    return hash_bytes(block->data + CHECKED_FROM, block->size - CHECKED_FROM);
}

bool saved_scan_load(const struct saved_scan *saved, struct buffer *block)
{
    struct input_check check = {.folder = saved->folder, .rereads_from = INT64_MAX};
    struct prong_error ignored;
    if (*saved->path && file_read(saved->path, SIZE_MAX / 4, block, &ignored) == 0 &&
        scan_open(&check.scan, block->data, block->size, &ignored) == 0 &&
        check.scan.header->settings_hash == saved->settings_hash &&
        check.scan.header->checksum == checksum_of(block) &&
        parallel_for(check.scan.input_count, check_input, &check, &ignored) == 0) {
        utimensat(AT_FDCWD, saved->path, NULL, 0);
        return true;
    }
    buffer_free(block);
    return false;
}

/* A second change within one tick of the file system's clock leaves the same times. That clock may
 * be another machine's, so only its own readings are used: when the scan began, it showed at least
 * the newest change time less the scan's duration. Older inputs are safe, and the others are read
 * again once the tick is over. */
static bool has_reliable_times(const struct saved_scan *saved, const struct scan *scan)
{
    int64_t newest = 0, tick = second / 20;
    for (const struct scan_input *input = scan->inputs; input < scan->inputs + scan->input_count;
         input++) {
        if (input->inode == 0 && input->changed == 0)
            continue;
        /* Some file systems give a folder no time at all. */
        if (input->changed <= DAY * second)
            return false;
        newest = MAX(newest, input->changed);
    }
    if (newest % second == 0)
        tick = 2 * second;
    int64_t duration = (int64_t)((clock_now() - saved->start) * (double)second);
    for (double end = clock_now() + (double)tick / (double)second; clock_now() < end;)
        clock_sleep(0.01);
    struct input_check check = {
        .folder = saved->folder, .scan = *scan, .rereads_from = newest - duration - tick};
    struct prong_error ignored;
    return parallel_for(scan->input_count, check_input, &check, &ignored) == 0;
}

struct expiry {
    const char *folder;
    time_t now; /* by the clock of the folder's file system */
};

static int remove_if_unused(void *context, const char *name, unsigned char type,
                            struct prong_error *err)
{
    (void)type;
    const struct expiry *expiry = context;
    char path[PATH_MAX];
    struct stat status;
    size_t digits = 2 * sizeof(uint64_t);
    if (strncmp(name, SCAN_PREFIX, strlen(SCAN_PREFIX)) == 0 &&
        strspn(name + strlen(SCAN_PREFIX), "0123456789abcdef") == digits &&
        path_format(path, err, "%s/%s", expiry->folder, name) == 0 && stat(path, &status) == 0 &&
        status.st_mtime < expiry->now - (time_t)DAYS_KEPT_UNUSED * DAY)
        unlink(path);
    return 0;
}

/* For just after a file was made in the folder, which gave it the current time. */
static int remove_unused(const char *folder, struct prong_error *err)
{
    struct stat status;
    if (stat(folder, &status) < 0)
        return fail_errno(err, "open the folder", folder);
    return folder_visit(folder, remove_if_unused,
                        &(struct expiry){.folder = folder, .now = status.st_mtime}, err);
}

/* Jobs may save the same scan at once, so each writes under a name of its own. A file that a crash
 * leaves incomplete fails its checksum. */
static int write_scan(const char *path, const struct buffer *block, struct prong_error *err)
{
    char partial[PATH_MAX];
    if (path_format(partial, err, "%s.XXXXXX", path) < 0)
        return -1;
    int fd = mkostemp(partial, O_CLOEXEC);
    if (fd < 0)
        return fail_errno(err, "create", path);
    int result = file_write_at(fd, path, block->data, block->size, 0, err);
    if ((close(fd) < 0 || (result == 0 && rename(partial, path) < 0)) && result == 0)
        result = fail_errno(err, "write", path);
    if (result < 0)
        unlink(partial);
    return result;
}

int saved_scan_save(const struct saved_scan *saved, struct buffer *block, struct prong_error *err)
{
    struct scan scan;
    if (!*saved->path)
        return 0;
    if (scan_open(&scan, block->data, block->size, err) < 0)
        return -1;
    /* With no inputs, nothing would show that it is out of date. */
    if (scan.catalog.count < saved->min_samples || !scan.input_count ||
        !has_reliable_times(saved, &scan))
        return 0;
    struct scan_header *header = (struct scan_header *)block->data;
    header->settings_hash = saved->settings_hash;
    header->checksum = checksum_of(block);
    char path[PATH_MAX];
    char *folder = dirname(memcpy(path, saved->path, sizeof path));
    if (folder_make(folder, err) < 0)
        return -1;
    int result = write_scan(saved->path, block, err);
    struct prong_error ignored;
    remove_unused(folder, &ignored);
    return result;
}
