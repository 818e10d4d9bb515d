#include "io/output/identity.h"

#include "io/output/job_description.h"
#include "io/output/json.h"
#include "mpi/agree.h"
#include "src/base/hash.h"
#include "src/base/text.h"
#include "src/engine/order.h"

#include <stdlib.h>
#include <string.h>

enum { SAVED_FLAGS = JSON_ENCODE_ANY | JSON_SORT_KEYS | JSON_REAL_PRECISION(15), PATH_BYTES = 256 };

static const struct identity_key {
    const char *name;
    const char *json_path[3]; /* in a manifest */
    const char *when_absent;  /* as JSON: the behaviour of versions that lacked the key */
    const char *subject;      /* of the message, if the value is not the key's own */
} identity_keys[] = {
    {.name = "dataset.crowds",
     .json_path = {"targets", "crowds"},
     .when_absent = "false",
     .subject = "keeping crowds"},
    {.name = "dataset.targets", .json_path = {"targets"}, .when_absent = "null"},
    {.name = "sampler.samples",
     .json_path = {"samples"},
     .when_absent = "null",
     .subject = "the length of an epoch"},
    {.name = "sampler",
     .json_path = {"order", "sampler"},
     .when_absent = "null",
     .subject = "the hash of its weights"},
    {.name = "buckets",
     .json_path = {"order", "buckets"},
     .when_absent = "null",
     .subject = "the hash of their sizes, run and images"},
    {.name = "recipe", .json_path = {"job", "recipe"}},
    {.name = "seed", .json_path = {"job", "seed"}},
    {.name = "shuffle", .json_path = {"job", "shuffle"}},
    {.name = "repeats", .json_path = {"job", "repeats"}, .when_absent = "1"},
    {.name = "batch_size", .json_path = {"job", "batch_size"}},
    {.name = "dataset.exif_orientation",
     .json_path = {"job", "dataset", "exif_orientation"},
     .when_absent = "false"},
    {.name = "output.dtype", .json_path = {"images", "dtype"}},
    {.name = "output.layout", .json_path = {"images", "layout"}},
    {.name = "size_schedule", .json_path = {"images", "shapes_from_epoch"}},
};

/* Compares values as they are saved, since that rounds numbers. */
static bool equal_when_saved(const json_t *a, const json_t *b)
{
    char *a_text = json_dumps(a, SAVED_FLAGS), *b_text = json_dumps(b, SAVED_FLAGS);
    bool equal = a_text && b_text && strcmp(a_text, b_text) == 0;
    free(a_text);
    free(b_text);
    return equal;
}

/* A new reference, or NULL. */
static json_t *value_of(const json_t *manifest, const struct identity_key *key)
{
    json_t *value = json_object_get(manifest, key->json_path[0]);
    for (size_t i = 1; i < COUNT_OF(key->json_path) && key->json_path[i]; i++)
        value = json_object_get(value, key->json_path[i]);
    if (!value && key->when_absent)
        return json_loads(key->when_absent, JSON_DECODE_ANY, NULL);
    return json_incref(value);
}

/* An op is a map whose only key is the op's name. */
static const char *op_name(const json_t *value)
{
    return json_object_size(value) == 1 ? json_object_iter_key(json_object_iter((json_t *)value))
                                        : NULL;
}

static void append_value(struct difference *difference, const json_t *value, bool is_op)
{
    char *text = is_op ? NULL : json_dumps(value, SAVED_FLAGS);
    const char *shown = is_op ? op_name(value) : text;
    text_append(difference->detail, sizeof difference->detail, "%.200s", shown ? shown : "absent");
    free(text);
}

static bool differ_at(const char *path, const json_t *current, const json_t *saved, bool is_op,
                      struct difference *difference)
{
    snprintf(difference->detail, sizeof difference->detail, "%s is ", path);
    append_value(difference, saved, is_op);
    text_append(difference->detail, sizeof difference->detail, " there and ");
    append_value(difference, current, is_op);
    text_append(difference->detail, sizeof difference->detail, " here");
    return true;
}

static bool ops_differ(const char *path, const json_t *current, const json_t *saved,
                       const struct node *node, struct difference *difference);

static const struct node *first_item(const struct node *node)
{
    return node && node->kind == NODE_LIST ? node->first : NULL;
}

static bool is_op_list(const json_t *value)
{
    return op_name(json_array_get(value, 0)) != NULL;
}

