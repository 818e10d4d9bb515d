#include "src/engine/job.h"

#include "src/config/yaml_tree.h"
#include "src/engine/array_job.h"
#include "src/engine/order.h"
#include "src/recipe/conversion.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define AT(member) offsetof(struct job, member)

/* Stands for an output.dtype that the job leaves out, which the recipe then decides. */
static const enum dtype dtype_left_out = DTYPE_COUNT;

const char *const goal_names[] = {"time", "energy", NULL};
const char *const cut_names[] = {"auto", "before_decode", "after_decode", "after_resize", NULL};
const char *const write_method_names[] = {"auto", "mmap", "pwrite", "hdf5", NULL};
static const char *const accelerator_names[] = {"auto", "gpu", "emulated", "none", NULL};

static const struct field output_fields[] = {
    {.name = "path", .type = FIELD_TEXT, .offset = AT(output_path), .required = true},
    {.name = "dtype", .type = FIELD_CHOICE, .offset = AT(dtype), .choices = dtype_names},
    {.name = "layout", .type = FIELD_CHOICE, .offset = AT(layout), .choices = layout_names},
    {.name = "segment_samples",
     .type = FIELD_INTEGER,
     .offset = AT(segment_samples),
     .min = 1,
     .max = 1e9,
     .may_be_auto = true},
    {.name = "stripe_count",
     .type = FIELD_INTEGER,
     .offset = AT(stripe_count),
     .min = 1,
     .max = 65536,
     .may_be_auto = true},
    {.name = "stripe_mib",
     .type = FIELD_INTEGER,
     .offset = AT(stripe_mib),
     .min = 1,
     .max = 1024,
     .may_be_auto = true},
    {.name = "write",
     .type = FIELD_CHOICE,
     .offset = AT(write_method),
     .choices = write_method_names},
    {.name = "recycle", .type = FIELD_BOOLEAN, .offset = AT(recycles)},
    {.name = "window", .type = FIELD_NODE, .offset = AT(window.size_node)},
    {.name = "consumers", .type = FIELD_NODE, .offset = AT(window.consumers_node)},
    {0},
};

static const struct field csd_fields[] = {
    {.name = "partition", .type = FIELD_TEXT, .offset = AT(csd.partition), .required = true},
    {.name = "partition_on_drive", .type = FIELD_TEXT, .offset = AT(csd.partition_on_drive)},
    {.name = "output_on_drive", .type = FIELD_TEXT, .offset = AT(csd.output_on_drive)},
    {.name = "launch", .type = FIELD_TEXT, .offset = AT(csd.launch)},
    {.name = "slowdown", .type = FIELD_NUMBER, .offset = AT(csd.slowdown), .min = 1, .max = 1e6},
    {.name = "strategy",
     .type = FIELD_CHOICE,
     .offset = AT(csd.strategy),
     .choices = strategy_names},
    {.name = "spool_mib",
     .type = FIELD_INTEGER,
     .offset = AT(csd.spool_mib),
     .min = 1,
     .max = 1 << 30},
    {.name = "timeout", .type = FIELD_NUMBER, .offset = AT(csd.timeout), .min = 0.1, .max = 86400},
    {.name = "threads",
     .type = FIELD_INTEGER,
     .offset = AT(csd.threads),
     .min = 1,
     .max = MAX_THREADS,
     .may_be_auto = true},
    {.name = "cpus", .type = FIELD_TEXT, .offset = AT(csd.cpus)},
    {.name = "per_node",
     .type = FIELD_INTEGER,
     .offset = AT(csd.per_node),
     .min = 1,
     .max = MAX_THREADS,
     .may_be_auto = true},
    {0},
};

static const struct field watts_fields[] = {
    {.name = "node", .type = FIELD_NUMBER, .offset = AT(watts.node), .max = 1e6},
    {.name = "core", .type = FIELD_NUMBER, .offset = AT(watts.core), .max = 1e6},
    {.name = "gpu", .type = FIELD_NUMBER, .offset = AT(watts.gpu), .max = 1e6},
    {.name = "csd", .type = FIELD_NUMBER, .offset = AT(watts.csd), .max = 1e6},
    {0},
};

static const struct field plan_fields[] = {
    {.name = "fuse", .type = FIELD_BOOLEAN, .offset = AT(pipeline.fuses)},
    {.name = "goal", .type = FIELD_CHOICE, .offset = AT(plan.goal), .choices = goal_names},
    {.name = "strip_kib",
     .type = FIELD_INTEGER,
     .offset = AT(plan.strip_kib),
     .min = 0,
     .max = 1 << 20,
     .may_be_auto = true},
    {.name = "map_pack", .type = FIELD_BOOLEAN, .offset = AT(plan.maps_pack)},
    {.name = "resident_mib",
     .type = FIELD_INTEGER,
     .offset = AT(plan.resident_mib),
     .min = 0,
     .max = 1 << 30,
     .may_be_auto = true},
    {.name = "pinned_mib",
     .type = FIELD_INTEGER,
     .offset = AT(plan.pinned_mib),
     .min = 0,
     .max = 1 << 30,
     .may_be_auto = true},
    {.name = "cut", .type = FIELD_CHOICE, .offset = AT(plan.cut), .choices = cut_names},
    {0},
};

