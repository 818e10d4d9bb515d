#include "src/config/node.h"

#include "src/base/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct node *node_add(struct node *parent, const char *key, const char *origin, int line,
                      struct prong_error *err)
{
    struct node *node = calloc(1, sizeof *node);
    char *key_copy = key ? strdup(key) : NULL;
    if (!node || (key && !key_copy)) {
        free(node);
        free(key_copy);
        (void)fail_memory(err);
        return NULL;
    }
    *node = (struct node){.key = key_copy, .parent = parent, .origin = origin, .line = line};
    if (parent) {
        struct node **end = &parent->first;
        while (*end)
            end = &(*end)->next;
        *end = node;
    }
    return node;
}

void node_clear(struct node *node)
{
    while (node->first) {
        struct node *child = node->first;
        node->first = child->next;
        node_free(child);
    }
    free(node->text);
    node->text = NULL;
    node->kind = NODE_NULL;
    node->is_quoted = false;
}

void node_free(struct node *node)
{
    if (!node)
        return;
    node_clear(node);
    free(node->key);
    free(node);
}

void node_remove(struct node *node)
{
    if (!node)
        return;
    struct node **link = &node->parent->first;
    while (*link != node)
        link = &(*link)->next;
    *link = node->next;
    node_free(node);
}

struct node *node_copy(const struct node *node, struct prong_error *err)
{
    struct node *copy = node_add(NULL, node->key, node->origin, node->line, err);
    if (!copy)
        return NULL;
    copy->kind = node->kind;
    copy->is_quoted = node->is_quoted;
    copy->parent = node->parent;
    int result = node->text && !(copy->text = strdup(node->text)) ? fail_memory(err) : 0;
    struct node **end = &copy->first;
    for (const struct node *child = node->first; result == 0 && child; child = child->next) {
        if (!(*end = node_copy(child, err))) {
            result = -1;
            break;
        }
        (*end)->parent = copy;
        end = &(*end)->next;
    }
    if (result == 0)
        return copy;
    node_free(copy);
    return NULL;
}

struct node *node_find(const struct node *map, const char *key)
{
    for (struct node *child = map->first; child; child = child->next)
        if (child->key && strcmp(child->key, key) == 0)
            return child;
    return NULL;
}

int node_count(const struct node *parent)
{
    int count = 0;
    for (const struct node *child = parent->first; child; child = child->next)
        count++;
    return count;
}

static void append_keys(char *keys, size_t size, const struct node *node)
{
    if (node->parent)
        append_keys(keys, size, node->parent);
    if (node->key)
        text_append(keys, size, "%s%s", *keys ? "." : "", node->key);
}

void node_add_location(const struct node *node, struct prong_error *err)
{
    char keys[256] = "";
    append_keys(keys, sizeof keys, node);
    if (*keys)
        error_add_context(err, "%s", keys);
    if (node->line)
        error_add_context(err, "%s:%d", node->origin, node->line);
    else
        error_add_context(err, "--set %s", node->origin);
}

static int expand_home(struct node *node, struct prong_error *err)
{
    const char *home = getenv("HOME");
    if (!home || !node->text || strncmp(node->text, "~/", 2) != 0)
        return 0;
    char *expanded;
    if (asprintf(&expanded, "%s%s", home, node->text + 1) < 0)
        return fail_memory(err);
    free(node->text);
    node->text = expanded;
    return 0;
}

int node_expand_home(struct node *tree, const char *section, const char *key,
                     struct prong_error *err)
{
    const struct node *map = node_find(tree, section);
    struct node *node = map ? node_find(map, key) : NULL;
    if (!node || node->kind != NODE_LIST)
        return node ? expand_home(node, err) : 0;
    for (struct node *item = node->first; item; item = item->next)
        if (expand_home(item, err) < 0)
            return -1;
    return 0;
}
