/* Finds out what each rank of the node may use, lets core_share.c divide it, and binds. */
#include "mpi/placement.h"

#include <hwloc/linux.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "src/base/cgroup.h"
#include "src/base/files.h"
#include "src/base/numbers.h"
#include "src/sched/core_share.h"

/* Linux supports at most 8192 CPUs. */
enum { MASK_WORDS = 8192 / (CHAR_BIT * sizeof(unsigned long)) };

struct placement {
    hwloc_topology_t topology;
    hwloc_bitmap_t inherited;
    hwloc_bitmap_t cpus;
    bool bound;
    int threads, auto_threads;
    int local_rank;
    char *cpu_list;
    char advice[256];
};

/* What each rank sends to the other ranks of its node. */
struct rank_report {
    unsigned long inherited[MASK_WORDS];
    struct cpu_limits limits;
};

/* Returns the quota of one cgroup in CPUs, rounded up, or 0. */
static int cgroup_quota(const char *folder, bool version_2)
{
    char text[64], *rest = NULL;
    file_read_text_in(folder, version_2 ? "cpu.max" : "cpu.cfs_quota_us", text, sizeof text);
    long long quota = strtoll(text, &rest, 10); /* no limit is "max" or -1 */
    if (!version_2) {
        file_read_text_in(folder, "cpu.cfs_period_us", text, sizeof text);
        rest = text;
    }
    long long period = strtoll(rest, NULL, 10);
    if (quota <= 0 || period <= 0 || quota / period >= INT_MAX)
        return 0;
    return (int)((quota - 1) / period + 1);
}

static void keep_tightest_quota(void *context, const char *folder, bool version_2)
{
    struct cpu_limits *limits = context;
    int quota = cgroup_quota(folder, version_2);
    struct stat status;
    if (quota > 0 && (limits->quota == 0 || quota <= limits->quota) && stat(folder, &status) == 0) {
        limits->quota = quota;
        limits->quota_group = status.st_ino;
    }
}

static int count_from_environment(const char *name)
{
    const char *text = getenv(name);
    long count = text ? strtol(text, NULL, 10) : 0;
    return count > 0 && count <= INT_MAX ? (int)count : 0;
}

static int load_topology(struct placement *p, struct prong_error *err)
{
    /* Ranks in different cpusets must still see the same machine to divide it alike. */
    unsigned long flags = HWLOC_TOPOLOGY_FLAG_WHOLE_SYSTEM;
#if HWLOC_API_VERSION >= 0x00020500
    /* Otherwise hwloc visits every CPU to run CPUID, which is slow on a busy node. */
    flags |= HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING;
#endif
    if (hwloc_topology_init(&p->topology) < 0) {
        p->topology = NULL;
        return fail_memory(err);
    }
    if (hwloc_topology_set_flags(p->topology, flags) < 0 ||
        hwloc_topology_set_io_types_filter(p->topology, HWLOC_TYPE_FILTER_KEEP_NONE) < 0 ||
        hwloc_topology_load(p->topology) < 0)
        return fail_with(err, "hwloc cannot read this node's processors: check that /sys is "
                              "mounted, and that `lstopo` works with the same HWLOC_* variables");
    return 0;
}

static int inspect_rank(struct placement *p, struct rank_report *report, struct prong_error *err)
{
    p->inherited = hwloc_bitmap_alloc();
    p->cpus = hwloc_bitmap_alloc();
    if (!p->inherited || !p->cpus)
        return fail_memory(err);
    if (load_topology(p, err) < 0)
        return -1;
    hwloc_const_bitmap_t allowed = hwloc_topology_get_allowed_cpuset(p->topology);
    if (hwloc_get_cpubind(p->topology, p->inherited, HWLOC_CPUBIND_THREAD) < 0)
        hwloc_bitmap_fill(p->inherited);
    if (hwloc_bitmap_and(p->inherited, p->inherited, allowed) < 0)
        return fail_memory(err);
    if (hwloc_bitmap_iszero(p->inherited))
        return fail_with(err, "hwloc knows none of the CPUs that this rank may run on: unset any "
                              "HWLOC_* variable that describes another machine");

    for (unsigned word = 0; word < MASK_WORDS; word++)
        report->inherited[word] = hwloc_bitmap_to_ith_ulong(p->inherited, word);
    /* If Slurm binds tasks, the mask already shows these limits. If not, nothing else does. */
    report->limits.per_rank = count_from_environment("SLURM_CPUS_PER_TASK");
    report->limits.per_node = count_from_environment("SLURM_CPUS_ON_NODE");
    cgroup_visit("cpu", keep_tightest_quota, &report->limits);
    return 0;
}