const struct field job_fields[] = {
    {.name = "dataset",
     .type = FIELD_SECTION,
     .offset = AT(pipeline.dataset),
     .required = true,
     .fields = dataset_fields},
    {.name = "seed", .type = FIELD_INTEGER, .offset = AT(pipeline.seed), .max = (double)INT64_MAX},
    {.name = "epochs",
     .type = FIELD_INTEGER,
     .offset = AT(epochs),
     .min = 1,
     .max = MAX_STATED_EPOCHS,
     .unlimited = MAX_EPOCHS},
    {.name = "shuffle", .type = FIELD_BOOLEAN, .offset = AT(pipeline.shuffle)},
    {.name = "repeats",
     .type = FIELD_INTEGER,
     .offset = AT(pipeline.repeats),
     .min = 1,
     .max = 1024},
    {.name = "sampler",
     .type = FIELD_SECTION,
     .offset = AT(pipeline.sampling),
     .fields = sampling_fields},
    {.name = "buckets",
     .type = FIELD_SECTION,
     .offset = AT(pipeline.buckets),
     .fields = bucket_fields},
    {.name = "batch_size",
     .type = FIELD_INTEGER,
     .offset = AT(batch_size),
     .min = 1,
     .max = 1 << 20},
    {.name = "threads",
     .type = FIELD_INTEGER,
     .offset = AT(threads),
     .min = 1,
     .max = MAX_THREADS,
     .may_be_auto = true},
    {.name = "accelerator",
     .type = FIELD_CHOICE,
     .offset = AT(accelerator),
     .choices = accelerator_names},
    {.name = "accelerator_memory_mib",
     .type = FIELD_INTEGER,
     .offset = AT(accelerator_memory_mib),
     .min = 1,
     .max = 1 << 20},
    {.name = "hang_timeout",
     .type = FIELD_NUMBER,
     .offset = AT(hang_timeout),
     .min = 0.1,
     .max = 1e7},
    {.name = "trace", .type = FIELD_BOOLEAN, .offset = AT(trace)},
    {.name = "csd", .type = FIELD_SECTION, .fields = csd_fields},
    {.name = "watts", .type = FIELD_SECTION, .fields = watts_fields},
    {.name = "recipe", .type = FIELD_NODE, .offset = AT(recipe_node), .required = true},
    {.name = "plan", .type = FIELD_SECTION, .fields = plan_fields},
    {.name = "size_schedule", .type = FIELD_NODE, .offset = AT(size_schedule)},
    {.name = "output", .type = FIELD_SECTION, .required = true, .fields = output_fields},
    {0},
};

static int check_csd_text(const struct csd_settings *csd, const struct node *section,
                          struct prong_error *err)
{
    const struct placeholders any = {.rank = 0, .local_rank = 0};
    struct buffer words = {0};
    int count = csd->launch ? csd_split_command(csd->launch, any, &words, err) : 0;
    buffer_free(&words);
    char list[PATH_MAX];
    cpu_set_t cpus;
    if (count >= 0 && (!csd->cpus || (csd_expand(csd->cpus, any, list, err) == 0 &&
                                      csd_parse_cpus(list, &cpus, err) == 0)))
        return 0;
    node_add_location(node_find(section, count < 0 ? "launch" : "cpus"), err);
    return -1;
}

static int check_csd(const struct job *job, struct prong_error *err)
{
    const struct csd_settings *csd = &job->csd;
    const struct node *section = node_find(job->tree, "csd");
    if (!csd->partition)
        return 0;
    if (csd->launch && csd->slowdown > 1)
        return fail_at(node_find(section, "slowdown"), err,
                       "is for an emulated CSD; remove it, or remove csd.launch");
    return check_csd_text(csd, section, err);
}

static enum dtype view_dtype(const struct chain *view)
{
    if (view->to_floats)
        return view->float_dtype;
    return view->normalizes || view->convolution_count ? DTYPE_FLOAT32 : DTYPE_UINT8;
}

/* All views have one type. Where they ask for several, float32 holds them all. */
static enum dtype default_dtype(const struct recipe *recipe)
{
    enum dtype dtype = view_dtype(&recipe->view[0]->result);
    for (int v = 1; v < recipe->view_count; v++)
        if (view_dtype(&recipe->view[v]->result) != dtype)
            return DTYPE_FLOAT32;
    return dtype;
}

static int complete_plan_settings(struct job *job, struct prong_error *err)
{
    enum { DEFAULT_STRIP_KIB = 256 };
    struct plan_settings *plan = &job->plan;
    if (job->pipeline.fuses)
        job->pipeline.strip_bytes =
            (size_t)(plan->strip_kib == STRIP_AUTO ? DEFAULT_STRIP_KIB : plan->strip_kib) << 10;
    if (plan->goal == GOAL_ENERGY && job->watts.node + job->watts.core == 0)
        return fail_at(
            node_find(node_find(job->tree, "plan"), "goal"), err,
            "energy is modelled from the job's watts; set watts.node, watts.core and watts.gpu");
    return 0;
}

