#include "io/dataset/array_origin.h"

#include "io/dataset/dataset.h"
#include "src/base/files.h"
#include "src/base/hash.h"
#include "src/base/retry.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

int array_origin_path(const struct array_origin *origin, const struct dataset *dataset,
                      const char *name, char *path, struct prong_error *err)
{
    const struct file_pairing *pairing = &origin->pairing;
    if (!origin->has_own_file)
        return *name == '/' ? path_format(path, err, "%s", name)
                            : path_format(path, err, "%s/%s", dataset->source, name);
    if (pairing->key_lacks_folders && strrchr(name, '/'))
        name = strrchr(name, '/') + 1;
    const char *dot = strrchr(name, '.');
    int end = (int)strlen(name);
    if (pairing->back != KEY_ENDS_AT_EXTENSION)
        end = MAX(end - pairing->back, 0);
    else if (dot && !strchr(dot, '/'))
        end = (int)(dot - name);
    int start = MIN(pairing->front, end);
    const char *base = *pairing->prefix == '/'   ? NULL
                       : pairing->is_from_source ? dataset->source
                                                 : dataset->settings.working_folder;
    return path_format(path, err, "%s%s%s%.*s%s", base ? base : "", base ? "/" : "",
                       pairing->prefix, pairing->has_key ? end - start : 0, name + start,
                       pairing->suffix);
}

int array_origins_extend_stamp(const struct dataset *dataset, int64_t id, int64_t *stamp,
                               struct prong_error *err)
{
    const struct array_origin *origins = dataset->scan.array_origins;
    for (int role = ROLE_MASK; origins && role < ROLE_COUNT; role++) {
        char path[PATH_MAX];
        struct stat status;
        if (!origins[role].has_own_file)
            continue;
        if (array_origin_path(&origins[role], dataset, catalog_name(&dataset->catalog, id), path,
                              err) < 0)
            return -1;
        if (retry_stat(path, &status, err) < 0)
            return -1;
        int64_t metadata[] = {status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
        *stamp = (int64_t)hash_extend((uint64_t)*stamp, metadata, sizeof metadata);
    }
    return 0;
}

static int probe_loose_file(const char *path, uint64_t *content, struct prong_error *err)
{
    struct stat status;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return fail_errno(err, "open", path);
    int result = fstat(fd, &status) < 0
                     ? fail_errno(err, "read", path)
                     : scan_probe_file(fd, path, (uint64_t)status.st_size, content, err);
    close(fd);
    return result;
}

int array_origins_extend_content(const struct dataset *dataset, int64_t id, uint64_t *hash,
                                 struct prong_error *err)
{
    const struct scan *scan = &dataset->scan;
    for (int role = ROLE_MASK; scan->array_origins && role < ROLE_COUNT; role++) {
        const struct array_origin *origin = &scan->array_origins[role];
        char path[PATH_MAX];
        uint64_t content = 0;
        if (!origin->has_own_file)
            continue;
        if (scan->header->kind == SCAN_STACKS)
            content = scan->inputs[origin->first_input + scan->locations[id].file].content;
        else if (array_origin_path(origin, dataset, catalog_name(&dataset->catalog, id), path,
                                   err) < 0)
            return -1;
        for (int failures = 0;
             scan->header->kind != SCAN_STACKS && probe_loose_file(path, &content, err) < 0;)
            if (!retry_after_pause(&failures, err))
                return -1;
        *hash = hash_extend(*hash, &content, sizeof content);
    }
    return 0;
}
