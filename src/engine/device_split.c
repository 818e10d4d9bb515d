#include "src/engine/device_split.h"

static double rate_of(struct division division)
{
    return division.cpu_rate + division.gpu_rate;
}

static struct division cores_alone(const struct device_costs *costs, const struct watts *watts)
{
    double rate = costs->threads / costs->cpu;
    return (struct division){.cpu_rate = rate,
                             .joules = (watts->node + costs->threads * watts->core) / rate};
}

struct division division_with_gpu(const struct device_costs *costs, const struct watts *watts,
                                  enum cut cut)
{
    double host = costs->gpu[cut].host, device = costs->gpu[cut].device;
    double fed = MIN(1 / device, costs->threads / host);
    struct division division = {.uses_gpu = true,
                                .cut = cut,
                                .cpu_rate = MAX(costs->threads - fed * host, 0) / costs->cpu,
                                .gpu_rate = fed};
    division.joules = (watts->node + costs->threads * watts->core + fed * device * watts->gpu) /
                      rate_of(division);
    return division;
}

struct division division_choose(const struct device_costs *costs, const struct job *job)
{
    struct division best = cores_alone(costs, &job->watts);
    for (enum cut cut = CUT_BEFORE_DECODE; cut < CUT_COUNT; cut++) {
        if (costs->gpu[cut].device == 0 || (job->plan.cut != CUT_AUTO && job->plan.cut != cut))
            continue;
        struct division other = division_with_gpu(costs, &job->watts, cut);
        bool is_better = job->plan.goal == GOAL_ENERGY ? other.joules < best.joules
                                                       : rate_of(other) > rate_of(best);
        if (is_better || (!best.uses_gpu && job->accelerator != ACCELERATOR_AUTO))
            best = other;
    }
    return best;
}
