#include "io/output/job_description.h"

#include "io/output/json.h"
#include "src/base/hash.h"
#include "src/engine/order.h"
#include "src/pixel/convolve/convolution.h"
#include "src/recipe/array/op.h"

#include <string.h>

static json_t *describe_job_recipe(const struct job *job);

static json_t *describe_numbers(const struct numbers *numbers, bool whole)
{
    json_t *list = numbers->count ? json_array() : json_null();
    for (int i = 0; i < numbers->count; i++)
        json_array_append_new(list, whole ? json_integer((json_int_t)numbers->value[i])
                                          : json_real(numbers->value[i]));
    return list;
}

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
            value = (double)*(const int64_t *)at < field->min ? json_null()
                                                              : json_integer(*(const int64_t *)at);
            break;
        case FIELD_NUMBER:
            value = json_real(*(const double *)at);
            break;
        case FIELD_INTEGERS:
        case FIELD_NUMBERS:
            value = describe_numbers(at, field->type == FIELD_INTEGERS);
            break;
        case FIELD_BOOLEAN:
            value = json_boolean(*(const bool *)at);
            break;
        case FIELD_CHOICE:
            value = json_string(field->choices[*(const int *)at]);
            break;
        case FIELD_TEXT:
            value = *(const char *const *)at ? json_text(*(const char *const *)at) : json_null();
            break;
        case FIELD_SECTION:
            value = describe_fields(field->fields, at);
            break;
        case FIELD_NODE:
            value = fields == job_fields && field->offset == offsetof(struct job, recipe_node)
                        ? describe_job_recipe(source)
                        : describe_node(*(const struct node *const *)at);
            break;
        }
        json_object_set_new(map, field->name, value);
    }
    return map;
}

