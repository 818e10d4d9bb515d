#include "io/output/folder.h"

#include "io/output/bad_files.h"
#include "io/output/changing_folder.h"
#include "io/output/cursors.h"
#include "io/output/file_pool.h"
#include "io/output/identity.h"
#include "io/output/segment_files.h"
#include "mpi/agree.h"
#include "mpi/shared_folder.h"
#include "src/base/files.h"
#include "src/base/text.h"
#include "src/engine/order.h"

#include <stdlib.h>
#include <string.h>

#define PATHS_FILE "paths.jsonl"
#define LABELS_FILE "labels.jsonl"

static struct schedule new_schedule(const struct phases *phases, int64_t samples, int ranks)
{
    const struct job *job = phases->base;
    return (struct schedule){.samples = samples,
                             .epochs = job->epochs,
                             .batch_size = job->batch_size,
                             .segment_samples = phases_segment_samples(phases, ranks)};
}

static int fit_window(struct schedule *schedule, const struct phases *phases,
                      struct prong_error *err)
{
    const struct window_settings *window = &phases->base->window;
    int64_t segment_bytes =
        schedule_locate(schedule, 0).samples * phases_largest_sample_bytes(phases);
    schedule->window = window->bytes ? window->bytes / segment_bytes : window->segments;
    if (window->bytes && !schedule->window)
        return fail_at(window->size_node, err,
                       "is less than one segment of %lld bytes; raise it, or lower "
                       "batch_size or output.segment_samples",
                       (long long)segment_bytes);
    return 0;
}

enum { MAX_LEFTOVERS = 24 };

/* The entries that do not make a folder count as used. */
struct leftovers {
    const char *folder, *names[MAX_LEFTOVERS + 1];
    char epochs[MAX_LEFTOVERS][32];
    int count;
};

static int add_if_unpublished(void *context, const char *name, unsigned char type,
                              struct prong_error *err)
{
    (void)type;
    (void)err;
    struct leftovers *leftovers = context;
    if (leftovers->count < MAX_LEFTOVERS && segment_files_are_partial(leftovers->folder, name)) {
        char *copy = leftovers->epochs[leftovers->count];
        snprintf(copy, sizeof *leftovers->epochs, "%s", name);
        leftovers->names[leftovers->count++] = copy;
    }
    return 0;
}

/* Fails for a folder that is not Prong's. */
static int check_owner(const struct job *job, struct prong_error *err)
{
    const char *folder = job->output_path;
    if (folder_contains(folder, MANIFEST_FILE)) {
        struct schedule ignored;
        json_t *manifest = manifest_load(folder, &ignored, err);
        int result = manifest ? 0 : -1;
        json_decref(manifest);
        return result;
    }
    /* Removing a live output may leave what its runtime and trainers wrote meanwhile. */
    struct runtime_status runtime;
    struct leftovers leftovers = {
        .folder = folder,
        .names = {MANIFEST_FILE PARTIAL_SUFFIX, HEARTBEAT_FILE PARTIAL_SUFFIX, CONSUMERS_FOLDER},
        .count = 3};
    if (heartbeat_read(folder, &runtime))
        leftovers.names[leftovers.count++] = HEARTBEAT_FILE;
    folder_visit(folder, add_if_unpublished, &leftovers, &(struct prong_error){0});
    return folder_check_unused(folder, leftovers.names, err);
}

static int lock_folder(struct output *output, const struct job *job, int ranks,
                       struct lease_owner owner, struct prong_error *err)
{
    const char *folder = job->output_path;
    /* Checks first, so that not even a lock is left among someone else's files. */
    if (check_owner(job, err) < 0)
        return -1;
    output->lease = lease_take(folder, owner, err);
    if (!output->lease)
        return -1;
    output->heartbeat = heartbeat_start(folder, ranks, err);
    return output->heartbeat ? 0 : -1;
}

int output_lock(struct output *output, MPI_Comm comm, const struct job *job,
                struct lease_owner owner, struct prong_error *err)
{
    bool is_root = comm_rank(comm) == 0;
    if (agree(comm, is_root ? lock_folder(output, job, comm_size(comm), owner, err) : 0, err) < 0 ||
        shared_folder_check(comm, job->output_path, err) < 0)
        return fail_in(err, "output.path");
    return 0;
}

