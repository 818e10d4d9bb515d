/* Checks a rank's cores, their instruction set, and the GPU. */
#include "src/cli/doctor/doctor.h"

#include "mpi/agree.h"
#include "src/gpu/accelerator.h"

#include <sched.h>
#include <string.h>

static void check_binding(struct doctor *doctor)
{
    const struct placement *placement = doctor->rank.placement;
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    sched_getaffinity(0, sizeof cpus, &cpus);
    int workers = placement_threads(placement), ranks = comm_size(doctor->node);
    MPI_Allreduce(MPI_IN_PLACE, &cpus, sizeof cpus, MPI_BYTE, MPI_BOR, doctor->node);
    MPI_Allreduce(MPI_IN_PLACE, &workers, 1, MPI_INT, MPI_SUM, doctor->node);
    int cpu_count = CPU_COUNT(&cpus);
    const char *advice = "";
    if (cpu_count && workers > cpu_count)
        advice = ranks > cpu_count ? ". Start fewer ranks, or ask for more CPUs"
                                   : ". Set threads to auto, or ask for more CPUs";
    else if (workers < cpu_count && !doctor->rank.job->threads)
        advice = ". A CPU quota or Slurm's --cpus-per-task holds the workers down";
    findings_add(
        &doctor->findings, cpu_count && workers > cpu_count ? SEVERITY_WARNING : SEVERITY_OK,
        "on the node, ranks: %d, workers: %d, CPUs: %d%s", ranks, workers, cpu_count, advice);
    advice = placement_advice(placement);
    findings_add(&doctor->findings, advice ? SEVERITY_WARNING : SEVERITY_NONE, "%s",
                 advice ? advice : "");
}

static bool check_kernels(struct doctor *doctor)
{
    struct findings *findings = &doctor->findings;
    struct kernels *chosen = &doctor->rank.kernels, best;
    struct prong_error err;
    enum severity worst;
    kernels_select(&best, kernels_isa_count() - 1);
    if (kernels_from_environment(chosen, &err) < 0)
        worst = findings_add(findings, SEVERITY_PROBLEM, "%s", err.text);
    else if (strcmp(chosen->isa, best.isa) != 0)
        worst = findings_add(findings, SEVERITY_WARNING,
                             "PRONG_SIMD forces the %s kernels. Unset it to get the faster %s ones",
                             chosen->isa, best.isa);
    else if (kernels_isa_count() == 1)
        worst =
            findings_add(findings, SEVERITY_WARNING,
                         "this processor runs only the plain C kernels, which are several times "
                         "slower. Choose nodes, or a virtual machine's CPU type, with AVX2");
    else
        worst =
            findings_add(findings, SEVERITY_OK, "%s, the best that this processor runs", best.isa);
    return worst < SEVERITY_PROBLEM;
}

bool doctor_check_processors(struct doctor *doctor)
{
    struct rank *rank = &doctor->rank;
    struct prong_error err = {0};
    findings_begin_topic(&doctor->findings, "binding", doctor->timeout);
    rank->placement = placement_create(rank->comm, (int)rank->job->threads, &err);
    if (findings_add(&doctor->findings, rank->placement ? SEVERITY_NONE : SEVERITY_PROBLEM, "%s",
                     err.text) == SEVERITY_PROBLEM)
        return false;
    check_binding(doctor);
    findings_begin_topic(&doctor->findings, "simd", doctor->timeout);
    if (!check_kernels(doctor))
        kernels_select(&rank->kernels, 0);
    return true;
}

void doctor_check_gpu(struct doctor *doctor)
{
    struct findings *findings = &doctor->findings;
    struct rank *rank = &doctor->rank;
    const char *why_not = rank->why_no_accelerator.text;
    struct prong_error err;
    findings_begin_topic(findings, "gpu", doctor->timeout);
    if (rank_open_accelerator(rank, &err) < 0)
        findings_add(findings, SEVERITY_PROBLEM, "%s", err.text);
    else if (rank->accelerator && rank->job->accelerator == ACCELERATOR_EMULATED)
        findings_add(findings, SEVERITY_WARNING,
                     "emulated, which is slow. Outside of tests, set accelerator to auto");
    else if (rank->accelerator)
        findings_add(findings, SEVERITY_OK, "%s (%s) opens, and runs the kernels",
                     rank->accelerator->backend->name, rank->accelerator->device.name);
    else if (!*why_not)
        findings_add(findings, SEVERITY_OK, "none, as the job asks");
    else if (strstr(why_not, "has no GPU driver"))
        findings_add(findings, SEVERITY_OK, "none, as %s", why_not);
    else
        findings_add(
            findings, SEVERITY_WARNING,
            "none, as %s. Ask Slurm for GPUs and load their runtime, or set accelerator to "
            "none",
            why_not);
}
