/* Builds the tree of a job from YAML and from --set arguments. */
#ifndef PRONG_CONFIG_YAML_TREE_H
#define PRONG_CONFIG_YAML_TREE_H

#include "src/config/node.h"

#include <stddef.h>

enum { JOB_MAX_BYTES = 1 << 20, JOB_MAX_NODES = 10000, JOB_MAX_DEPTH = 32 };

/* `name` is for messages, and must outlive the tree. */
struct node *yaml_tree_parse(const char *name, const void *text, size_t size,
                             struct prong_error *err);

/* Applies "dotted.key=value", which must outlive the tree. An item of a list is named by its
 * number, from 0, or by its op. */
int yaml_tree_set(struct node *root, const char *assignment, struct prong_error *err);

#endif