static int check_identity(const struct output *output, const struct phases *phases,
                          const struct dataset *dataset, const json_t *theirs,
                          const struct schedule *earlier, struct prong_error *err)
{
    const struct job *job = phases->base;
    json_t *ours = manifest_make(phases, dataset, output->content, &output->schedule);
    if (!ours)
        return fail_memory(err);
    struct difference difference;
    bool differs = identity_differs(job, ours, theirs, &difference);
    json_decref(ours);
    if (!differs && job->segment_samples &&
        output->schedule.segment_samples != earlier->segment_samples) {
        differs = true;
        difference.key = "output.segment_samples";
        snprintf(difference.detail, sizeof difference.detail, "it is %lld there and %lld here",
                 (long long)earlier->segment_samples, (long long)output->schedule.segment_samples);
    }
    if (!differs)
        return 0;
    return fail_with(err,
                     "%s holds the batches of another job, with a different %s; %s. Choose another "
                     "output.path, or remove that folder, as prong run --fresh does",
                     job->output_path, difference.key, difference.detail);
}

/* An existing output that has segments or readers must be this job's, and its schedule is adopted.
 * One with neither, such as that of a job which failed at once, starts afresh. Returns 1 if the
 * schedule is adopted, 0 if not, or -1. After 1, `*recipe` is a reference to the saved recipe. */
static int adopt_schedule(struct output *output, const struct phases *phases,
                          const struct dataset *dataset, json_t **recipe, struct prong_error *err)
{
    const struct job *job = phases->base;
    struct schedule earlier;
    json_t *theirs = manifest_load(job->output_path, &earlier, err);
    struct segment_list list = {0};
    int result =
        theirs ? segment_list_read(&list, job->output_path, &earlier, 0, INT64_MAX, err) : -1;
    if (result == 0 &&
        (segment_list_count(&list) || folder_contains(job->output_path, CONSUMERS_FOLDER))) {
        if (output->dataset_is_fixed)
            json_object_del(json_object_get(theirs, "dataset"), "content");
        result = check_identity(output, phases, dataset, theirs, &earlier, err) < 0 ? -1 : 1;
        const char *content =
            json_string_value(json_object_get(json_object_get(theirs, "dataset"), "content"));
        if (!output->content && content)
            output->content = strtoull(content, NULL, 16);
        output->schedule.segment_samples = earlier.segment_samples;
        /* The whole epochs that a longer run has left can still be read and verified. */
        int64_t per_epoch = schedule_epoch_segments(&earlier);
        if (!job->window.size_node)
            output->schedule.epochs =
                segment_list_first_missing(&list, job->epochs * per_epoch) / per_epoch;
    }
    if (result > 0)
        *recipe = json_incref(json_object_get(json_object_get(theirs, "job"), "recipe"));
    segment_list_free(&list);
    json_decref(theirs);
    return result;
}

/* Most names need no escapes, and there may be many millions. */
static void write_name(FILE *stream, const char *name)
{
    const char *end = name;
    while (*end >= ' ' && *end <= '~' && *end != '"' && *end != '\\')
        end++;
    if (*end) {
        text_write_json(stream, name);
        return;
    }
    putc_unlocked('"', stream);
    fwrite_unlocked(name, 1, (size_t)(end - name), stream);
    putc_unlocked('"', stream);
}

static void write_path(FILE *stream, const struct catalog *catalog, int64_t id)
{
    write_name(stream, catalog_name(catalog, id));
}

static void write_label(FILE *stream, const struct catalog *catalog, int64_t id)
{
    fprintf(stream, "%lld", (long long)catalog->labels[id]);
}

/* Saves a line for each image, unless the file is there. */
static int save_lines(const struct output *output, const char *name,
                      void (*write_line)(FILE *, const struct catalog *, int64_t),
                      struct prong_error *err)
{
    char path[PATH_MAX];
    if (path_format(path, err, "%s/%s", output->folder, name) < 0)
        return -1;
    if (path_exists(path))
        return 0;
    lease_confirm(output->lease);
    FILE *stream = file_begin(path, err);
    if (!stream)
        return -1;
    for (int64_t id = 0; id < output->catalog->count; id++) {
        write_line(stream, output->catalog, id);
        putc_unlocked('\n', stream);
    }
    return file_finish(stream, path, err);
}

static int remove_if_spare(void *folder, const char *name, unsigned char type,
                           struct prong_error *err)
{
    (void)type;
    if (strncmp(name, SPARE_PREFIX, strlen(SPARE_PREFIX)) == 0)
        folder_remove_file(folder, name, err);
    return 0;
}

