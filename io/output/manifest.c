#include "io/output/manifest.h"

#include "io/output/segment_format.h"
#include "src/base/files.h"

#include <stdlib.h>
#include <string.h>

#define MANIFEST_FORMAT "prong-output"

static json_t *describe_numbers(const struct numbers *numbers, bool whole)
{
    json_t *list = numbers->count ? json_array() : json_null();
    for (int i = 0; i < numbers->count; i++)
        json_array_append_new(list, whole ? json_integer((json_int_t)numbers->value[i])
                                          : json_real(numbers->value[i]));
    return list;
}

static json_t *describe_recipe(const struct recipe *recipe);

static json_t *describe_node(const struct node *node)
{
    if (!node || node->kind == NODE_NULL)
        return json_null();
    if (node->kind == NODE_SCALAR)
        return json_text(node->text);
    json_t *value = node->kind == NODE_MAP ? json_object() : json_array();
    for (const struct node *child = node->first; child; child = child->next)
        if (node->kind == NODE_MAP)
            json_object_set_new(value, child->key, describe_node(child));
        else
            json_array_append_new(value, describe_node(child));
    return value;
}

/* The keys as a job file would give them, with the defaults filled in. */
static json_t *describe_fields(const struct field *fields, const void *source)
{
    json_t *map = json_object();
    for (const struct field *field = fields; field->name; field++) {
        const void *at = (const char *)source + field->offset;
        json_t *value = NULL;
        switch (field->type) {
        case FIELD_INTEGER:
            value = (double)*(const int64_t *)at < field->least
                        ? json_null()
                        : json_integer(*(const int64_t *)at);
            break;
        case FIELD_NUMBER:
            value = json_real(*(const double *)at);
            break;
        case FIELD_INTEGERS:
        case FIELD_NUMBERS:
            value = describe_numbers(at, field->type == FIELD_INTEGERS);
            break;
        case FIELD_SWITCH:
            value = json_boolean(*(const bool *)at);
            break;
        case FIELD_CHOICE:
            value = json_string(field->choices[*(const int *)at]);
            break;
        case FIELD_TEXT:
            value = *(const char *const *)at ? json_text(*(const char *const *)at) : json_null();
            break;
        case FIELD_SECTION:
            value = describe_fields(field->fields, source);
            break;
        case FIELD_NODE:
            value = fields == job_fields && field->offset == offsetof(struct job, recipe_node)
                        ? describe_recipe(&((const struct job *)source)->recipe)
                        : describe_node(*(const struct node *const *)at);
            break;
        }
        json_object_set_new(map, field->name, value);
    }
    return map;
}

static json_t *describe_recipe(const struct recipe *recipe)
{
    json_t *list = json_array();
    for (const struct op *op = recipe->op; op < recipe->op + recipe->count; op++)
        json_array_append_new(list, json_pack("{so}", op->type->name,
                                              describe_fields(op->type->fields, op->arguments)));
    return list;
}

static json_t *describe_dataset(const struct dataset *dataset)
{
    char fingerprint[17], source[PATH_MAX];
    snprintf(fingerprint, sizeof fingerprint, "%016llx",
             (unsigned long long)dataset_fingerprint(dataset));
    return json_pack("{so ss}", "source",
                     json_text(realpath(dataset->source, source) ? source : dataset->source),
                     "fingerprint", fingerprint);
}

static json_t *describe_shape(const struct store *store)
{
    int height = store->size.height, width = store->size.width;
    return store->layout == LAYOUT_NCHW ? json_pack("[iii]", RGB_CHANNELS, height, width)
                                        : json_pack("[iii]", height, width, RGB_CHANNELS);
}

static json_t *describe_images(const struct phases *phases, const char *deferred)
{
    const struct store *store = &phases->phase[0].job->store;
    json_t *shapes = json_object();
    for (const struct phase *phase = phases->phase; phase < phases->phase + phases->count;
         phase++) {
        char epoch[24];
        snprintf(epoch, sizeof epoch, "%lld", (long long)phase->first_epoch);
        json_object_set_new(shapes, epoch, describe_shape(&phase->job->store));
    }
    return json_pack("{so so ss ss so}", "shape", describe_shape(store), "shapes_from_epoch",
                     shapes, "dtype", dtype_names[store->dtype], "layout",
                     layout_names[store->layout], "deferred", json_loads(deferred, 0, NULL));
}

/* Whether the first epoch's files serve for every epoch. */
static bool is_repeatable(const struct job *job, const struct schedule *schedule)
{
    for (int i = 0; i < job->recipe.count; i++)
        if (job->recipe.op[i].type->is_random)
            return false;
    return !job->shuffle && !job->size_schedule && !schedule->window;
}

/* An optional section that the job leaves out has no defaults to show. */
static json_t *describe_job(const struct job *job)
{
    json_t *map = describe_fields(job_fields, job);
    for (const struct field *field = job_fields; field->name; field++) {
        const struct node *node = node_find(job->tree, field->name);
        if (field->type == FIELD_SECTION && (!node || node->kind == NODE_NULL))
            json_object_del(map, field->name);
    }
    return map;
}

