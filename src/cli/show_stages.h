/* Prints the stages of a sample's plan, for prong plan. */
#ifndef PRONG_CLI_SHOW_STAGES_H
#define PRONG_CLI_SHOW_STAGES_H

#include "src/engine/sampler.h"

/* Of the first few samples, shows the one with the most steps, and the rule behind each stage. */
int show_stages(FILE *stream, struct sampler *sampler, int64_t epoch, struct prong_error *err);

#endif
