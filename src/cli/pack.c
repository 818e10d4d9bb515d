/* prong pack SOURCE PACK */
#include "src/cli/commands.h"

#include "io/dataset/source/class_folders.h"
#include "io/dataset/stamps.h"
#include "mpi/agree.h"
#include "mpi/shared_dataset.h"
#include "mpi/shared_stop.h"
#include "src/cli/console.h"
#include "src/packing/packer.h"

static int pack(struct rank *rank, const struct dataset_settings *source,
                const struct arguments *arguments, struct prong_error *err)
{
    const char *folder = arguments->operands[1];
    bool is_root = comm_rank(rank->comm) == 0;
    uint64_t stamp = 0;
    if (agree(rank->comm, class_folders_check_outside(source->path, folder, err), err) < 0 ||
        rank_place(rank, (int)arguments->threads, err) < 0 ||
        shared_dataset_open(&rank->dataset, rank->comm, source, rank->log, err) < 0 ||
        agree(rank->comm, is_root ? dataset_stamp(&rank->dataset, &stamp, err) : 0, err) < 0)
        return -1;
    int result = packer_run(rank, rank->comm, folder, stamp, false, err);
    if (result == 1 && is_root)
        log_info(&console, "%s is already complete and up to date", folder);
    return MIN(result, 0);
}

int command_pack(const struct arguments *arguments, MPI_Comm comm, struct prong_error *err)
{
    struct rank rank = {.comm = comm, .log = &console};
    struct dataset_settings source;
    struct node *tree;
    shared_stop_begin(comm);
    int result =
        agree(comm,
              dataset_settings_read(&source, arguments->operands[0], arguments->assignments,
                                    arguments->assignment_count, &tree, err),
              err);
    if (result == 0)
        result = pack(&rank, &source, arguments, err);
    rank_free(&rank);
    node_free(tree);
    return shared_stop_end(result, err);
}
