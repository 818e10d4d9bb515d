/* Hands a sampler's chosen sample to a GPU's batch, whichever path it takes. */
#ifndef PRONG_ENGINE_GPU_SAMPLE_H
#define PRONG_ENGINE_GPU_SAMPLE_H

#include "src/engine/sampler.h"
#include "src/gpu/batch_arrays.h"

/* Returns as `batch_add` does. An error names the sample's file. */
int gpu_sample_add(struct sampler *sampler, struct batch_builder *builder, struct prong_error *err);

/* The most that any of a few array samples needs of the device. One that fails is left to its
 * worker. */
struct array_usage gpu_sample_usage(const struct pipeline *pipeline, const struct dataset *dataset,
                                    const struct kernels *kernels);

#endif
