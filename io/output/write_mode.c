#include "io/output/write_mode.h"

#include "io/output/file_pool.h"
#include "mpi/agree.h"
#include "src/base/files.h"
#include "src/base/host.h"
#include "src/base/thread.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* What the ranks see, each from its own node. */
struct ranks_view {
    int any_nfs, any_unknown, any_not_local, any_address_limit, spans_nodes;
    int has_other_cpus; /* than that of the one rank */
};

struct abilities {
    bool maps, leases;
};

static struct abilities try_abilities(const char *folder)
{
    char path[PATH_MAX];
    struct prong_error ignored;
    struct output_file file = {.fd = -1};
    if (path_format(path, &ignored, "%s/" SPARE_PREFIX "XXXXXX", folder) == 0)
        file.fd = mkostemp(path, O_CLOEXEC);
    if (file.fd < 0) /* the first segment will fail too, and with the reason */
        return (struct abilities){.maps = true};
    unlink(path);
    bool reserves = fallocate(file.fd, 0, 0, 1) == 0 || errno != EOPNOTSUPP;
    struct abilities found = {.maps = reserves && output_file_map(&file, 1, path, &ignored) == 0,
                              .leases = output_file_is_exclusive(&file)};
    output_file_close(&file);
    return found;
}

/* A file lease does not know of a reader on another node, which has the file through NFS. */
static bool node_serves_nfs(void)
{
    char text[1024];
    const char *threads = strstr(file_read_text("/proc/net/rpc/nfsd", text, sizeof text), "\nth ");
    return threads && strtol(threads + strlen("\nth "), NULL, 10) > 0;
}

static enum write_method choose_method(struct ranks_view view, bool maps, bool has_window,
                                       const char **reason)
{
    if (view.any_nfs) {
        *reason = "the output is on NFS";
        return WRITE_HDF5;
    }
    const char *against_mmap = view.spans_nodes         ? "several nodes share the output"
                               : view.any_not_local     ? "the output is not on tmpfs, ext4 or XFS"
                               : view.any_address_limit ? "ulimit -v limits what a rank can map"
                               : !maps ? "this file system cannot map files and reserve their room"
                                       : NULL;
    /* A mapping must clear each new page, and pays only where threads work in parallel. */
    if (!against_mmap && !view.has_other_cpus && !has_window)
        against_mmap = "one CPU fills new pages faster that way";
    *reason = against_mmap ? against_mmap : "the output is on this node's own file system";
    return against_mmap ? WRITE_PWRITE : WRITE_MMAP;
}

static int choose(struct write_mode *mode, const char *folder, const struct job *job,
                  struct ranks_view view, struct prong_error *err)
{
    struct abilities abilities = try_abilities(folder);
    const char *reason = "output.write asks for it";
    *mode = (struct write_mode){
        .method = job->write_method
                      ? job->write_method
                      : choose_method(view, abilities.maps, job->window.size_node != NULL, &reason),
        .file_system = file_system_of(folder).type};
    snprintf(mode->reason, sizeof mode->reason, "%s", reason);
    if (mode->method != WRITE_HDF5 && view.any_nfs && view.spans_nodes)
        return fail_with(err,
                         "output.write: %s can lose data on NFS, where nodes share pages of a "
                         "file; set it to auto or hdf5",
                         write_method_names[mode->method]);
    if (mode->method == WRITE_MMAP && view.any_unknown && view.spans_nodes)
        return fail_with(err,
                         "output.write: with mmap, nodes could overwrite each other's pages on the "
                         "file system of %s; set it to auto or pwrite",
                         folder);
    if (mode->method == WRITE_MMAP && !abilities.maps)
        return fail_with(err,
                         "output.write: the file system of %s cannot map files and reserve their "
                         "room; set it to auto or pwrite",
                         folder);
    mode->recycles = job->recycles && job->window.size_node && mode->method != WRITE_HDF5 &&
                     !view.any_not_local && !view.spans_nodes && abilities.leases &&
                     !node_serves_nfs();
    return 0;
}

static struct ranks_view own_view(const char *folder)
{
    enum file_system_type type = file_system_of(folder).type;
    return (struct ranks_view){.any_nfs = type == FILE_SYSTEM_NFS,
                               .any_address_limit = host_limits_address_space(),
                               .has_other_cpus = thread_cpu_count() > 1,
                               .any_unknown = type == FILE_SYSTEM_OTHER,
                               .any_not_local = !file_system_is_local(type)};
}

int write_mode_choose_alone(struct write_mode *mode, const char *folder, const struct job *job,
                            struct prong_error *err)
{
    return choose(mode, folder, job, own_view(folder), err);
}

int write_mode_choose(struct write_mode *mode, MPI_Comm comm, const char *folder,
                      const struct job *job, struct prong_error *err)
{
    struct ranks_view view = own_view(folder);
    MPI_Comm node;
    MPI_Comm_split_type(comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    view.spans_nodes = comm_size(node) < comm_size(comm);
    view.has_other_cpus |= comm_size(comm) > 1;
    MPI_Comm_free(&node);
    MPI_Allreduce(MPI_IN_PLACE, &view, sizeof view / sizeof(int), MPI_INT, MPI_LOR, comm);
    if (agree(comm, comm_rank(comm) == 0 ? choose(mode, folder, job, view, err) : 0, err) < 0)
        return -1;
    MPI_Bcast(mode, sizeof *mode, MPI_BYTE, 0, comm);
    return 0;
}