/* `node` is the job file's entry for `current`, or NULL. */
/* NOLINTNEXTLINE(misc-no-recursion): ops nest, no deeper than a job file may */
static bool arguments_differ(const char *path, const json_t *current, const json_t *saved,
                             const struct node *node, struct difference *difference)
{
    if (is_op_list(current) && is_op_list(saved))
        return ops_differ(path, current, saved, node, difference);
    char inner[PATH_BYTES];
    if (json_is_object(json_array_get(current, 0)) &&
        json_array_size(current) == json_array_size(saved)) {
        const struct node *item = first_item(node);
        for (size_t i = 0; i < json_array_size(current); i++, item = item ? item->next : NULL) {
            snprintf(inner, sizeof inner, "%.180s.%zu", path, i);
            if (arguments_differ(inner, json_array_get(current, i), json_array_get(saved, i), item,
                                 difference))
                return true;
        }
        return false;
    }
    if (!json_is_object(current) || !json_is_object(saved))
        return !equal_when_saved(current, saved) &&
               differ_at(path, current, saved, false, difference);
    const char *key;
    json_t *value;
    json_object_foreach((json_t *)current, key, value)
    {
        const struct node *given = node && node->kind == NODE_MAP ? node_find(node, key) : NULL;
        const json_t *theirs = json_object_get(saved, key);
        snprintf(inner, sizeof inner, "%.180s.%.64s", path, key);
        /* An argument that the saved manifest lacks is newer, and its default keeps the old
         * behaviour. */
        if ((theirs || given) && arguments_differ(inner, value, theirs, given, difference))
            return true;
    }
    json_object_foreach((json_t *)saved, key, value)
    {
        snprintf(inner, sizeof inner, "%.180s.%.64s", path, key);
        if (!json_object_get(current, key))
            return differ_at(inner, NULL, value, false, difference);
    }
    return false;
}

/* NOLINTNEXTLINE(misc-no-recursion): as above */
static bool ops_differ(const char *path, const json_t *current, const json_t *saved,
                       const struct node *node, struct difference *difference)
{
    const struct node *item = first_item(node);
    for (size_t i = 0; i < MAX(json_array_size(current), json_array_size(saved)); i++) {
        const json_t *ours = json_array_get(current, i), *theirs = json_array_get(saved, i);
        char inner[PATH_BYTES];
        snprintf(inner, sizeof inner, "%.180s.%zu", path, i);
        if (!op_name(ours) || !op_name(theirs) || strcmp(op_name(ours), op_name(theirs)) != 0)
            return differ_at(inner, ours, theirs, true, difference);
        if (arguments_differ(inner, ours, theirs, item, difference))
            return true;
        item = item ? item->next : NULL;
    }
    return false;
}

static bool members_equal(const json_t *a, const json_t *b, const char *key)
{
    return equal_when_saved(json_object_get(a, key), json_object_get(b, key));
}

/* Only a sampler makes an epoch's length differ from it, so earlier releases did not save both. */
static const json_t *image_count(const json_t *manifest)
{
    const json_t *count = json_object_get(json_object_get(manifest, "dataset"), "images");
    return count ? count : json_object_get(manifest, "samples");
}

/* The fingerprint and the content stamp cover what these keys do. Comparing them only makes the
 * message name a cause. */
static const struct identity_key selecting_keys[] = {
    {.name = "dataset.select", .json_path = {"job", "dataset", "select"}, .when_absent = "null"},
    {.name = "dataset.split", .json_path = {"job", "dataset", "split"}, .when_absent = "null"},
    {.name = "dataset.limit", .json_path = {"job", "dataset", "limit"}, .when_absent = "null"},
    {.name = "dataset.fields", .json_path = {"fields"}, .when_absent = "null"},
    {0},
};

/* These also differ between a dataset and its pack, so each is only a possible cause. */
static const struct identity_key reading_keys[] = {
    {.name = "dataset.image_field",
     .json_path = {"job", "dataset", "image_field"},
     .when_absent = "null"},
    {.name = "dataset.label_field",
     .json_path = {"job", "dataset", "label_field"},
     .when_absent = "null"},
    {.name = "dataset.axes", .json_path = {"job", "dataset", "axes"}, .when_absent = "null"},
    {.name = "dataset.steps_ahead",
     .json_path = {"job", "dataset", "steps_ahead"},
     .when_absent = "null"},
    {.name = "dataset.depth", .json_path = {"job", "dataset", "depth"}, .when_absent = "\"auto\""},
    {.name = "dataset.masks", .json_path = {"job", "dataset", "masks"}, .when_absent = "null"},
    {0},
};

static bool keys_differ(const struct identity_key *keys, const json_t *current, const json_t *saved,
                        struct difference *difference)
{
    bool differs = false;
    for (const struct identity_key *key = keys; !differs && key->name; key++) {
        json_t *ours = value_of(current, key), *theirs = value_of(saved, key);
        if (!equal_when_saved(ours, theirs)) {
            differs = differ_at(key->name, ours, theirs, false, difference);
            difference->key = key->name;
        }
        json_decref(ours);
        json_decref(theirs);
    }
    return differs;
}

static bool samples_differ(const json_t *current, const json_t *saved,
                           struct difference *difference)
{
    const json_t *ours = json_object_get(current, "dataset"),
                 *theirs = json_object_get(saved, "dataset");
    char source[500 + 1];
    json_text_get(json_object_get(theirs, "source"), source, sizeof source);
    const char *what = NULL;
    difference->key = "dataset";
    if (!equal_when_saved(image_count(current), image_count(saved)))
        return differ_at("the number of images", image_count(current), image_count(saved), false,
                         difference);
    bool has_more = json_object_get(current, "fields") || json_object_get(current, "targets") ||
                    json_object_get(saved, "targets");
    const char *listed = has_more ? "names, labels, fields or targets" : "names or labels";
    /* The fingerprint covers the classes too, and decides: their names are ambiguous in the
     * manifests of earlier releases (see json_text.h). */
    if (!members_equal(ours, theirs, "fingerprint"))
        what = members_equal(current, saved, "classes") ? listed : "classes";
    /* Outputs and packs of earlier versions do not know their content. */
    else if (json_is_string(json_object_get(ours, "content")) &&
             json_is_string(json_object_get(theirs, "content")) &&
             !members_equal(ours, theirs, "content"))
        what = "contents";
    if (what)
        snprintf(difference->detail, sizeof difference->detail,
                 "the images' %s are not those that it found in %s", what,
                 *source ? source : "its dataset");
    return what;
}