json_t *manifest_make(const struct phases *phases, const struct dataset *dataset,
                      const struct schedule *schedule, const char *deferred)
{
    const struct job *job = phases->base;
    json_t *classes = json_array(), *consumers = json_array();
    for (int64_t label = 0; label < dataset->catalog.class_count; label++)
        json_array_append_new(classes, json_text(catalog_class(&dataset->catalog, label)));
    for (int i = 0; i < job->window.consumer_count; i++)
        json_array_append_new(consumers, json_string(job->window.consumers[i]));
    const struct json_member members[] = {
        {"format", json_string(MANIFEST_FORMAT)},
        {"format_version", json_integer(OUTPUT_VERSION)},
        {"prong_version", json_string(PRONG_VERSION)},
        {"samples", json_integer(schedule->samples)},
        {"epochs", json_integer(schedule->epochs)},
        {"batch_size", json_integer(schedule->batch_size)},
        {"segment_samples", json_integer(schedule->segment_samples)},
        {"segments_per_epoch", json_integer(schedule_epoch_segments(schedule))},
        {"window", schedule->window ? json_integer(schedule->window) : json_null()},
        {"consumers", consumers},
        {"repeatable", json_boolean(is_repeatable(job, schedule))},
        {"images", describe_images(phases, deferred)},
        {"dataset", describe_dataset(dataset)},
        {"job", describe_job(job)},
        {"classes", classes},
    };
    return json_of_members(members, COUNT_OF(members));
}

static int read_schedule(json_t *manifest, const char *path, struct schedule *schedule,
                         struct prong_error *err)
{
    const char *format;
    json_int_t version, values[4];
    if (json_unpack(manifest, "{ss sI}", "format", &format, "format_version", &version) < 0 ||
        strcmp(format, MANIFEST_FORMAT) != 0)
        return fail_with(err, "%s is not Prong's; name another folder", path);
    if (version != OUTPUT_VERSION)
        return fail_with(
            err, "%s has output format %lld, and this Prong reads format %d; use a newer Prong",
            path, (long long)version, OUTPUT_VERSION);
    bool sound = json_unpack(manifest, "{sI sI sI sI}", "samples", &values[0], "epochs", &values[1],
                             "batch_size", &values[2], "segment_samples", &values[3]) == 0;
    for (int i = 0; sound && i < 4; i++)
        sound = values[i] > 0 && values[i] < INT64_C(1) << 40;
    if (!sound || values[1] > MOST_EPOCHS || values[3] % values[2])
        return fail_with(err,
                         "%s is damaged: its counts are missing or impossible; restore it, or "
                         "stage to a new folder",
                         path);
    *schedule = (struct schedule){values[0], values[1], values[2], values[3],
                                  json_integer_value(json_object_get(manifest, "window"))};
    return 0;
}

json_t *manifest_load(const char *output, struct schedule *schedule, struct prong_error *err)
{
    char path[PATH_MAX];
    struct buffer text = {0};
    json_t *manifest = NULL;
    json_error_t problem;
    if (!folder_holds(output, MANIFEST_FILE)) {
        error_set(err, false, "%s has no " MANIFEST_FILE "; name the output.path of a job", output);
        return NULL;
    }
    if (path_format(path, err, "%s/" MANIFEST_FILE, output) == 0 &&
        file_read(path, SIZE_MAX / 4, &text, err) == 0) {
        manifest = json_loadb((const char *)text.data, text.size, 0, &problem);
        if (!manifest)
            error_set(err, false,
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

/* Compares values as they are saved, since that rounds numbers. */
static bool saved_alike(const json_t *a, const json_t *b)
{
    const size_t flags = JSON_ENCODE_ANY | JSON_SORT_KEYS | JSON_REAL_PRECISION(15);
    char *a_text = json_dumps(a, flags), *b_text = json_dumps(b, flags);
    bool alike = a_text && b_text && strcmp(a_text, b_text) == 0;
    free(a_text);
    free(b_text);
    return alike;
}

bool manifest_is_of(const json_t *manifest, const struct job *job)
{
    json_t *own = describe_job(job);
    bool alike = saved_alike(own, json_object_get(manifest, "job"));
    json_decref(own);
    return alike;
}

const char *manifest_difference(const json_t *a, const json_t *b)
{
    static const struct {
        const char *section, *key, *name;
    } identity[] = {
        {"dataset", "fingerprint", "dataset"},
        {"job", "recipe", "recipe"},
        {"job", "seed", "seed"},
        {"job", "shuffle", "shuffle"},
        {"job", "batch_size", "batch_size"},
        {"images", "dtype", "output.dtype"},
        {"images", "layout", "output.layout"},
        {"images", "shapes_from_epoch", "size_schedule"},
    };
    for (size_t i = 0; i < COUNT_OF(identity); i++)
        if (!saved_alike(json_object_get(json_object_get(a, identity[i].section), identity[i].key),
                         json_object_get(json_object_get(b, identity[i].section), identity[i].key)))
            return identity[i].name;
    return NULL;
}