/* Weights are identified by their hash, so that their files may move. */
static void describe_weights(json_t *arguments, const struct convolution *convolution)
{
    json_object_set_new(arguments, "weights",
                        json_sprintf("xxh3:%016llx", (unsigned long long)convolution->hash));
    json_object_del(arguments, "bias");
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the job file */
static json_t *describe_ops(const struct op_list *ops, int first, int end,
                            const struct chain *chain)
{
    json_t *list = json_array();
    int convolutions = 0;
    for (int i = 0; i < end; i++) {
        const struct op *op = &ops->op[i];
        const struct nest *nest = op->arguments;
        json_t *arguments = describe_fields(op->type->fields, op->arguments);
        if (op->type->nests)
            json_object_set_new(arguments, "transforms",
                                describe_ops(&nest->ops, 0, nest->ops.count, chain));
        if (op->type == &op_convolve)
            describe_weights(arguments, chain->convolution[convolutions++]);
        if (i >= first)
            json_array_append_new(list, json_pack("{sO}", op->type->name, arguments));
        json_decref(arguments);
    }
    return list;
}

/* The ops after `views` are shown in each of its entries. */
static json_t *describe_recipe(const struct recipe *recipe)
{
    const struct view_recipe *kind = recipe->kind;
    json_t *list = describe_ops(&kind->ops, 0, recipe->shared_ops, &kind->result);
    if (!recipe->has_views)
        return list;
    json_t *views = json_array();
    for (; kind < recipe->kind + recipe->kind_count; kind++)
        json_array_append_new(views, json_pack("{si so}", "count", kind->count, "recipe",
                                               describe_ops(&kind->ops, recipe->shared_ops,
                                                            kind->ops.count, &kind->result)));
    json_array_append_new(list, json_pack("{so}", "views", views));
    return list;
}

/* As with weights, the values of a file are identified by their hash. */
static void describe_values(json_t *arguments, const struct values_argument *argument)
{
    const struct node *node = argument->node;
    const char *ending = node && node->kind == NODE_SCALAR ? strrchr(node->text, '.') : NULL;
    if (!ending || strcasecmp(ending, ".npy") != 0)
        return;
    struct channel_values values = argument->values;
    uint64_t hash = hash_bytes(values.value, (size_t)values.count * sizeof *values.value);
    json_object_set_new(arguments, node->key,
                        json_sprintf("xxh3:%016llx", (unsigned long long)hash));
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the job file */
static json_t *describe_array_ops(const struct array_op *op, int count)
{
    json_t *list = json_array();
    for (const struct array_op *end = op + count; op < end; op += 1 + op->nested) {
        json_t *arguments = describe_fields(op->type->fields, op->arguments);
        describe_values(arguments, &op->arguments->first);
        describe_values(arguments, &op->arguments->second);
        if (!op->type->draw)
            json_object_set_new(arguments, "transforms", describe_array_ops(op + 1, op->nested));
        json_array_append_new(list, json_pack("{so}", op->name, arguments));
    }
    return list;
}

static json_t *describe_job_recipe(const struct job *job)
{
    const struct array_recipe *arrays = &job->pipeline.array_recipe;
    return job_has_array_recipe(job) ? describe_array_ops(arrays->op, arrays->count)
                                     : describe_recipe(&job->pipeline.recipe);
}

static json_t *describe_shape(const struct store *store, int index)
{
    int sizes[ARRAY_AXES], count = store_shape(store, index, sizes);
    json_t *shape = json_array();
    for (int i = 0; i < count; i++)
        json_array_append_new(shape, sizes[i] ? json_integer(sizes[i]) : json_null());
    return shape;
}

static json_t *describe_further_views(const struct store *store)
{
    json_t *views = json_array();
    for (int v = 1; v < store->view_count; v++)
        json_array_append_new(views,
                              json_pack("{so so}", "shape", describe_shape(store, v), "deferred",
                                        json_loads(store->view[v].deferred, 0, NULL)));
    return views;
}

json_t *describe_images(const struct phases *phases)
{
    const struct store *store = &phases->phase[0].job->pipeline.store;
    json_t *shapes = json_object();
    for (const struct phase *phase = phases->phase; phase < phases->phase + phases->count;
         phase++) {
        char epoch[24];
        snprintf(epoch, sizeof epoch, "%lld", (long long)phase->first_epoch);
        json_object_set_new(shapes, epoch, describe_shape(&phase->job->pipeline.store, 0));
    }
    return json_pack(
        "{so so ss ss so so}", "shape", describe_shape(store, 0), "shapes_from_epoch", shapes,
        "dtype", dtype_names[store->dtype], "layout", layout_names[store->layout], "deferred",
        json_loads(store->view->deferred, 0, NULL), "further_views", describe_further_views(store));
}

static json_t *describe_sample_fields(const struct field_table *table)
{
    json_t *map = json_object();
    for (const struct sample_field *field = table->field; field < table->field + table->count;
         field++) {
        if (field_is_internal(field))
            continue;
        const char *numbers = field->type == VALUES_INT64 ? "int64" : "float64";
        json_t *shape = field->columns ? json_pack("[i]", field->columns) : json_array();
        json_object_set_new(map, field->name,
                            json_pack("{ss so so}", "type", field->offsets ? "text" : numbers,
                                      "shape", shape, "source", json_text(field->source)));
    }
    return map;
}

static json_t *describe_targets(const struct pipeline *pipeline)
{
    struct target_kinds kinds = pipeline->store.targets;
    return json_pack("{sb sb si sb sb}", "boxes", kinds.boxes, "crowds",
                     kinds.boxes && pipeline->dataset.crowds == CHOICE_KEEP, "keypoints",
                     kinds.keypoint_count, "instance_masks", kinds.instance_masks, "masks",
                     kinds.mask);
}

static json_t *describe_hash(uint64_t hash)
{
    return hash ? json_sprintf("%016llx", (unsigned long long)hash) : NULL;
}

int describe_additions(json_t *manifest, const struct pipeline *pipeline,
                       const struct field_table *fields)
{
    if (field_table_has_user_fields(fields) &&
        json_object_set_new(manifest, "fields", describe_sample_fields(fields)) < 0)
        return -1;
    if (has_targets(pipeline->store.targets) &&
        json_object_set_new(manifest, "targets", describe_targets(pipeline)) < 0)
        return -1;
    if (pipeline->store.is_array &&
        json_object_set_new(manifest, "arrays",
                            json_pack("{sb sb}", "volumes", pipeline->store.depth > 0,
                                      "target_view", store_has_target_view(&pipeline->store))) < 0)
        return -1;
    struct order_identity order = order_identity(pipeline);
    if (!order.sampler && !order.buckets)
        return 0;
    return json_object_set_new(manifest, "order",
                               json_pack("{so* so*}", "sampler", describe_hash(order.sampler),
                                         "buckets", describe_hash(order.buckets)));
}

/* An optional section that the job leaves out has no defaults to show. */
json_t *describe_job(const struct job *job)
{
    json_t *map = describe_fields(job_fields, job);
    for (const struct field *field = job_fields; field->name; field++) {
        const struct node *node = node_find(job->tree, field->name);
        if (field->type == FIELD_SECTION && (!node || node->kind == NODE_NULL))
            json_object_del(map, field->name);
    }
    return map;
}
