#include "src/engine/plan_choice.h"

#include "src/engine/cost_model.h"
#include "src/engine/strip_size.h"

static const double seconds_at_start = 0.15;

int plan_measure_cuts(struct device_costs *costs, struct accelerator *accelerator,
                      const struct job *job, const struct dataset *dataset,
                      const struct kernels *kernels, double seconds, struct prong_error *err)
{
    struct accelerator_cost cost;
    /* Warms the page cache, so that the first cut does not pay for reading the samples of all. */
    if (accelerator_measure(accelerator, &job->pipeline, dataset, kernels, CUT_BEFORE_DECODE,
                            seconds, &cost, err) < 0)
        return -1;
    for (enum cut cut = CUT_BEFORE_DECODE; cut < CUT_COUNT; cut++) {
        if (job->plan.cut != CUT_AUTO && job->plan.cut != cut)
            continue;
        if (accelerator_measure(accelerator, &job->pipeline, dataset, kernels, cut, seconds, &cost,
                                err) < 0)
            return -1;
        costs->gpu[cut].host = cost.host_seconds;
        costs->gpu[cut].device = cost.device_seconds;
    }
    return 0;
}

static bool has_choice(const struct job *job)
{
    if (job->accelerator == ACCELERATOR_AUTO)
        return true;
    /* The emulation is there to test the kernels, and would be quickest where it skips them. */
    return job->plan.cut == CUT_AUTO &&
           (job->accelerator == ACCELERATOR_GPU || job->plan.goal == GOAL_ENERGY);
}

bool plan_choose(struct job *job, const struct dataset *dataset, const struct kernels *kernels,
                 int threads, struct accelerator *accelerator)
{
    job->pipeline.strip_bytes = strips_choose(job, dataset, kernels);
    struct cost_model model;
    struct device_costs costs = {.threads = threads};
    struct prong_error ignored;
    if (!accelerator || !has_choice(job) ||
        cost_model_fit(&model, &job->pipeline, dataset, kernels, false, seconds_at_start,
                       &ignored) < 0 ||
        plan_measure_cuts(&costs, accelerator, job, dataset, kernels, seconds_at_start, &ignored) <
            0)
        return true;
    costs.cpu = model.total;
    struct device_split split = device_split_choose(&costs, job);
    if (split.uses_gpu)
        accelerator_set_cut(accelerator, split.cut);
    return split.uses_gpu;
}
