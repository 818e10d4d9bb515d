/* A recipe and its store, read from one line of text, for builds that have no YAML library and no
 * files of weights. */
#ifndef PRONG_TESTS_GPU_WORD_JOB_H
#define PRONG_TESTS_GPU_WORD_JOB_H

#include "src/config/attachments.h"
#include "src/recipe/plan.h"
#include "src/recipe/store.h"

enum { MAX_RECIPE_TEXT = 4096 };

struct word_job {
    struct node *ops;
    struct attachments files;
    struct recipe recipe;
    struct store store;
};

/* The words are those of `recipe_from_words`, and also:
 *   "2: resize size=9,9 | 1: invert ..."   kinds of view, each with its count
 *   "random_apply p=0.5 invert"            holds the one op that follows it
 *   "weights=8x3x5x5 bias=8"               seeded arrays of those shapes
 * Free the job after a failure too. */
int word_job_read(struct word_job *job, const char *words, enum dtype dtype, enum layout layout,
                  struct prong_error *err);
void word_job_free(struct word_job *job);

/* Draws all the views of a sample, and compiles them. */
int word_job_plan(const struct word_job *job, struct sample_key key, struct extent image,
                  bool fuses, struct plan *plan, struct prong_error *err);

#endif
