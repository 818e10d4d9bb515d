/* Seeded array samples and recipes for the float path. */
#ifndef PRONG_TESTS_RANDOM_ARRAY_H
#define PRONG_TESTS_RANDOM_ARRAY_H

#include "src/render/array.h"
#include "tests/unit/support/rng.h"

/* Gives an array in chunks, each in an allocation of its own size, so that a sanitizer sees any
 * read outside it. */
struct chunked_array {
    struct memory_array memory;
    int chunk[ARRAY_AXES];
    size_t misalignment;
    struct array_box box;
    int at[ARRAY_AXES];
    bool is_done;
    uint8_t *copy;
    int64_t selected; /* the elements in all boxes so far */
};

/* Starts as zeros. */
struct random_array {
    char words[1024]; /* for `recipe_from_words` */
    struct node *list;
    struct array_recipe recipe;
    struct array_shape shape, result;
    struct element_format format;
    struct array_form form;
    bool channels_last;
    struct buffer elements;
    struct memory_array whole;
    struct chunked_array chunked;
};

/* Reads `words` and checks them against `shape`. */
int random_array_read(struct random_array *array, struct prong_error *err);

/* Draws everything but the elements. The role is never the mask's. */
int random_array_recipe(struct random_array *array, struct rng *rng, struct prong_error *err);

/* Draws the elements, with NaNs, infinities and subnormal numbers, and opens both sources. */
int random_array_elements(struct random_array *array, struct rng *rng, struct prong_error *err);

size_t random_array_result_bytes(const struct random_array *array);

void random_array_free(struct random_array *array);

#endif
