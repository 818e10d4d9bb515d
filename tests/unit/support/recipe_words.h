/* Recipes for builds that have no YAML library. */
#ifndef PRONG_TESTS_RECIPE_WORDS_H
#define PRONG_TESTS_RECIPE_WORDS_H

#include "src/config/node.h"

/* Each word is an op, or an argument of the last one: "resize size=9,12 invert". Exits if memory
 * runs out. */
struct node *recipe_from_words(const char *text);

#endif
