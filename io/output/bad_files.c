#include "io/output/bad_files.h"

#include "mpi/agree.h"
#include "src/base/files.h"
#include "src/base/stop.h"
#include "src/engine/bad_budget.h"

#include <stdlib.h>
#include <string.h>

static bool is_id(const struct bad_files *files, int64_t id)
{
    return id >= 0 && id < files->rank->dataset.catalog.count;
}

static struct bad_file bad_file_of(int64_t id, const char *reason)
{
    struct bad_file file = {.id = id};
    snprintf(file.reason, sizeof file.reason, "%.*s", (int)sizeof file.reason - 1, reason);
    return file;
}

int bad_files_add(struct bad_files *files, int64_t id, const char *reason, struct prong_error *err)
{
    struct bad_file file = bad_file_of(id, reason);
    int result = 0;
    pthread_mutex_lock(&files->lock);
    if (is_id(files, id) && bitset_add(&files->added, id))
        result = buffer_append(&files->ungathered, &file, sizeof file, err);
    pthread_mutex_unlock(&files->lock);
    return result;
}

static size_t count_listed(const struct bad_files *files)
{
    return files->all.size / sizeof(struct bad_file);
}

static int list_path(const struct bad_files *files, char *path, struct prong_error *err)
{
    return path_format(path, err, "%s/" BAD_FILES_NAME, files->rank->job->output_path);
}

static int check_budget(const struct bad_files *files, const char *path, struct prong_error *err)
{
    const struct rank *rank = files->rank;
    if (bad_budget_check(&rank->job->pipeline.dataset, rank->dataset.catalog.count,
                         (int64_t)count_listed(files), err) == 0)
        return 0;
    struct prong_error cause = *err;
    return fail_bad_image(err, "%.500s. %.1000s lists those met so far", cause.text, path);
}

static json_t *describe(const struct bad_files *files, const struct bad_file *file)
{
    char path[PATH_MAX];
    struct prong_error ignored;
    dataset_file_path(&files->rank->dataset, file->id, path, &ignored);
    return json_pack("{sI so so}", "id", (json_int_t)file->id, "path", json_text(path), "reason",
                     json_text(file->reason));
}

/* Writes the listed files from `first` on. The stream's owner checks for a failure to write. */
static int write_lines(const struct bad_files *files, size_t first, FILE *stream,
                       struct prong_error *err)
{
    int result = 0;
    for (size_t i = first; result == 0 && i < count_listed(files); i++) {
        json_t *line = describe(files, (const struct bad_file *)files->all.data + i);
        result = json_write_line(line, stream, err);
        json_decref(line);
    }
    return result;
}

static int append_lines(const struct bad_files *files, size_t first, const char *path,
                        struct prong_error *err)
{
    FILE *stream = fopen(path, "ae");
    if (!stream)
        return fail_errno(err, "open", path);
    int result = write_lines(files, first, stream, err);
    bool failed = ferror(stream);
    return fclose(stream) != 0 || failed ? fail_errno(err, "write", path) : result;
}

static int list_new_files(struct bad_files *files, const struct buffer *gathered,
                          struct prong_error *err)
{
    size_t first = count_listed(files);
    char path[PATH_MAX];
    for (size_t at = 0; at < gathered->size; at += sizeof(struct bad_file)) {
        const struct bad_file *file = (const struct bad_file *)(gathered->data + at);
        if (!bitset_add(&files->listed, file->id))
            continue;
        if (buffer_append(&files->all, file, sizeof *file, err) < 0 ||
            bad_image_warn(files->rank->log, &files->rank->dataset, file->id, file->reason, err) <
                0)
            return -1;
    }
    if (count_listed(files) == first)
        return 0;
    if (list_path(files, path, err) < 0 || append_lines(files, first, path, err) < 0)
        return -1;
    return check_budget(files, path, err);
}

int bad_files_gather(struct bad_files *files, struct prong_error *err)
{
    pthread_mutex_lock(&files->lock);
    struct buffer local = files->ungathered, gathered = {0};
    files->ungathered = (struct buffer){0};
    pthread_mutex_unlock(&files->lock);
    int result = gather_bytes(files->rank->comm, local.data, local.size, &gathered, err);
    if (result == 0)
        result = list_new_files(files, &gathered, err);
    buffer_free(&local);
    buffer_free(&gathered);
    return result;
}

