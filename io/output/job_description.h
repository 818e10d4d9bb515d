/* A job and its samples, as the manifest gives them. */
#ifndef PRONG_IO_OUTPUT_JOB_DESCRIPTION_H
#define PRONG_IO_OUTPUT_JOB_DESCRIPTION_H

#include "io/pack/field_table.h"
#include "src/engine/phases.h"

#include <jansson.h>

/* The keys as a job file would give them, with the defaults filled in. */
json_t *describe_job(const struct job *job);

json_t *describe_images(const struct phases *phases);

/* Adds "fields", "targets" and "order" to a manifest, each only if the job has any. The job must
 * be bound to its dataset. Fails if memory runs out. */
int describe_additions(json_t *manifest, const struct pipeline *pipeline,
                       const struct field_table *fields);

#endif
