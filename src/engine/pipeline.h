/* The part of a job that workers need. With an epoch and a position, it decides a sample. */
#ifndef PRONG_ENGINE_PIPELINE_H
#define PRONG_ENGINE_PIPELINE_H

#include "io/dataset/settings.h"
#include "src/engine/order_settings.h"
#include "src/recipe/array/recipe.h"
#include "src/recipe/store.h"

struct pipeline {
    struct dataset_settings dataset;
    int64_t seed;
    bool shuffle;
    int64_t repeats; /* consecutive positions that show one image */
    struct sampling sampling;
    struct buckets buckets;
    struct order *order;  /* for order.h; NULL without either */
    struct recipe recipe; /* as the job has it; `order_recipe_at` is the one to draw from */
    struct array_recipe array_recipe; /* in its place, where the store `is_array` */
    struct store store;

    /* How the recipe is carried out. None changes a byte. */
    bool fuses, omits_hashes;
    size_t strip_bytes; /* a default until the cost model has chosen; 0 for no strips */
};

#endif
