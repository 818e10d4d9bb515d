/* prong pack SOURCE... PACK */
#include "src/cli/commands.h"

#include "io/dataset/mask_reader.h"
#include "io/dataset/source/load.h"
#include "mpi/agree.h"
#include "mpi/shared_dataset.h"
#include "mpi/shared_folder.h"
#include "mpi/shared_stop.h"
#include "src/base/activity.h"
#include "src/base/files.h"
#include "src/cli/console.h"
#include "src/packing/packer.h"
#include "src/run/peer_heartbeat.h"
#include "src/run/watchdog.h"

#include <libgen.h>
#include <string.h>
#include <unistd.h>

struct pack_settings {
    struct dataset_settings source;
    double hang_timeout;
};

struct pack_command {
    struct rank rank;
    struct pack_settings settings;
    struct node *tree;
    const char *folder;
    int new_folders; /* the pack's own and its parents, which this command has made */
    struct lease *lease;
    struct watchdog watchdog;
    struct peer_heartbeat heartbeat;
};

/* Turns dataset.path into the list of all the sources. */
static int list_sources(struct node *tree, const struct arguments *arguments,
                        struct prong_error *err)
{
    struct node *list = node_find(node_find(tree, "dataset"), "path");
    if (!arguments->middle_count || !list)
        return 0;
    node_clear(list);
    list->kind = NODE_LIST;
    for (int i = -1; i < arguments->middle_count; i++) {
        struct node *item = node_add(list, NULL, "SOURCE", 0, err);
        if (!item)
            return -1;
        item->kind = NODE_SCALAR;
        item->text = strdup(i < 0 ? arguments->operands[0] : arguments->middle_operands[i]);
        if (!item->text)
            return fail_memory(err);
    }
    return 0;
}

static int read_settings(struct pack_command *command, const struct arguments *arguments,
                         struct prong_error *err)
{
    static const struct field fields[] = {{.name = "dataset",
                                           .type = FIELD_SECTION,
                                           .offset = offsetof(struct pack_settings, source),
                                           .fields = dataset_fields},
                                          {.name = "hang_timeout",
                                           .type = FIELD_NUMBER,
                                           .offset = offsetof(struct pack_settings, hang_timeout),
                                           .min = 0.1,
                                           .max = 1e7},
                                          {0}};
    command->settings = (struct pack_settings){.source = dataset_defaults, .hang_timeout = 600};
    if (dataset_make_tree(arguments->operands[0], arguments->assignments,
                          arguments->assignment_count, &command->tree, err) < 0)
        return -1;
    if (list_sources(command->tree, arguments, err) < 0 ||
        fields_read(fields, command->tree, &command->settings, err) < 0)
        return -1;
    return dataset_settings_complete(&command->settings.source, err);
}

static int take_folder(struct pack_command *command, struct prong_error *err)
{
    if (dataset_check_outside(&command->settings.source, command->folder, err) < 0)
        return -1;
    char path[PATH_MAX];
    int missing = 0;
    snprintf(path, sizeof path, "%s", command->folder);
    for (char *above = path; strcmp(above, ".") != 0 && !path_exists(above); above = dirname(above))
        missing++;
    command->lease = pack_take_folder(command->folder, &console, err);
    command->new_folders = command->lease ? missing : 0;
    return command->lease ? 0 : -1;
}

/* The folder is taken before the scan, since the ranks watch each other through it. */
static int start_watching(struct pack_command *command, struct prong_error *err)
{
    MPI_Comm comm = command->rank.comm;
    double *timeout = &command->settings.hang_timeout;
    MPI_Bcast(timeout, 1, MPI_DOUBLE, 0, comm);
    activity_long("taking", command->folder);
    if (agree(comm, watchdog_start(&command->watchdog, comm_rank(comm), *timeout, &console, err),
              err) < 0 ||
        agree(comm, comm_rank(comm) == 0 ? take_folder(command, err) : 0, err) < 0 ||
        shared_folder_check(comm, command->folder, err) < 0)
        return -1;
    return peer_heartbeat_start(&command->heartbeat, comm, command->folder, *timeout, &console,
                                err);
}

static int examine_source(const struct dataset *dataset, struct dataset_stamps *stamps,
                          struct prong_error *err)
{
    if (field_table_find(&dataset->catalog.fields, MASK_FIELD) &&
        masks_check_present(dataset, err) < 0)
        return -1;
    return dataset_take_stamps(dataset, stamps, err);
}

static int pack(struct pack_command *command, const struct arguments *arguments,
                struct prong_error *err)
{
    struct rank *rank = &command->rank;
    const struct dataset_settings *source = &command->settings.source;
    bool is_root = comm_rank(rank->comm) == 0;
    struct dataset_stamps stamps = {0};
    if (agree(rank->comm, read_settings(command, arguments, err), err) < 0 ||
        start_watching(command, err) < 0)
        return -1;
    activity_long("scanning", source->path);
    if (rank_place(rank, (int)arguments->threads, err) < 0 ||
        shared_dataset_open(&rank->dataset, rank->comm, source, rank->log, err) < 0 ||
        agree(rank->comm, is_root ? examine_source(&rank->dataset, &stamps, err) : 0, err) < 0)
        return -1;
    activity_long("packing into", command->folder);
    int result = packer_run(rank, rank->comm, command->folder, command->lease, stamps,
                            arguments->drops_missing, err);
    if (result == 1 && is_root)
        log_info(&console, "%s is already complete and up to date", command->folder);
    return MIN(result, 0);
}

static bool is_private(const char *name)
{
    return strncmp(name, PRIVATE_PREFIX, strlen(PRIVATE_PREFIX)) == 0;
}

/* A command that fails before it has begun the pack leaves no folder. */
static void release_folder(struct pack_command *command)
{
    struct prong_error ignored;
    bool is_unused =
        command->new_folders &&
        lease_check(command->folder, lease_token(command->lease), &ignored) == 0 &&
        folder_check_unused(command->folder, (const char *const[]){NULL}, &ignored) == 0;
    lease_release(command->lease);
    if (!is_unused)
        return;
    folder_remove(command->folder, is_private);
    char path[PATH_MAX], *above = path;
    snprintf(path, sizeof path, "%s", command->folder);
    for (int i = 1; i < command->new_folders; i++)
        rmdir(above = dirname(above));
}

int command_pack(const struct arguments *arguments, MPI_Comm comm, struct prong_error *err)
{
    struct pack_command command = {.rank = {.comm = comm, .log = &console},
                                   .folder = arguments->operands[1]};
    activity_enable();
    shared_stop_begin(comm);
    int result = shared_stop_end(pack(&command, arguments, err), err);
    peer_heartbeat_stop(&command.heartbeat);
    /* Rank 0 can remove the folder only when all ranks' heartbeats are gone. */
    agree(comm, 0, &(struct prong_error){0});
    release_folder(&command);
    rank_free(&command.rank);
    watchdog_stop(&command.watchdog);
    node_free(command.tree);
    return result;
}