static bool dataset_differs(const json_t *current, const json_t *saved,
                            struct difference *difference)
{
    if (!members_equal(json_object_get(current, "dataset"), json_object_get(saved, "dataset"),
                       "fingerprint") &&
        keys_differ(selecting_keys, current, saved, difference))
        return true;
    if (!samples_differ(current, saved, difference))
        return false;
    struct difference cause;
    if (keys_differ(reading_keys, current, saved, &cause))
        text_append(difference->detail, sizeof difference->detail, ", and %s", cause.detail);
    return true;
}

bool identity_differs(const struct job *job, const json_t *current, const json_t *saved,
                      struct difference *difference)
{
    bool differs = dataset_differs(current, saved, difference);
    for (size_t i = 0; !differs && i < COUNT_OF(identity_keys); i++) {
        const struct identity_key *key = &identity_keys[i];
        json_t *ours = value_of(current, key), *theirs = value_of(saved, key);
        difference->key = key->name;
        if (is_op_list(ours) && is_op_list(theirs))
            differs =
                ops_differ(key->name, ours, theirs, node_find(job->tree, key->name), difference);
        else if (!equal_when_saved(ours, theirs))
            differs =
                differ_at(key->subject ? key->subject : key->name, ours, theirs, false, difference);
        json_decref(ours);
        json_decref(theirs);
    }
    return differs;
}

static uint64_t hash_of_key(const json_t *manifest, const struct identity_key *key)
{
    json_t *value = value_of(manifest, key);
    char *text = json_dumps(value, SAVED_FLAGS);
    uint64_t hash = text ? hash_bytes(text, strlen(text)) : 0;
    free(text);
    json_decref(value);
    return hash;
}

enum { COLLECTIVE_KEYS = 4, MAX_COMPARED_KEYS = COLLECTIVE_KEYS + COUNT_OF(identity_keys) };

struct compared_keys {
    int count;
    const char *names[MAX_COMPARED_KEYS];
    uint64_t hashes[MAX_COMPARED_KEYS];
};

/* Adds the identity keys of a part of a manifest, which it takes over. */
static int compare_ranks(MPI_Comm comm, struct compared_keys keys, json_t *description,
                         struct prong_error *err)
{
    for (size_t i = 0; i < COUNT_OF(identity_keys); i++, keys.count++) {
        keys.names[keys.count] = identity_keys[i].name;
        keys.hashes[keys.count] = hash_of_key(description, &identity_keys[i]);
    }
    int result = description ? 0 : fail_memory(err);
    json_decref(description);
    uint64_t root_hashes[MAX_COMPARED_KEYS];
    memcpy(root_hashes, keys.hashes, sizeof root_hashes);
    MPI_Bcast(root_hashes, keys.count, MPI_UINT64_T, 0, comm);
    for (int i = 0; result == 0 && i < keys.count; i++)
        if (keys.hashes[i] != root_hashes[i])
            result = fail_with(err, "its %s differs from rank 0's; give every rank the same job",
                               keys.names[i]);
    return agree(comm, result, err);
}

int identity_check_ranks(MPI_Comm comm, const struct phases *phases, struct prong_error *err)
{
    const struct job *job = phases->base;
    /* Ranks act on these together. With buckets, they share the reading of the images' sizes. */
    struct compared_keys keys = {.count = COLLECTIVE_KEYS,
                                 .names = {"dataset.cache", "hang_timeout", "trace", "buckets"},
                                 .hashes = {job->pipeline.dataset.cache != NULL,
                                            (uint64_t)(job->hang_timeout * 1000), job->trace,
                                            (uint64_t)job->pipeline.buckets.count}};
    return compare_ranks(
        comm, keys,
        json_pack("{so so}", "job", describe_job(job), "images", describe_images(phases)), err);
}

int identity_check_bound_ranks(MPI_Comm comm, const struct phases *phases,
                               const struct dataset *dataset, struct prong_error *err)
{
    const struct pipeline *pipeline = &phases->base->pipeline;
    /* Binding settles the defaults of batch_size and output.dtype. */
    json_t *description =
        json_pack("{sI so so}", "samples", (json_int_t)order_samples(pipeline, dataset), "job",
                  describe_job(phases->base), "images", describe_images(phases));
    if (description && describe_additions(description, pipeline, &dataset->catalog.fields) < 0) {
        json_decref(description);
        description = NULL;
    }
    return compare_ranks(comm, (struct compared_keys){0}, description, err);
}
