/* Chooses among a job's legal plans, by measuring on this node. No choice changes a byte, so each
 * rank chooses for itself. */
#ifndef PRONG_ENGINE_PLAN_CHOICE_H
#define PRONG_ENGINE_PLAN_CHOICE_H

#include "src/engine/device_split.h"
#include "src/engine/gpu_cost.h"
#include "src/engine/job.h"

/* Fills `costs->gpu` for each cut that the job allows, in about `seconds` each. */
int plan_measure_cuts(struct device_costs *costs, struct accelerator *accelerator,
                      const struct job *job, const struct dataset *dataset,
                      const struct kernels *kernels, double seconds, struct prong_error *err);

#define PLAN_WITHOUT_ACCELERATOR \
    "the job measured better without it; set accelerator to gpu to use it all the same"

/* Call it before the workers start. Sets the job's strips, and the cut of the accelerator, which
 * may be NULL. Returns false if the job is better off without that accelerator. If a measurement
 * fails, the defaults stay, and the workers report the fault when they meet it. */
bool plan_choose(struct job *job, const struct dataset *dataset, const struct kernels *kernels,
                 int threads, struct accelerator *accelerator);

#endif