/* Removes what a killed run left, and all that belongs to another job. The old manifest stays until
 * it is replaced, so the folder never holds segments under a manifest that is not theirs. */
static int clean_folder(const struct output *output, const char *folder, bool is_adopted,
                        struct prong_error *err)
{
    static const char *const records[] = {REPORT_FILE, TRACE_FILE, BAD_FILES_NAME};
    if (folder_visit(folder, remove_if_spare, (void *)folder, err) < 0 ||
        segment_files_remove(folder, is_adopted ? REMOVE_PARTIAL_FILES : REMOVE_ALL_SEGMENTS, err) <
            0 ||
        (!is_adopted && (folder_remove_file(folder, PATHS_FILE, err) < 0 ||
                         folder_remove_file(folder, LABELS_FILE, err) < 0)))
        return -1;
    for (size_t i = 0; output->is_fresh && i < COUNT_OF(records); i++)
        if (folder_remove_file(folder, records[i], err) < 0)
            return -1;
    return output->is_fresh ? consumers_forget(folder, err) : 0;
}

int output_restore(const struct output *output, struct prong_error *err)
{
    if (!folder_contains(output->folder, MANIFEST_FILE)) {
        lease_confirm(output->lease);
        if (json_save(output->manifest, output->folder, MANIFEST_FILE, err) < 0)
            return -1;
    }
    /* In this order, a reader that finds only the paths knows that no labels will come. */
    return save_lines(output, LABELS_FILE, write_label, err) < 0
               ? -1
               : save_lines(output, PATHS_FILE, write_path, err);
}

static int prepare_folder(struct output *output, int ranks, const struct phases *phases,
                          const struct dataset *dataset, struct prong_error *err)
{
    const struct job *job = phases->base;
    const char *folder = job->output_path;
    json_t *recipe = NULL;
    int adopted = !output->is_fresh && folder_contains(folder, MANIFEST_FILE)
                      ? adopt_schedule(output, phases, dataset, &recipe, err)
                      : 0;
    if (adopted < 0) {
        heartbeat_cancel(output->heartbeat);
        output->heartbeat = NULL;
        return -1;
    }
    if (fit_window(&output->schedule, phases, err) < 0 ||
        clean_folder(output, folder, adopted, err) < 0) {
        json_decref(recipe);
        return -1;
    }
    output->manifest = manifest_make(phases, dataset, output->content, &output->schedule);
    /* A running reader takes any change of the recipe for another job, even a newer release's
     * default for an argument that the earlier one lacked. */
    if (recipe)
        json_object_set_new(json_object_get(output->manifest, "job"), "recipe", recipe);
    output->catalog = &dataset->catalog;
    int result = json_save(output->manifest, folder, MANIFEST_FILE, err);
    output->folder = folder;
    output->striping = striping_choose(folder, ranks, job->stripe_count, job->stripe_mib << 20);
    /* The manifest may count more epochs, but this job stages only its own. */
    output->schedule.epochs = job->epochs;
    return result < 0 ? -1 : output_restore(output, err);
}

int output_open(struct output *output, MPI_Comm comm, const struct phases *phases,
                const struct dataset *dataset, struct prong_error *err)
{
    output->schedule =
        new_schedule(phases, order_samples(&phases->base->pipeline, dataset), comm_size(comm));
    if (agree(comm,
              comm_rank(comm) == 0 ? prepare_folder(output, comm_size(comm), phases, dataset, err)
                                   : 0,
              err) < 0)
        return fail_in(err, "output.path");
    MPI_Bcast(&output->schedule, sizeof output->schedule, MPI_BYTE, 0, comm);
    MPI_Bcast(&output->striping, sizeof output->striping, MPI_BYTE, 0, comm);
    return write_mode_choose(&output->write_mode, comm, phases->base->output_path, phases->base,
                             err);
}

void output_close(struct output *output, int result, const struct prong_error *err)
{
    /* The message asks the user to fix the images, so the next run must accept changed contents. */
    if (result < 0 && error_is_bad_image(err) && output->folder)
        manifest_forget_content(output->folder);
    enum runtime_state unfinished = result < 0 ? RUNTIME_FAILED : RUNTIME_STOPPED;
    heartbeat_stop(output->heartbeat, result ? unfinished : RUNTIME_FINISHED,
                   result ? err->text : NULL);
    lease_release(output->lease);
    json_decref(output->manifest);
}
