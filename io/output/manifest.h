/* manifest.json: what an output folder holds, and the job that it belongs to. */
#ifndef PRONG_IO_OUTPUT_MANIFEST_H
#define PRONG_IO_OUTPUT_MANIFEST_H

#include "io/dataset/dataset.h"
#include "io/output/json.h"
#include "src/engine/phases.h"
#include "src/sched/schedule.h"

#define MANIFEST_FILE "manifest.json"

/* `content` is the dataset's stamp, or 0. Returns NULL if memory runs out. */
json_t *manifest_make(const struct phases *phases, const struct dataset *dataset, uint64_t content,
                      const struct schedule *schedule);

/* Reads the manifest of an output folder, and the schedule that it states. */
json_t *manifest_load(const char *output, struct schedule *schedule, struct prong_error *err);

/* Removes the content stamp, so that the next run resumes although images have changed. */
void manifest_forget_content(const char *output);

#endif
