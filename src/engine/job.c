#include "src/engine/job.h"

#include "src/config/yaml_tree.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define AT(member) offsetof(struct job, member)

#define MAX_SAMPLE_BYTES ((size_t)3 << 30)

/* Not a dtype: the recipe decides. */
static const enum dtype dtype_left_out = DTYPE_COUNT;

const char *const goal_names[] = {"time", "energy", NULL};
const char *const cut_names[] = {"auto", "before_decode", "after_decode", "after_resize", NULL};
static const char *const accelerator_names[] = {"auto", "gpu", "emulated", "none", NULL};

static const struct field output_fields[] = {
    {"path", FIELD_TEXT, AT(output_path), .required = true},
    {"dtype", FIELD_CHOICE, AT(dtype), .choices = dtype_names},
    {"layout", FIELD_CHOICE, AT(layout), .choices = layout_names},
    {"segment_samples", FIELD_INTEGER, AT(segment_samples), 1, 1e9, .may_be_auto = true},
    {"stripe_count", FIELD_INTEGER, AT(stripe_count), 1, 65536, .may_be_auto = true},
    {"stripe_mib", FIELD_INTEGER, AT(stripe_mib), 1, 1024, .may_be_auto = true},
    {"window", FIELD_NODE, .offset = AT(window.size_node)},
    {"consumers", FIELD_NODE, .offset = AT(window.consumers_node)},
    {0},
};

static const struct field csd_fields[] = {
    {"partition", FIELD_TEXT, AT(csd.partition), .required = true},
    {"partition_on_drive", FIELD_TEXT, .offset = AT(csd.partition_on_drive)},
    {"launch", FIELD_TEXT, .offset = AT(csd.launch)},
    {"slowdown", FIELD_NUMBER, AT(csd.slowdown), 1, .max = 1e6},
    {"strategy", FIELD_CHOICE, AT(csd.strategy), .choices = strategy_names},
    {"spool_mib", FIELD_INTEGER, AT(csd.spool_mib), 1, .max = 1 << 30},
    {"timeout", FIELD_NUMBER, AT(csd.timeout), 0.1, .max = 86400},
    {"threads", FIELD_INTEGER, AT(csd.threads), 1, MAX_THREADS, .may_be_auto = true},
    {"cpus", FIELD_TEXT, .offset = AT(csd.cpus)},
    {"per_node", FIELD_INTEGER, AT(csd.per_node), 1, MAX_THREADS, .may_be_auto = true},
    {0},
};

static const struct field watts_fields[] = {
    {"node", FIELD_NUMBER, AT(watts.node), .max = 1e6},
    {"core", FIELD_NUMBER, AT(watts.core), .max = 1e6},
    {"gpu", FIELD_NUMBER, AT(watts.gpu), .max = 1e6},
    {"csd", FIELD_NUMBER, AT(watts.csd), .max = 1e6},
    {0},
};

static const struct field plan_fields[] = {
    {"fuse", FIELD_SWITCH, .offset = AT(plan.fuses)},
    {"goal", FIELD_CHOICE, AT(plan.goal), .choices = goal_names},
    {"strip_kib", FIELD_INTEGER, AT(plan.strip_kib), 0, 1 << 20, .may_be_auto = true},
    {"cut", FIELD_CHOICE, AT(plan.cut), .choices = cut_names},
    {0},
};

