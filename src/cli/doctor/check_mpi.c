/* Checks the MPI library, the launcher, and claims on a real queue. */
#include "src/cli/doctor/doctor.h"

#include "mpi/agree.h"
#include "mpi/queue.h"
#include "src/base/clock.h"

#include <link.h>
#include <stdlib.h>
#include <string.h>

enum { CLAIMS = 32 };

/* The process count of the innermost launcher, or 1. */
static long launched_ranks(void)
{
    static const char *const names[] = {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *value = getenv(names[i]);
        if (value)
            return strtol(value, NULL, 10);
    }
    return 1;
}

static void check_launcher(struct doctor *doctor)
{
    static const char *const levels[] = {[MPI_THREAD_SINGLE] = "single",
                                         [MPI_THREAD_FUNNELED] = "funneled",
                                         [MPI_THREAD_SERIALIZED] = "serialized",
                                         [MPI_THREAD_MULTIPLE] = "multiple"};
    char version[MPI_MAX_LIBRARY_VERSION_STRING];
    int length, level, ranks = comm_size(doctor->rank.comm), nodes = comm_rank(doctor->node) == 0;
    MPI_Get_library_version(version, &length);
    version[strcspn(version, ",\n")] = '\0';
    for (char *tab = version; (tab = strchr(tab, '\t'));)
        *tab = ' ';
    MPI_Query_thread(&level);
    MPI_Allreduce(MPI_IN_PLACE, &nodes, 1, MPI_INT, MPI_SUM, doctor->rank.comm);
    if (ranks == 1 && launched_ranks() > 1)
        findings_add(&doctor->findings, SEVERITY_PROBLEM,
                     "the launcher started %ld processes, but this one is alone in its MPI (%s). "
                     "Use that MPI's own mpirun, or give srun its --mpi= (see srun --mpi=list)",
                     launched_ranks(), version);
    else
        findings_add(&doctor->findings, SEVERITY_OK,
                     "prong " PRONG_VERSION " on %s, thread level %s; ranks: %d, nodes: %d",
                     version, levels[level], ranks, nodes);
}

struct loaded_mpis {
    int count;
    const char *paths[2];
};

static int add_if_mpi(struct dl_phdr_info *library, size_t size, void *context)
{
    (void)size;
    struct loaded_mpis *loaded = context;
    const char *path = library->dlpi_name;
    if (strstr(path, "/libmpi.so") || strstr(path, "/libmpich.so"))
        loaded->paths[loaded->count++] = path;
    return loaded->count == COUNT_OF(loaded->paths);
}

static void check_one_library(struct doctor *doctor)
{
    struct loaded_mpis loaded = {.paths = {"", ""}};
    dl_iterate_phdr(add_if_mpi, &loaded);
    findings_add(&doctor->findings, loaded.count > 1 ? SEVERITY_PROBLEM : SEVERITY_NONE,
                 "two MPI libraries are loaded, %s and %s. Load the HDF5 that was built for "
                 "Prong's MPI, and look at LD_LIBRARY_PATH",
                 loaded.paths[0], loaded.paths[1]);
}

static void check_claims(struct doctor *doctor)
{
    MPI_Comm comm = doctor->rank.comm;
    struct queue queue;
    struct prong_error err;
    if (queue_begin(&queue, comm, &err) < 0) {
        findings_add(&doctor->findings, SEVERITY_PROBLEM, "%s", err.text);
        return;
    }
    const double sleep_seconds = 1e-5;
    uint64_t sum = 0, total = (uint64_t)comm_size(comm) * CLAIMS;
    double start = clock_now();
    for (int i = 0; i < CLAIMS; i++) {
        uint64_t claim;
        while (!queue_poll_add(&queue, claim_shards_word(0), 1, &claim))
            clock_sleep(sleep_seconds);
        sum += claim;
    }
    double seconds = clock_now() - start;
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_UINT64_T, MPI_SUM, comm);
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, comm);
    queue_end(&queue);

    /* A lost update hands a number out twice, in place of a higher one. */
    if (sum != total * (total - 1) / 2)
        findings_add(&doctor->findings, SEVERITY_PROBLEM,
                     "one-sided fetch-and-add is not atomic here, so ranks would claim the same "
                     "shard. Choose another component, as with mpirun --mca osc ucx");
    else
        findings_add(&doctor->findings, SEVERITY_OK,
                     "one-sided claims on rank 0 work, and take the slowest rank %.1f us each%s",
                     seconds / CLAIMS * 1e6,
                     comm_size(doctor->node) < comm_size(comm)
                         ? ""
                         : "; start doctor on two nodes to try the network");
}

void doctor_check_mpi(struct doctor *doctor)
{
    findings_begin_topic(&doctor->findings, "mpi", doctor->timeout);
    check_launcher(doctor);
    check_one_library(doctor);
    check_claims(doctor);
}
