/* Prints a sample's plan for a person. */
#ifndef PRONG_CLI_SHOW_STAGES_H
#define PRONG_CLI_SHOW_STAGES_H

#include "src/engine/sampler.h"

/* Shows the one of the first samples that has the most steps, with the rule behind each stage. */
int show_stages(FILE *stream, struct sampler *sampler, int64_t epoch, struct prong_error *err);

#endif