const struct field job_fields[] = {
    {"dataset", FIELD_SECTION, AT(dataset), .required = true, .fields = dataset_fields},
    {"seed", FIELD_INTEGER, AT(seed), .max = (double)INT64_MAX},
    {"epochs", FIELD_INTEGER, AT(epochs), 1, .max = MAX_EPOCHS},
    {"shuffle", FIELD_SWITCH, .offset = AT(shuffle)},
    {"repeats", FIELD_INTEGER, AT(repeats), 1, .max = 1024},
    {"batch_size", FIELD_INTEGER, AT(batch_size), 1, .max = 1 << 20},
    {"threads", FIELD_INTEGER, AT(threads), 1, MAX_THREADS, .may_be_auto = true},
    {"accelerator", FIELD_CHOICE, AT(accelerator), .choices = accelerator_names},
    {"accelerator_memory_mib", FIELD_INTEGER, AT(accelerator_memory_mib), 1, .max = 1 << 20},
    {"hang_timeout", FIELD_NUMBER, AT(hang_timeout), 0.1, .max = 1e7},
    {"trace", FIELD_SWITCH, .offset = AT(trace)},
    {"csd", FIELD_SECTION, .fields = csd_fields},
    {"watts", FIELD_SECTION, .fields = watts_fields},
    {"recipe", FIELD_NODE, AT(recipe_node), .required = true},
    {"plan", FIELD_SECTION, .fields = plan_fields},
    {"size_schedule", FIELD_NODE, .offset = AT(size_schedule)},
    {"output", FIELD_SECTION, .required = true, .fields = output_fields},
    {0},
};

static int check_csd_text(const struct csd_settings *csd, const struct node *section,
                          struct prong_error *err)
{
    const struct placeholders any = {0, 0};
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

static bool needs_floats(const struct recipe *recipe)
{
    for (int v = 0; v < recipe->view_count; v++)
        if (recipe->view[v]->result.normalizes || recipe->view[v]->result.convolution_count)
            return true;
    return false;
}

static int settle_plan(struct job *job, struct prong_error *err)
{
    enum { USUAL_STRIP_KIB = 256 };
    struct plan_settings *plan = &job->plan;
    if (plan->fuses)
        plan->strip_bytes =
            (size_t)(plan->strip_kib == STRIP_AUTO ? USUAL_STRIP_KIB : plan->strip_kib) << 10;
    if (plan->goal == GOAL_ENERGY && job->watts.node + job->watts.core == 0)
        return fail_at(
            node_find(node_find(job->tree, "plan"), "goal"), err,
            "energy is modelled from the job's watts; set watts.node, watts.core and watts.gpu");
    return 0;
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
        fields_read(job_fields, job->tree, job, err) < 0 || settle_plan(job, err) < 0 ||
        window_settings_read(&job->window, err) < 0 ||
        recipe_read(&job->recipe, job->recipe_node, job->dtype == DTYPE_UINT8, &job->attachments,
                    err) < 0)
        return -1;
    if (job->repeats > 1 && !job->shuffle)
        return fail_at(node_find(job->tree, "repeats"), err,
                       "needs shuffle, or most images would never be seen; remove one of them");
    if (job->dtype == dtype_left_out)
        job->dtype = needs_floats(&job->recipe) ? DTYPE_FLOAT32 : DTYPE_UINT8;
    if (store_prepare(&job->store, &job->recipe, job->dtype, job->layout, err) < 0)
        return -1;
    if (job->store.sample_bytes > MAX_SAMPLE_BYTES)
        return fail_at(job->recipe_node, err, "gives samples of %zu MiB; keep them within %zu",
                       job->store.sample_bytes >> 20, MAX_SAMPLE_BYTES >> 20);
    return check_csd(job, err);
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
    *job = (struct job){.dataset = dataset_defaults,
                        .epochs = 1,
                        .repeats = 1,
                        .plan = {true, .strip_kib = STRIP_AUTO},
                        .attachments = attachments,
                        .hang_timeout = 600,
                        .batch_size = 256,
                        .shuffle = true,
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

bool job_is_random(const struct job *job)
{
    for (int v = 0; v < job->recipe.view_count; v++)
        if (job->recipe.view[v]->result.is_random)
            return true;
    return false;
}

void job_free(struct job *job)
{
    if (!job)
        return;
    recipe_free(&job->recipe);
    attachments_free(&job->attachments);
    node_free(job->tree);
    free(job->text);
    free(job);
}