static int read_recipe(struct job *job, struct prong_error *err)
{
    struct prong_error why;
    job->names_dtype = job->dtype != dtype_left_out;
    int result = recipe_read(&job->pipeline.recipe, job->recipe_node, job->dtype == DTYPE_UINT8,
                             &job->attachments, &why);
    return job_read_array_recipe(job, result < 0 ? &why : NULL, err);
}

static int read_job(struct job *job, const char *const *assignments, int assignment_count,
                    struct prong_error *err)
{
    for (int i = 0; i < assignment_count; i++)
        if (yaml_tree_set(job->tree, assignments[i], err) < 0)
            return -1;
    if (dataset_expand_home(job->tree, err) < 0 ||
        node_expand_home(job->tree, "output", "path", err) < 0 ||
        node_expand_home(job->tree, "csd", "partition", err) < 0 ||
        fields_read(job_fields, job->tree, job, err) < 0 ||
        dataset_settings_complete(&job->pipeline.dataset, err) < 0 ||
        complete_plan_settings(job, err) < 0 || window_settings_read(&job->window, err) < 0 ||
        read_recipe(job, err) < 0)
        return -1;
    if (job->pipeline.repeats > 1 && !job->pipeline.shuffle)
        return fail_at(node_find(job->tree, "repeats"), err,
                       "needs shuffle, or most images would never be seen; remove one of them");
    if (!job->names_dtype)
        job->dtype = default_dtype(&job->pipeline.recipe);
    if (store_prepare(&job->pipeline.store, &job->pipeline.recipe, job->dtype, job->layout, err) <
        0)
        return -1;
    if (job->pipeline.store.sample_bytes > MAX_SAMPLE_BYTES)
        return fail_at(job->recipe_node, err, "gives samples of %zu MiB; keep them within %zu",
                       job->pipeline.store.sample_bytes >> 20, MAX_SAMPLE_BYTES >> 20);
    return check_csd(job, err) < 0 ? -1 : order_settings_complete(job, err);
}

struct job *job_parse(const char *name, const void *text, size_t size,
                      const char *const *assignments, int assignment_count, struct prong_error *err)
{
    return job_parse_attached(name, text, size, assignments, assignment_count,
                              (struct attachments){0}, err);
}

struct job *job_parse_attached(const char *name, const void *text, size_t size,
                               const char *const *assignments, int assignment_count,
                               struct attachments attachments, struct prong_error *err)
{
    struct job *job = malloc(sizeof *job);
    if (!job) {
        attachments_free(&attachments);
        (void)fail_memory(err);
        return NULL;
    }
    *job = (struct job){
        .pipeline = {.dataset = dataset_defaults, .shuffle = true, .repeats = 1, .fuses = true},
        .epochs = 1,
        .plan = {.strip_kib = STRIP_AUTO,
                 .maps_pack = true,
                 .resident_mib = MIB_AUTO,
                 .pinned_mib = MIB_AUTO},
        .attachments = attachments,
        .hang_timeout = 600,
        .recycles = true,
        .batch_size = 256,
        .accelerator_memory_mib = 1024,
        .csd = {.slowdown = 1, .timeout = 30, .spool_mib = 4096},
        .dtype = dtype_left_out,
        .name = name,
        .text = strndup(size ? text : "", size),
        .assignments = assignments,
        .assignment_count = assignment_count};
    if (job->text)
        job->tree = yaml_tree_parse(name, text, size, err);
    else
        (void)fail_memory(err);
    if (!job->tree || read_job(job, assignments, assignment_count, err) < 0) {
        job_free(job);
        return NULL;
    }
    return job;
}

void job_warn(const struct job *job, const struct logger *log)
{
    if (job->pipeline.store.is_array) {
        job_warn_of_values(job, log);
        return;
    }
    struct prong_error doubt;
    if (recipe_check_normalize(&job->pipeline.recipe, &doubt) < 0)
        log_warning(log, "%s", doubt.text);
    for (int k = 0; k < job->pipeline.recipe.kind_count; k++)
        if (conversion_check_order(&job->pipeline.recipe.kind[k].result, &doubt) < 0) {
            log_warning(log, "%s", doubt.text);
            break;
        }
}

bool job_is_random(const struct job *job)
{
    if (job_has_array_recipe(job))
        return job->pipeline.array_recipe.is_random;
    for (int v = 0; v < job->pipeline.recipe.view_count; v++)
        if (job->pipeline.recipe.view[v]->result.is_random)
            return true;
    return false;
}

void job_free(struct job *job)
{
    if (!job)
        return;
    order_release(job->pipeline.order);
    order_settings_free(job);
    recipe_free(&job->pipeline.recipe);
    array_recipe_free(&job->pipeline.array_recipe);
    attachments_free(&job->attachments);
    node_free(job->tree);
    free(job->text);
    free(job);
}
