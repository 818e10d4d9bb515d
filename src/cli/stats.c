/* prong stats JOB [-o FOLDER] */
#include "src/cli/commands.h"

#include "mpi/agree.h"
#include "mpi/shared_dataset.h"
#include "src/base/files.h"
#include "src/cli/console.h"
#include "src/cli/stats/show.h"
#include "src/config/yaml_tree.h"

#include <stdlib.h>
#include <string.h>

/* The job is read without its recipe, which may name the files that this command is to write, and
 * without the keys that are checked against the recipe. */
static const char *const without_recipe[] = {"recipe=[]", "buckets=", "size_schedule="};

struct stats_command {
    struct rank rank;
    const char **assignments;
    struct job *job;
    struct node *tree; /* of the job with its recipe */
    struct fixed_recipe recipe;
    struct totals *totals;
};

static int load_job(struct stats_command *command, struct arguments arguments,
                    struct prong_error *err)
{
    size_t given = (size_t)arguments.assignment_count, count = given + COUNT_OF(without_recipe);
    command->assignments = calloc(count, sizeof *command->assignments);
    if (agree(command->rank.comm, command->assignments ? 0 : fail_memory(err), err) < 0)
        return -1;
    for (size_t i = 0; i < count; i++)
        command->assignments[i] = i < given ? arguments.assignments[i] : without_recipe[i - given];
    arguments.assignments = command->assignments;
    arguments.assignment_count = (int)count;
    command->job = command_load_job(&arguments, command->rank.comm, err);
    return command->job ? 0 : -1;
}

static int prepare(struct stats_command *command, const struct arguments *arguments,
                   struct prong_error *err)
{
    const struct job *job = command->job;
    if (!(command->tree = yaml_tree_parse(job->name, job->text, strlen(job->text), err)))
        return -1;
    for (int i = 0; i < arguments->assignment_count; i++)
        if (yaml_tree_set(command->tree, arguments->assignments[i], err) < 0)
            return -1;
    if (!node_find(command->tree, "recipe") &&
        yaml_tree_set(command->tree, without_recipe[0], err) < 0)
        return -1;
    if (fixed_recipe_read(&command->recipe, node_find(command->tree, "recipe"),
                          &command->rank.dataset, job->dtype, err) < 0)
        return -1;
    if (!(command->totals = calloc(1, totals_bytes(command->recipe.channels))))
        return fail_memory(err);
    return command->rank.number == 0 && arguments->output ? folder_make(arguments->output, err) : 0;
}

static int report(const struct stats_command *command, const char *folder, struct prong_error *err)
{
    const struct dataset *dataset = &command->rank.dataset;
    long long bad = dataset->catalog.count - command->totals->samples;
    if (!command->totals->samples)
        return fail_with(err, "all %lld images are bad; check dataset.path", bad);
    if (bad)
        log_warning(&console, "bad images left out: %lld", bad);
    if (stats_print(command->totals, &command->recipe, &console, err) < 0 ||
        (folder && stats_save(command->totals, command->recipe.channels, folder, err) < 0))
        return -1;
    if (folder)
        log_info(&console, "wrote mean.npy, std.npy, min.npy, max.npy and range.npy in %s", folder);
    if (folder && !command->recipe.is_array)
        log_warning(&console, "these samples are 8-bit images, whose normalize takes no files; "
                              "paste the printed op into the recipe");
    return 0;
}

static int stats(struct stats_command *command, const struct arguments *arguments,
                 struct prong_error *err)
{
    struct rank *rank = &command->rank;
    if (load_job(command, *arguments, err) < 0 ||
        rank_place(rank, (int)command->job->threads, err) < 0 ||
        shared_dataset_open(&rank->dataset, rank->comm, &command->job->pipeline.dataset, rank->log,
                            err) < 0 ||
        agree(rank->comm, prepare(command, arguments, err), err) < 0 ||
        totals_measure(command->totals, rank, &command->recipe, err) < 0)
        return -1;
    dataset_warn_of_change(&rank->dataset, rank->log);
    return agree(rank->comm, rank->number == 0 ? report(command, arguments->output, err) : 0, err);
}

int command_stats(const struct arguments *arguments, MPI_Comm comm, struct prong_error *err)
{
    struct stats_command command = {.rank = {.comm = comm, .log = &console}};
    int result = stats(&command, arguments, err);
    free(command.totals);
    fixed_recipe_free(&command.recipe);
    node_free(command.tree);
    rank_free(&command.rank);
    job_free(command.job);
    free((void *)command.assignments);
    return result;
}
