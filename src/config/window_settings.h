/* The keys output.window and output.consumers of a job. */
#ifndef PRONG_CONFIG_WINDOW_SETTINGS_H
#define PRONG_CONFIG_WINDOW_SETTINGS_H

#include "src/config/node.h"

#include <stdint.h>

enum { MAX_CONSUMERS = 64 };

struct window_settings {
    const struct node *size_node, *consumers_node; /* as the job has them, or NULL */
    int64_t segments, bytes;                       /* at most one is set */
    int consumer_count;
    const char *consumers[MAX_CONSUMERS];
};

/* Fills in the rest from the two nodes. */
int window_settings_read(struct window_settings *window, struct prong_error *err);

/* A consumer's name is used as a folder's name, so its characters are restricted. */
bool consumer_name_is_valid(const char *name);

#endif
