/* The part of `prong plan` that shows how a sample of the float path is made. */
#ifndef PRONG_CLI_SHOW_PASSES_H
#define PRONG_CLI_SHOW_PASSES_H

#include "src/engine/sampler.h"

int show_passes(FILE *stream, struct sampler *sampler, int64_t epoch, struct prong_error *err);

#endif
