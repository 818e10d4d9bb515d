#include "mpi/startup.h"

#include "src/base/files.h"
#include "src/base/numbers.h"
#include "src/base/text.h"

#include <stdlib.h>
#include <string.h>

int startup_launcher_rank(void)
{
    static const char *const names[] = {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK",
                                        "SLURM_PROCID"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *value = getenv(names[i]);
        if (value)
            return (int)strtol(value, NULL, 10);
    }
    return -1;
}

#if defined(OPEN_MPI) && OMPI_MAJOR_VERSION < 5

enum { SETTING_BYTES = 256 };

static bool read_osc_setting(const char *path, char setting[SETTING_BYTES])
{
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    bool found = false;
    char line[SETTING_BYTES];
    while (fgets(line, sizeof line, file))
        found |= sscanf(line, " osc = %255s", setting) == 1;
    fclose(file);
    return found;
}

/* Debian's and Ubuntu's settings exclude pt2pt, the only one-sided component that crosses TCP.
 * This takes it off that list, and leaves any choice of the user's own alone. Faster components
 * still come first where they work. */
static void allow_one_sided_over_tcp(void)
{
    char path[PATH_MAX], setting[SETTING_BYTES], kept[SETTING_BYTES] = "^none", *rest;
    struct prong_error ignored;
    const char *home = getenv("HOME");
    if (home && path_format(path, &ignored, "%s/.openmpi/mca-params.conf", home) == 0 &&
        read_osc_setting(path, setting))
        return;
    if (!read_osc_setting("/etc/openmpi/openmpi-mca-params.conf", setting) || setting[0] != '^')
        return;
    for (char *name = strtok_r(setting + 1, ",", &rest); name; name = strtok_r(NULL, ",", &rest))
        if (strcmp(name, "pt2pt") != 0)
            text_append(kept, sizeof kept, ",%s", name);
    setenv("OMPI_MCA_osc", kept, 0);
}

static void adjust_settings(void)
{
    allow_one_sided_over_tcp();
    /* This ranks sm above rdma within a node, because rdma gives the windows of two groups the same
     * file. */
    setenv("OMPI_MCA_osc_rdma_priority", "90", 0);
    if (startup_launcher_rank() < 0) {
        /* A lone process needs no daemon, and need not probe for a network. With no daemon, all
         * such processes would share one scratch folder, and each would delete it. */
        setenv("OMPI_MCA_orte_create_session_dirs", "0", 0);
        setenv("OMPI_MCA_ess_singleton_isolated", "1", 0);
        /* The shared file pointer component sm needs that folder. Without it, lockedfile is used,
         * or, where there are no locks, individual, which leaks a kilobyte for each file opened. */
        setenv("OMPI_MCA_sharedfp", "^sm", 0);
        setenv("OMPI_MCA_pml", "ob1", 0);
        setenv("OMPI_MCA_btl", "self", 0);
    }
}

#else

static void adjust_settings(void)
{
}

#endif

int startup_begin(MPI_Comm *comm, struct prong_error *err)
{
    adjust_settings();
    /* Otherwise HDF5 1.14 refuses independent writes where MPICH asks for syncs, as it does on NFS.
     * It is safe, since nothing reads a segment before every rank has closed and synced it. */
    setenv("HDF5_DO_MPI_FILE_SYNC", "FALSE", 0);
    int provided;
    if (MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided) != MPI_SUCCESS)
        return fail_with(err, "MPI did not start; check that a small MPI program runs here");
    if (provided < MPI_THREAD_FUNNELED) {
        MPI_Finalize();
        return fail_with(err, "this MPI does not allow threads; build Prong with one that does");
    }
    MPI_Comm_dup(MPI_COMM_WORLD, comm);
    return 0;
}

void startup_end(MPI_Comm *comm)
{
    /* A launcher may kill all ranks once one exits, so wait until all have printed their
     * messages. */
    MPI_Barrier(*comm);
    MPI_Comm_free(comm);
    MPI_Finalize();
}
