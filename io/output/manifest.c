#include "io/output/manifest.h"

#include "io/output/identity.h"
#include "io/output/job_description.h"
#include "io/output/segment_format.h"
#include "src/base/files.h"

#include <stdlib.h>
#include <string.h>

#define MANIFEST_FORMAT "prong-output"

/* A reader cannot tell has_labels from a batch, whose rows may all lack a label, nor from the
 * classes, which may be those of objects. */
static json_t *describe_dataset(const struct dataset *dataset, uint64_t content)
{
    char fingerprint[17], stamp[17], source[PATH_MAX];
    snprintf(stamp, sizeof stamp, "%016llx", (unsigned long long)content);
    snprintf(fingerprint, sizeof fingerprint, "%016llx",
             (unsigned long long)dataset_fingerprint(dataset));
    return json_pack("{so sI sb ss ss*}", "source",
                     json_text(realpath(dataset->source, source) ? source : dataset->source),
                     "images", (json_int_t)dataset->catalog.count, "has_labels",
                     catalog_has_labels(&dataset->catalog), "fingerprint", fingerprint, "content",
                     content ? stamp : NULL);
}

/* Whether the first epoch's files serve for every epoch. */
static bool is_repeatable(const struct job *job, const struct schedule *schedule)
{
    return !job_is_random(job) && !job->pipeline.shuffle && !job->size_schedule &&
           !schedule->window;
}

json_t *manifest_make(const struct phases *phases, const struct dataset *dataset, uint64_t content,
                      const struct schedule *schedule)
{
    const struct job *job = phases->base;
    json_t *classes = json_array(), *consumers = json_array();
    for (int64_t label = 0; label < dataset->catalog.class_count; label++)
        json_array_append_new(classes, json_text(catalog_class(&dataset->catalog, label)));
    for (int i = 0; i < job->window.consumer_count; i++)
        json_array_append_new(consumers, json_string(job->window.consumers[i]));
    const struct json_member members[] = {
        {.key = "format", .value = json_string(MANIFEST_FORMAT)},
        {.key = "format_version",
         .value = json_integer(output_version(&job->pipeline, &dataset->catalog.fields))},
        {.key = "prong_version", .value = json_string(PRONG_VERSION)},
        {.key = "samples", .value = json_integer(schedule->samples)},
        {.key = "epochs", .value = json_integer(schedule->epochs)},
        {.key = "batch_size", .value = json_integer(schedule->batch_size)},
        {.key = "segment_samples", .value = json_integer(schedule->segment_samples)},
        {.key = "segments_per_epoch", .value = json_integer(schedule_epoch_segments(schedule))},
        {.key = "window", .value = schedule->window ? json_integer(schedule->window) : json_null()},
        {.key = "consumers", .value = consumers},
        {.key = "repeatable", .value = json_boolean(is_repeatable(job, schedule))},
        {.key = "images", .value = describe_images(phases)},
        {.key = "dataset", .value = describe_dataset(dataset, content)},
        {.key = "job", .value = describe_job(job)},
        {.key = "classes", .value = classes},
    };
    json_t *manifest = json_of_members(members, COUNT_OF(members));
    if (manifest && describe_additions(manifest, &job->pipeline, &dataset->catalog.fields) < 0) {
        json_decref(manifest);
        return NULL;
    }
    return manifest;
}

static int read_schedule(json_t *manifest, const char *path, struct schedule *schedule,
                         struct prong_error *err)
{
    const char *format;
    json_int_t version, values[4];
    if (json_unpack(manifest, "{ss sI}", "format", &format, "format_version", &version) < 0 ||
        strcmp(format, MANIFEST_FORMAT) != 0)
        return fail_with(err, "%s is not Prong's; name another folder", path);
    if (version < 1 || version > MAX_OUTPUT_VERSION)
        return fail_with(
            err,
            "%s has output format %lld, and this Prong reads formats up to %d; use a newer Prong",
            path, (long long)version, MAX_OUTPUT_VERSION);
    bool is_valid =
        json_unpack(manifest, "{sI sI sI sI}", "samples", &values[0], "epochs", &values[1],
                    "batch_size", &values[2], "segment_samples", &values[3]) == 0;
    for (int i = 0; is_valid && i < 4; i++)
        is_valid = values[i] > 0 && values[i] < INT64_C(1) << 40;
    if (!is_valid || values[1] > MAX_EPOCHS || values[0] > INT64_MAX / MAX_EPOCHS ||
        values[3] % values[2])
        return fail_with(err,
                         "%s is damaged: its counts are missing or impossible; restore it, or "
                         "stage to a new folder",
                         path);
    *schedule =
        (struct schedule){.samples = values[0],
                          .epochs = values[1],
                          .batch_size = values[2],
                          .segment_samples = values[3],
                          .window = json_integer_value(json_object_get(manifest, "window"))};
    return 0;
}

json_t *manifest_load(const char *output, struct schedule *schedule, struct prong_error *err)
{
    char path[PATH_MAX];
    struct buffer text = {0};
    json_t *manifest = NULL;
    json_error_t problem;
    if (!folder_contains(output, MANIFEST_FILE)) {
        error_set(err, PRONG_ERROR_OTHER,
                  "%s has no " MANIFEST_FILE "; name the output.path of a job", output);
        return NULL;
    }
    if (path_format(path, err, "%s/" MANIFEST_FILE, output) == 0 &&
        file_read(path, SIZE_MAX / 4, &text, err) == 0) {
        manifest = json_text_parse(text.data, text.size, &problem);
        if (!manifest)
            error_set(err, PRONG_ERROR_OTHER,
                      "%s:%d is damaged or not Prong's (%s); restore it, or name another folder",
                      path, problem.line, problem.text);
    }
    buffer_free(&text);
    if (manifest && read_schedule(manifest, path, schedule, err) < 0) {
        json_decref(manifest);
        return NULL;
    }
    return manifest;
}

void manifest_forget_content(const char *output)
{
    struct schedule schedule;
    struct prong_error ignored;
    json_t *manifest = manifest_load(output, &schedule, &ignored);
    if (json_object_del(json_object_get(manifest, "dataset"), "content") == 0)
        json_save(manifest, output, MANIFEST_FILE, &ignored);
    json_decref(manifest);
}
