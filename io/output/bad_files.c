#include "io/output/bad_files.h"

#include "mpi/agree.h"
#include "src/base/files.h"
#include "src/base/stop.h"

#include <stdlib.h>

/* A share of a small dataset is less than one file, so any budget but 0 allows this many. */
enum { MIN_BUDGET = 10 };

/* Returns whether the bit was clear. */
static bool set_bit(struct buffer *bits, int64_t id)
{
    uint8_t bit = (uint8_t)(1 << id % 8), *byte = &bits->data[id / 8];
    bool was_clear = !(*byte & bit);
    *byte |= bit;
    return was_clear;
}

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

int bad_files_note_bad(struct bad_files *files, int64_t id, const char *reason,
                       struct prong_error *err)
{
    struct bad_file file = bad_file_of(id, reason);
    int result = 0;
    pthread_mutex_lock(&files->lock);
    if (is_id(files, id) && set_bit(&files->noted, id))
        result = buffer_append(&files->news, &file, sizeof file, err);
    pthread_mutex_unlock(&files->lock);
    return result;
}

void bad_files_note_orientation(struct bad_files *files, int64_t id, int orientation)
{
    if (orientation <= ORIENTATION_UPRIGHT || !is_id(files, id))
        return;
    pthread_mutex_lock(&files->lock);
    set_bit(&files->oriented, id);
    pthread_mutex_unlock(&files->lock);
}

int bad_files_note_sample(struct bad_files *files, const struct sampler *sampler,
                          struct prong_error *err)
{
    bad_files_note_orientation(files, sampler->metadata.id, sampler->reader.decoder.orientation);
    return sampler->metadata.valid
               ? 0
               : bad_files_note_bad(files, sampler->bad_id, sampler->bad_reason.text, err);
}