/* Returns the Open MPI process that started this rank, looking past wrapper scripts, or 0. */
static pid_t find_launcher(void)
{
    static const char *const names[] = {"(mpirun", "(mpiexec", "(orte", "(prte"};
    for (pid_t pid = getppid(); pid > 0;) {
        char folder[32], text[256];
        snprintf(folder, sizeof folder, "/proc/%d", (int)pid);
        file_read_text_in(folder, "stat", text, sizeof text); /* PID (NAME) STATE PARENT ... */
        const char *name_end = strrchr(text, ')');
        if (!name_end || strlen(name_end) < strlen(") S 1"))
            return 0;
        for (size_t i = 0; i < COUNT_OF(names); i++)
            if (strstr(text, names[i]))
                return pid;
        pid = (pid_t)strtol(name_end + strlen(") S "), NULL, 10);
    }
    return 0;
}

/* Returns the launcher if it, and not the user, bound this rank. Otherwise returns 0. */
static pid_t find_binding_launcher(void)
{
    /* Only Open MPI 4, which sets the first of these, records whether it bound the rank. */
    if (getenv("OMPI_MCA_orte_hnp_uri") && !getenv("OMPI_MCA_orte_bound_at_launch"))
        return 0;
    pid_t launcher = getenv("OMPI_COMM_WORLD_SIZE") ? find_launcher() : 0;
    if (!launcher)
        return 0;
    char folder[32], command_line[4096] = "";
    snprintf(folder, sizeof folder, "/proc/%d", (int)launcher);
    file_read_text_in(folder, "cmdline", command_line, sizeof command_line);
    bool rebinds = memmem(command_line, sizeof command_line, "taskset", sizeof "taskset") ||
                   memmem(command_line, sizeof command_line, "numactl", sizeof "numactl");
    return rebinds ? 0 : launcher;
}

/* The launcher's affinity shows which cores the user's taskset, cpuset or allocation allows. */
static void write_advice(struct placement *p, const struct core_share *shares, int ranks,
                         bool auto_threads)
{
    hwloc_bitmap_t usable = hwloc_bitmap_alloc();
    pid_t launcher = find_binding_launcher();
    int idle = 0;
    if (usable && launcher && hwloc_get_proc_cpubind(p->topology, launcher, usable, 0) == 0)
        idle = core_share_idle_cores(p->topology, shares, ranks, usable);
    hwloc_bitmap_free(usable);
    if (idle > 0)
        snprintf(p->advice, sizeof p->advice,
                 "mpirun bound each rank to one core, so %d %s idle on this node: start with "
                 "`mpirun --bind-to none`%s, and Prong shares the cores among the ranks",
                 idle, idle == 1 ? "core stays" : "cores stay",
                 auto_threads ? "" : " and `--set threads=auto`");
}

static int read_report(const struct placement *p, const struct rank_report *report,
                       struct core_share *share)
{
    share->limits = report->limits;
    share->inherited = hwloc_bitmap_alloc();
    share->cpus = hwloc_bitmap_alloc();
    if (!share->inherited || !share->cpus)
        return -1;
    for (unsigned word = 0; word < MASK_WORDS; word++)
        if (hwloc_bitmap_set_ith_ulong(share->inherited, word, report->inherited[word]) < 0)
            return -1;
    hwloc_const_bitmap_t known = hwloc_topology_get_topology_cpuset(p->topology);
    if (hwloc_bitmap_and(share->inherited, share->inherited, known) < 0)
        return -1;
    /* A rank in a container with other CPU numbers counts as unbound. */
    return hwloc_bitmap_iszero(share->inherited) ? hwloc_bitmap_copy(share->inherited, known) : 0;
}

