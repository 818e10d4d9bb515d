#include "src/engine/plan_choice.h"

#include "src/engine/cost_model.h"
#include "src/engine/self_test.h"
#include "src/engine/strip_size.h"

#include <stdlib.h>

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
    /* All cuts are the same for arrays. */
    enum cut only = job->plan.cut == CUT_AUTO && job->pipeline.store.is_array ? CUT_BEFORE_DECODE
                                                                              : job->plan.cut;
    for (enum cut cut = CUT_BEFORE_DECODE; cut < CUT_COUNT; cut++) {
        if (only != CUT_AUTO && only != cut)
            continue;
        if (accelerator_measure(accelerator, &job->pipeline, dataset, kernels, cut, seconds, &cost,
                                err) < 0)
            return -1;
        costs->gpu[cut].host = cost.host_seconds;
        costs->gpu[cut].feeder = cost.feeder_seconds;
        costs->gpu[cut].device = cost.device_seconds;
    }
    return 0;
}

static bool has_choice(const struct job *job, const struct accelerator *accelerator)
{
    /* The emulation is there to test the kernels, and would be quickest where it skips them. */
    if (job->accelerator == ACCELERATOR_EMULATED)
        return job->plan.cut == CUT_AUTO && job->plan.goal == GOAL_ENERGY;
    return job->accelerator == ACCELERATOR_AUTO || job->plan.cut == CUT_AUTO ||
           accelerator->config.threads > 1;
}

/* No emulated device is fast, so a test may give the microseconds of a sample on a core, on a
 * feeder and on the device. */
static bool read_test_costs(struct device_costs *costs, enum cut cut)
{
    char *text = getenv("PRONG_TEST_GPU_COSTS");
    if (!text)
        return false;
    costs->cpu = strtod(text, &text) * 1e-6;
    costs->gpu[cut].host = costs->gpu[cut].feeder = strtod(text, &text) * 1e-6;
    costs->gpu[cut].device = strtod(text, &text) * 1e-6;
    return true;
}

/* Returns whether there are costs to choose by. */
static bool find_costs(struct device_costs *costs, const struct job *job,
                       const struct dataset *dataset, const struct kernels *kernels,
                       struct accelerator *accelerator, const struct cross_check *check)
{
    struct cost_model model;
    struct prong_error why;
    if (read_test_costs(costs, accelerator->cut))
        return true;
    if (!has_choice(job, accelerator) ||
        cost_model_fit(&model, &job->pipeline, dataset, kernels, false, seconds_at_start, &why) < 0)
        return false;
    costs->cpu = model.total;
    if (plan_measure_cuts(costs, accelerator, job, dataset, kernels, seconds_at_start, &why) == 0) {
        /* Whichever device makes an image, the host makes its targets. */
        for (enum cut cut = CUT_BEFORE_DECODE; cut < CUT_COUNT; cut++)
            costs->gpu[cut].host += model.seconds[WORK_TARGETS];
        return true;
    }
    if (why.code == PRONG_ERROR_ACCELERATOR)
        cross_check_disable(check, accelerator, &why);
    return false;
}

static void apply_split(struct plan_choice *choice, struct device_split split,
                        struct accelerator *accelerator, const struct cross_check *check)
{
    struct prong_error why;
    choice->drops_accelerator = !split.uses_gpu;
    if (!split.uses_gpu)
        return;
    choice->spares_cores = split.gpu_suffices && accelerator->expects_gpu_destinations;
    accelerator_set_cut(accelerator, split.cut);
    if (split.feeders != accelerator->context_count &&
        accelerator_set_contexts(accelerator, split.feeders, &why) < 0)
        cross_check_disable(check, accelerator, &why);
}

int plan_choose(struct plan_choice *choice, struct job *job, const struct dataset *dataset,
                const struct kernels *kernels, struct accelerator *accelerator,
                struct cross_check *check, struct prong_error *err)
{
    *choice = (struct plan_choice){0};
    job->pipeline.strip_bytes = strips_choose(job, dataset, kernels);
    if (!accelerator || accelerator->failed)
        return 0;
    struct device_costs costs = {.threads = accelerator->config.threads};
    if (find_costs(&costs, job, dataset, kernels, accelerator, check))
        apply_split(choice, device_split_choose(&costs, job), accelerator, check);
    bool is_used = !choice->drops_accelerator && !accelerator->failed;
    if (!is_used || accelerator->cut != CUT_BEFORE_DECODE)
        accelerator_drop_pack(accelerator, dataset->pack);
    if (!is_used)
        return 0;
    int result = self_test_run(check, accelerator, &job->pipeline, dataset, kernels, err);
    if (accelerator->failed)
        accelerator_drop_pack(accelerator, dataset->pack);
    return result;
}