int bad_budget_check(const struct dataset_settings *settings, int64_t count, int64_t bad,
                     struct prong_error *err)
{
    if (bad && settings->on_error == ON_ERROR_FAIL)
        return fail_bad_image(err, "the dataset has bad images; mend or remove them, or set "
                                   "dataset.on_error to replace");
    /* The margin keeps 0.29 of 100 from being 28. */
    int64_t share = (int64_t)(settings->bad_budget * (double)count + 1e-6);
    int64_t max = settings->bad_budget > 0 ? MAX(share, MIN_BUDGET) : 0;
    if (bad <= max)
        return 0;
    return fail_bad_image(
        err,
        "more than %lld of the %lld images are bad, which is past dataset.bad_budget "
        "(%g); mend or remove them, or raise the budget",
        (long long)max, (long long)count, settings->bad_budget);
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
    if (bad_budget_check(&rank->job->dataset, rank->dataset.catalog.count,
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

/* Writes the listed files from `first` on. The stream's owner finds any error. */
static void write_lines(const struct bad_files *files, size_t first, FILE *stream)
{
    for (size_t i = first; i < count_listed(files); i++) {
        json_t *line = describe(files, (const struct bad_file *)files->all.data + i);
        json_dumpf(line, stream, 0);
        json_decref(line);
        fputc('\n', stream);
    }
}

static int append_lines(const struct bad_files *files, size_t first, const char *path,
                        struct prong_error *err)
{
    FILE *stream = fopen(path, "ae");
    if (!stream)
        return fail_errno(err, "open", path);
    write_lines(files, first, stream);
    bool failed = ferror(stream);
    return fclose(stream) != 0 || failed ? fail_errno(err, "write", path) : 0;
}

static int list_news(struct bad_files *files, const struct buffer *news, struct prong_error *err)
{
    size_t first = count_listed(files);
    char path[PATH_MAX];
    for (size_t at = 0; at < news->size; at += sizeof(struct bad_file)) {
        const struct bad_file *file = (const struct bad_file *)(news->data + at);
        if (!set_bit(&files->listed, file->id))
            continue;
        if (buffer_append(&files->all, file, sizeof *file, err) < 0 ||
            dataset_file_path(&files->rank->dataset, file->id, path, err) < 0)
            return -1;
        log_warning(files->rank->log, "%s: bad image: %s; another stands in for it, with valid = 0",
                    path, file->reason);
    }
    if (count_listed(files) == first)
        return 0;
    if (list_path(files, path, err) < 0 || append_lines(files, first, path, err) < 0)
        return -1;
    return check_budget(files, path, err);
}

int bad_files_settle(struct bad_files *files, struct prong_error *err)
{
    pthread_mutex_lock(&files->lock);
    struct buffer own = files->news, gathered = {0};
    files->news = (struct buffer){0};
    pthread_mutex_unlock(&files->lock);
    int result = gather_bytes(files->rank->comm, own.data, own.size, &gathered, err);
    if (result == 0)
        result = list_news(files, &gathered, err);
    buffer_free(&own);
    buffer_free(&gathered);
    return result;
}

/* A line that a kill has torn names no file. */
static int64_t id_of_line(const char *line)
{
    json_t *entry = json_loads(line, 0, NULL), *number = json_object_get(entry, "id");
    int64_t id = json_is_integer(number) ? json_integer_value(number) : -1;
    json_decref(entry);
    return id;
}

/* Opens each listed file again, because the user may have mended it since, and adds those that are
 * still bad to `still_bad`, if there is one. Returns 1 if any is mended, 0, or -1. */
static int reopen_listed(const struct rank *rank, const char *path, struct bad_files *still_bad,
                         struct prong_error *err)
{
    FILE *stream = fopen(path, "re");
    if (!stream)
        return fail_errno(err, "open", path);
    struct dataset_reader reader = {.dataset = &rank->dataset, .decoder.kernels = &rank->kernels};
    char *line = NULL;
    size_t room = 0;
    int result = 0;
    bool any_is_mended = false;
    while (result == 0 && getline(&line, &room, stream) > 0 && (result = stop_check(err)) == 0) {
        int64_t id = id_of_line(line);
        if (id < 0 || id >= rank->dataset.catalog.count)
            continue;
        if (dataset_open_image(&reader, id, err)) {
            any_is_mended = true;
        } else if (!error_is_bad_image(err)) {
            result = -1;
        } else if (still_bad && set_bit(&still_bad->listed, id)) {
            struct bad_file file = bad_file_of(id, err->text);
            result = buffer_append(&still_bad->all, &file, sizeof file, err);
        }
    }
    free(line);
    dataset_reader_free(&reader);
    fclose(stream);
    return result < 0 ? -1 : any_is_mended;
}

int bad_files_any_is_mended(const struct rank *rank, struct prong_error *err)
{
    char path[PATH_MAX];
    if (path_format(path, err, "%s/" BAD_FILES_NAME, rank->job->output_path) < 0)
        return -1;
    return path_exists(path) ? reopen_listed(rank, path, NULL, err) : 0;
}

static int recall(struct bad_files *files, const char *path, struct prong_error *err)
{
    FILE *stream = reopen_listed(files->rank, path, files, err) < 0 ? NULL : file_begin(path, err);
    if (!stream)
        return -1;
    write_lines(files, 0, stream);
    return file_finish(stream, path, err);
}

int bad_files_open(struct bad_files *files, const struct rank *rank, struct prong_error *err)
{
    files->rank = rank;
    size_t bytes = (size_t)DIVIDE_UP(rank->dataset.catalog.count, 8);
    if (buffer_append(&files->noted, NULL, bytes, err) < 0 ||
        buffer_append(&files->oriented, NULL, bytes, err) < 0)
        return -1;
    if (comm_rank(rank->comm) != 0)
        return 0;
    char path[PATH_MAX];
    if (buffer_append(&files->listed, NULL, bytes, err) < 0 || list_path(files, path, err) < 0)
        return -1;
    if (!path_exists(path))
        return 0;
    return recall(files, path, err) < 0 ? -1 : check_budget(files, path, err);
}

void bad_files_close(struct bad_files *files)
{
    buffer_free(&files->noted);
    buffer_free(&files->oriented);
    buffer_free(&files->news);
    buffer_free(&files->listed);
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

int64_t bad_files_count_oriented(struct bad_files *files)
{
    struct buffer *bits = &files->oriented;
    MPI_Request request;
    MPI_Iallreduce(MPI_IN_PLACE, bits->data, (int)bits->size, MPI_BYTE, MPI_BOR, files->rank->comm,
                   &request);
    wait_without_spinning(&request);
    int64_t count = 0;
    for (size_t i = 0; i < bits->size; i++)
        count += __builtin_popcount(bits->data[i]);
    return count;
}
