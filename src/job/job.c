#include "src/job/job.h"

#include "src/job/yaml_tree.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define AT(member) offsetof(struct job, member)

/* Not a dtype: the recipe decides. */
static const enum dtype dtype_left_out = DTYPE_COUNT;

static const char *const on_error_names[] = {"replace", "fail", NULL};
static const char *const accelerator_names[] = {"auto", "gpu", "emulated", "none", NULL};

static const struct field dataset_fields[] = {
    {"path", FIELD_TEXT, AT(dataset_path), .required = true},
    {"on_error", FIELD_CHOICE, AT(on_error), .choices = on_error_names},
    {"cache", FIELD_TEXT, .offset = AT(dataset_cache)},
    {0},
};

static const struct field output_fields[] = {
    {"path", FIELD_TEXT, AT(output_path), .required = true},
    {"dtype", FIELD_CHOICE, AT(dtype), .choices = dtype_names},
    {"layout", FIELD_CHOICE, AT(layout), .choices = layout_names},
    {"segment_samples", FIELD_INTEGER, AT(segment_samples), 1, 1e9, .may_be_auto = true},
    {0},
};

const struct field job_fields[] = {
    {"dataset", FIELD_SECTION, .required = true, .fields = dataset_fields},
    {"seed", FIELD_INTEGER, AT(seed), .most = (double)INT64_MAX},
    {"epochs", FIELD_INTEGER, AT(epochs), 1, .most = MOST_EPOCHS},
    {"shuffle", FIELD_SWITCH, .offset = AT(shuffle)},
    {"batch_size", FIELD_INTEGER, AT(batch_size), 1, .most = 1 << 20},
    {"threads", FIELD_INTEGER, AT(threads), 1, MOST_THREADS, .may_be_auto = true},
    {"accelerator", FIELD_CHOICE, AT(accelerator), .choices = accelerator_names},
    {"accelerator_memory_mib", FIELD_INTEGER, AT(accelerator_memory_mib), 1, .most = 1 << 20},
    {"recipe", FIELD_NODE, AT(recipe_node), .required = true},
    {"output", FIELD_SECTION, .required = true, .fields = output_fields},
    {0},
};

/* No shell stands between a job file, or "--set key=~/x", and us. */
static int expand_home(struct node *tree, const char *section, const char *key,
                       struct prong_error *err)
{
    const struct node *map = node_find(tree, section);
    struct node *node = map ? node_find(map, key) : NULL;
    const char *home = getenv("HOME");
    if (!home || !node || !node->text || strncmp(node->text, "~/", 2) != 0)
        return 0;
    char *expanded;
    if (asprintf(&expanded, "%s%s", home, node->text + 1) < 0)
        return fail_memory(err);
    free(node->text);
    node->text = expanded;
    return 0;
}

static int read_job(struct job *job, const char *const *assignments, int assignment_count,
                    struct prong_error *err)
{
    for (int i = 0; i < assignment_count; i++)
        if (yaml_tree_set(job->tree, assignments[i], err) < 0)
            return -1;
    if (expand_home(job->tree, "dataset", "path", err) < 0 ||
        expand_home(job->tree, "dataset", "cache", err) < 0 ||
        expand_home(job->tree, "output", "path", err) < 0 ||
        fields_read(job_fields, job->tree, job, err) < 0 ||
        recipe_read(&job->recipe, job->recipe_node, job->dtype == DTYPE_UINT8, err) < 0)
        return -1;
    if (job->dtype == dtype_left_out)
        job->dtype = job->recipe.normalizes ? DTYPE_FLOAT32 : DTYPE_UINT8;
    store_prepare(&job->store, &job->recipe, job->dtype, job->layout);
    return 0;
}

struct job *job_parse(const char *name, const void *text, size_t size,
                      const char *const *assignments, int assignment_count, struct prong_error *err)
{
    struct job *job = malloc(sizeof *job);
    if (!job) {
        (void)fail_memory(err);
        return NULL;
    }
    *job = (struct job){.epochs = 1,
                        .batch_size = 256,
                        .shuffle = true,
                        .accelerator_memory_mib = 1024,
                        .dtype = dtype_left_out};
    job->tree = yaml_tree_parse(name, text, size, err);
    if (!job->tree || read_job(job, assignments, assignment_count, err) < 0) {
        job_free(job);
        return NULL;
    }
    return job;
}

void job_free(struct job *job)
{
    if (!job)
        return;
    recipe_free(&job->recipe);
    node_free(job->tree);
    free(job);
}