static int take_share(struct placement *p, const struct rank_report *reports, int ranks, int rank,
                      struct prong_error *err)
{
    struct core_share *shares = calloc((size_t)ranks, sizeof *shares);
    if (!shares)
        return fail_memory(err);
    bool failed = false;
    for (int i = 0; i < ranks && !failed; i++)
        failed = read_report(p, &reports[i], &shares[i]) < 0;
    failed = failed || core_share_divide(p->topology, shares, ranks, err) < 0 ||
             hwloc_bitmap_copy(p->cpus, shares[rank].cpus) < 0 ||
             hwloc_bitmap_list_asprintf(&p->cpu_list, p->cpus) < 0;
    if (!failed) {
        if (p->local_rank == 0)
            write_advice(p, shares, ranks, p->threads <= 0);
        p->auto_threads = shares[rank].auto_threads;
        if (p->threads <= 0)
            p->threads = p->auto_threads;
        p->bound = hwloc_set_cpubind(p->topology, p->cpus, HWLOC_CPUBIND_THREAD) == 0;
    }
    for (int i = 0; i < ranks; i++) {
        hwloc_bitmap_free(shares[i].inherited);
        hwloc_bitmap_free(shares[i].cpus);
    }
    free(shares);
    return failed ? fail_memory(err) : 0;
}

struct placement *placement_create(MPI_Comm comm, int threads, struct prong_error *err)
{
    MPI_Comm node;
    int rank = 0, ranks = 1;
    MPI_Comm_split_type(comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_rank(node, &rank);
    MPI_Comm_size(node, &ranks);

    struct rank_report local = {0};
    struct placement *p = calloc(1, sizeof *p);
    struct rank_report *reports = calloc((size_t)ranks, sizeof *reports);
    int status = p && reports ? inspect_rank(p, &local, err) : fail_memory(err);
    int all_ready = status == 0;
    MPI_Allreduce(MPI_IN_PLACE, &all_ready, 1, MPI_INT, MPI_LAND, node);
    if (all_ready)
        MPI_Allgather(&local, sizeof local, MPI_BYTE, reports, sizeof local, MPI_BYTE, node);
    MPI_Comm_free(&node);

    if (status == 0) {
        p->threads = threads;
        p->local_rank = rank;
        /* If another rank of the node failed, this one continues alone, so that the user sees that
         * rank's error. */
        status =
            all_ready ? take_share(p, reports, ranks, rank, err) : take_share(p, &local, 1, 0, err);
    }
    free(reports);
    if (status < 0) {
        placement_destroy(p);
        return NULL;
    }
    return p;
}

void placement_destroy(struct placement *placement)
{
    if (!placement)
        return;
    if (placement->bound)
        hwloc_set_cpubind(placement->topology, placement->inherited, HWLOC_CPUBIND_THREAD);
    if (placement->topology)
        hwloc_topology_destroy(placement->topology);
    hwloc_bitmap_free(placement->inherited);
    hwloc_bitmap_free(placement->cpus);
    free(placement->cpu_list);
    free(placement);
}

bool placement_has_spare_cpu(const struct placement *placement)
{
    return placement->threads < placement->auto_threads;
}

int placement_threads(const struct placement *placement)
{
    return placement->threads;
}

int placement_local_rank(const struct placement *placement)
{
    return placement->local_rank;
}

void placement_bind_worker(const struct placement *placement, int worker)
{
    hwloc_bitmap_t cpus = hwloc_bitmap_alloc();
    if (cpus && core_share_worker_cpus(placement->topology, placement->cpus, placement->threads,
                                       worker, cpus) == 0)
        hwloc_set_cpubind(placement->topology, cpus, HWLOC_CPUBIND_THREAD);
    hwloc_bitmap_free(cpus);
}

/* Reads sysfs as hwloc's GPU helpers do, because a topology with I/O devices is slow to load. */
int placement_locality(const struct placement *placement, const char *bus_id)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "/sys/bus/pci/devices/%s/local_cpus", bus_id);
    hwloc_bitmap_t local = hwloc_bitmap_alloc();
    int locality = 0;
    if (local && hwloc_linux_read_path_as_cpumask(path, local) == 0 &&
        hwloc_bitmap_and(local, local, placement->cpus) == 0)
        locality = 100 * hwloc_bitmap_weight(local) / hwloc_bitmap_weight(placement->cpus);
    hwloc_bitmap_free(local);
    return locality;
}

const char *placement_cpus(const struct placement *placement)
{
    return placement->cpu_list;
}

const char *placement_advice(const struct placement *placement)
{
    return placement->advice[0] ? placement->advice : NULL;
}
