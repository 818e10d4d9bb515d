/* Which path a job's samples take: the ordinary one, for uint8 images, or the float path. Only the
 * open dataset decides that, so the recipe is read for both, and has to suit one of them. */
#ifndef PRONG_ENGINE_ARRAY_JOB_H
#define PRONG_ENGINE_ARRAY_JOB_H

#include "io/dataset/dataset.h"
#include "src/engine/job.h"

/* Reads the recipe for the float path. `image_error` says why it does not suit images, or is NULL.
 * Fails if it suits neither. If it suits only arrays, `pipeline.recipe` is left with no ops. */
int job_read_array_recipe(struct job *job, const struct prong_error *image_error,
                          struct prong_error *err);

/* A guess from the job alone. It may only decide which error is shown, and when. */
bool job_names_arrays(const struct job *job);

bool job_takes_float_path(const struct job *job, const struct dataset *dataset);

/* For a job that does not take it. Fails unless its recipe suits images. */
int job_check_image_recipe(const struct job *job, struct prong_error *err);

/* For one that does. Checks the job against the dataset, and lays out its store. */
int job_bind_arrays(struct job *job, const struct dataset *dataset, struct target_kinds targets,
                    struct prong_error *err);

/* Warns if the default output.dtype of a bound job rounds values that its recipe only moves, or if
 * the recipe seems to expect values from 0 to 1. */
void job_warn_of_values(const struct job *job, const struct logger *log);

#endif
