/* Finds and opens the accelerator that a job allows. */
#ifndef PRONG_ENGINE_JOB_ACCELERATOR_H
#define PRONG_ENGINE_JOB_ACCELERATOR_H

#include "io/dataset/dataset.h"
#include "src/engine/job.h"
#include "src/gpu/accelerator.h"

/* The message of a failure of these two is a clause that says what is missing. Only a job that
 * is bound to the float path needs `dataset` to be open. */
int job_find_gpus(const struct job *job, const struct gpu_search *search,
                  struct gpu_device_list *found, struct prong_error *err);
struct accelerator *job_open_gpu(const struct job *job, const struct dataset *dataset,
                                 const struct gpu_device_list *found, int device,
                                 const struct kernels *kernels, int threads,
                                 struct prong_error *err);

/* What the library opens the device with. `job_open_gpu` is for the commands. */
struct accelerator_config job_gpu_config(const struct job *job, const struct dataset *dataset,
                                         const struct kernels *kernels, int threads);

/* For a batch whose destination is on a GPU that has failed. Adds the way out to the message. */
int job_fail_with_gpu(struct prong_error *err);

/* For a job that has got no accelerator, for the reason `why`. Fails if it requires one. */
int job_check_without_gpu(const struct job *job, const struct prong_error *why,
                          struct prong_error *err);

#endif
