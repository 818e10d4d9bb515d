/* Chooses the size of the strips that chains of stencils are cut into. */
#ifndef PRONG_ENGINE_STRIP_SIZE_H
#define PRONG_ENGINE_STRIP_SIZE_H

#include "src/engine/job.h"
#include "src/engine/sampler.h"

/* Returns the job's own size, or else the quickest of a few that suit this core's cache; 0 cuts
 * none. It measures only if the size matters to the job, and then briefly. A sample that fails ends
 * the measurement, and is left for the run to report. */
size_t strips_choose(const struct job *job, const struct dataset *dataset,
                     const struct kernels *kernels);

#endif
