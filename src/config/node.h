/* A job as a tree of text, in which every value remembers where the user wrote it. */
#ifndef PRONG_CONFIG_NODE_H
#define PRONG_CONFIG_NODE_H

#include "src/base/error.h"

enum node_kind { NODE_NULL, NODE_SCALAR, NODE_LIST, NODE_MAP };

struct node {
    enum node_kind kind;
    char *key;  /* set in the children of a map */
    char *text; /* a scalar's value, and the raw text of any value given by --set */
    bool is_quoted;
    struct node *parent, *first, *next;
    const char *origin; /* a file name or a --set argument, which outlives the tree */
    int line;           /* 0 for --set */
};

/* Adds a null node as the last child of `parent`, which may be NULL. Copies `key`, if any. */
struct node *node_add(struct node *parent, const char *key, const char *origin, int line,
                      struct prong_error *err);

/* Makes the node null, freeing all below it. */
void node_clear(struct node *node);

/* Frees a root. Accepts NULL. */
void node_free(struct node *node);

/* Takes the node out of its parent, and frees it. Accepts NULL. */
void node_remove(struct node *node);

/* A deep copy, to free as a root. It has the same `parent`, for messages, but is not its child. */
struct node *node_copy(const struct node *node, struct prong_error *err);

struct node *node_find(const struct node *map, const char *key);
int node_count(const struct node *parent);

/* Expands a leading "~/" in the value of section.key, or in each item of that. No shell does that
 * for a job file, or for "--set key=~/x". */
int node_expand_home(struct node *tree, const char *section, const char *key,
                     struct prong_error *err);

/* Puts the node's location before the message: "job.yaml:7: output.dtype: ". */
void node_add_location(const struct node *node, struct prong_error *err);

#define fail_at(node, err, ...) \
    (error_set(err, PRONG_ERROR_OTHER, __VA_ARGS__), node_add_location(node, err), error_result())

#endif
