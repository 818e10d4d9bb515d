#include "tests/unit/support/recipe_words.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct node *add_node(struct node *parent, const char *key, enum node_kind kind,
                             const char *text)
{
    struct prong_error err;
    struct node *node = node_add(parent, key, "the recipes", 1, &err);
    if (!node)
        exit(EXIT_FAILURE);
    node->kind = kind;
    node->text = text ? strdup(text) : NULL;
    return node;
}

struct node *recipe_from_words(const char *text)
{
    char copy[1024], *words = copy;
    snprintf(copy, sizeof copy, "%s", text);
    struct node *list = add_node(NULL, NULL, NODE_LIST, NULL), *op = list;
    while (words && *words) {
        char *values = strsep(&words, " "), *name = strsep(&values, "=");
        if (!values) {
            op = add_node(add_node(list, NULL, NODE_MAP, NULL), name, NODE_MAP, NULL);
        } else if (!strchr(values, ',')) {
            add_node(op, name, NODE_SCALAR, values);
        } else {
            struct node *numbers = add_node(op, name, NODE_LIST, NULL);
            while (values)
                add_node(numbers, NULL, NODE_SCALAR, strsep(&values, ","));
        }
    }
    return list;
}