/* Returns -1 for a line that was cut short when a run was killed. */
static int64_t id_of_line(const char *line)
{
    json_t *entry = json_text_parse(line, strlen(line), NULL);
    const json_t *number = json_object_get(entry, "id");
    int64_t id = json_is_integer(number) ? json_integer_value(number) : -1;
    json_decref(entry);
    return id;
}

/* Opens each listed file again, because the user may have fixed it since, and adds those that are
 * still bad to `still_bad`, if there is one. Returns 1 if any is fixed, 0, or -1. */
static int reopen_listed(const struct rank *rank, const char *path, struct bad_files *still_bad,
                         struct prong_error *err)
{
    FILE *stream = fopen(path, "re");
    if (!stream)
        return fail_errno(err, "open", path);
    struct dataset_reader reader = {.dataset = &rank->dataset, .decoder.kernels = &rank->kernels};
    char *line = NULL;
    size_t capacity = 0;
    int result = 0;
    bool any_is_fixed = false;
    while (result == 0 && getline(&line, &capacity, stream) > 0 &&
           (result = stop_check(err)) == 0) {
        int64_t id = id_of_line(line);
        if (id < 0 || id >= rank->dataset.catalog.count)
            continue;
        if (dataset_open_image(&reader, id, err)) {
            any_is_fixed = true;
        } else if (!error_is_bad_image(err)) {
            result = -1;
        } else if (still_bad && bitset_add(&still_bad->listed, id)) {
            struct bad_file file = bad_file_of(id, err->text);
            result = buffer_append(&still_bad->all, &file, sizeof file, err);
        }
    }
    free(line);
    dataset_reader_free(&reader);
    fclose(stream);
    return result < 0 ? -1 : any_is_fixed;
}

int bad_files_any_is_fixed(const struct rank *rank, struct prong_error *err)
{
    char path[PATH_MAX];
    if (path_format(path, err, "%s/" BAD_FILES_NAME, rank->job->output_path) < 0)
        return -1;
    return path_exists(path) ? reopen_listed(rank, path, NULL, err) : 0;
}

static int reload_list(struct bad_files *files, const char *path, struct prong_error *err)
{
    FILE *stream = reopen_listed(files->rank, path, files, err) < 0 ? NULL : file_begin(path, err);
    if (!stream)
        return -1;
    if (write_lines(files, 0, stream, err) == 0)
        return file_finish(stream, path, err);
    file_abandon(stream, path);
    return -1;
}

int bad_files_open(struct bad_files *files, const struct rank *rank, struct prong_error *err)
{
    *files = (struct bad_files){.rank = rank, .lock = PTHREAD_MUTEX_INITIALIZER};
    int64_t count = rank->dataset.catalog.count;
    if (bitset_init(&files->added, count, err) < 0)
        return -1;
    if (comm_rank(rank->comm) != 0)
        return 0;
    char path[PATH_MAX];
    if (bitset_init(&files->listed, count, err) < 0 || list_path(files, path, err) < 0)
        return -1;
    if (!path_exists(path))
        return 0;
    return reload_list(files, path, err) < 0 ? -1 : check_budget(files, path, err);
}

void bad_files_close(struct bad_files *files)
{
    bitset_free(&files->added);
    buffer_free(&files->ungathered);
    bitset_free(&files->listed);
    buffer_free(&files->all);
}

static int compare_ids(const void *a, const void *b)
{
    int64_t first = ((const struct bad_file *)a)->id, second = ((const struct bad_file *)b)->id;
    return (first > second) - (first < second);
}

json_t *bad_files_describe(const struct bad_files *files)
{
    struct bad_file *all = (struct bad_file *)files->all.data;
    if (all)
        qsort(all, count_listed(files), sizeof *all, compare_ids);
    json_t *list = json_array();
    for (size_t i = 0; all && i < count_listed(files); i++)
        json_array_append_new(list, describe(files, &all[i]));
    return list;
}
