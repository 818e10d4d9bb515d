/* The float path of a sampler. sampler.c calls these for a store that `is_array`. */
#ifndef PRONG_ENGINE_ARRAY_SAMPLE_H
#define PRONG_ENGINE_ARRAY_SAMPLE_H

#include "src/engine/sampler.h"

/* Opens the input of the sample `metadata.id`, and draws its steps for `key`. */
int array_sample_choose(struct sampler *sampler, struct prong_error *err);

/* Opens the array of one view of the chosen sample, and says how it is stored. */
struct array_source *array_sample_open_view(struct sampler *sampler, int view,
                                            struct array_form *form, struct prong_error *err);

/* The first writes what a GPU does. The second writes any mask, and sets the hash. */
int array_sample_render_views(struct sampler *sampler, struct sample_places places,
                              struct prong_error *err);
int array_sample_finish(struct sampler *sampler, struct sample_places places,
                        struct prong_error *err);

/* Returns -1. Puts the sample's path before a complaint of the renderer's; a source's has it. */
int array_sample_fail(const struct sampler *sampler, struct prong_error *err);

#endif
