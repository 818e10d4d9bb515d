#include "src/config/yaml_tree.h"

#include "src/base/numbers.h"
#include "src/config/tuple.h"

#include <stdlib.h>
#include <string.h>
#include <yaml.h>

struct anchor {
    char name[64];
    const struct node *node;
};

struct reader {
    yaml_parser_t parser;
    yaml_event_t event;
    const char *origin;
    bool has_lines;
    int nodes, anchor_count;
    struct anchor anchors[64];
    struct prong_error *err;
};

static int next_event(struct reader *reader)
{
    yaml_event_delete(&reader->event);
    if (yaml_parser_parse(&reader->parser, &reader->event))
        return 0;
    const yaml_parser_t *parser = &reader->parser;
    if (parser->error == YAML_MEMORY_ERROR)
        return fail_memory(reader->err);
    if (parser->error == YAML_READER_ERROR)
        return fail_with(reader->err, "%s: byte %zu: %s; save the job as UTF-8 text",
                         reader->origin, parser->problem_offset, parser->problem);
    return fail_with(reader->err,
                     "%s:%zu: this is not valid YAML: %s %s; check the indentation (spaces, not "
                     "tabs), brackets and quotes",
                     reader->origin, parser->problem_mark.line + 1, parser->problem,
                     parser->context ? parser->context : "here");
}

static struct node *add_child(struct reader *reader, struct node *parent, const char *key,
                              int depth)
{
    if (++reader->nodes > JOB_MAX_NODES || depth > JOB_MAX_DEPTH) {
        (void)fail_at(parent, reader->err, "a job may hold %d values, nested %d deep",
                      JOB_MAX_NODES, JOB_MAX_DEPTH);
        return NULL;
    }
    int line = reader->has_lines ? (int)reader->event.start_mark.line + 1 : 0;
    return node_add(parent, key, reader->origin, line, reader->err);
}

static int set_text(struct node *node, const char *text, struct prong_error *err)
{
    free(node->text);
    node->text = strdup(text);
    return node->text ? 0 : fail_memory(err);
}

static int copy_value(struct reader *reader, struct node *to, const struct node *from, int depth)
{
    to->kind = from->kind;
    to->is_quoted = from->is_quoted;
    if (from->text && set_text(to, from->text, reader->err) < 0)
        return -1;
    for (const struct node *child = from->first; child; child = child->next) {
        struct node *copy = add_child(reader, to, child->key, depth + 1);
        if (!copy || copy_value(reader, copy, child, depth + 1) < 0)
            return -1;
    }
    return 0;
}

static int read_alias(struct reader *reader, struct node *node, int depth)
{
    const char *name = (const char *)reader->event.data.alias.anchor;
    for (int i = reader->anchor_count - 1; name && i >= 0; i--)
        if (strcmp(reader->anchors[i].name, name) == 0)
            return copy_value(reader, node, reader->anchors[i].node, depth);
    return fail_at(node, reader->err, "no anchor &%s comes before this; put text in quotes", name);
}

static bool spells_null(const char *text)
{
    return !*text || !strcmp(text, "~") || !strcasecmp(text, "null") || !strcmp(text, "None");
}

static int read_scalar(struct reader *reader, struct node *node)
{
    const char *text = (const char *)reader->event.data.scalar.value;
    if (!text || strlen(text) != reader->event.data.scalar.length)
        return fail_at(node, reader->err, "remove the NUL character");
    node->is_quoted = reader->event.data.scalar.style != YAML_PLAIN_SCALAR_STYLE;
    if (!node->is_quoted && spells_null(text))
        return 0;
    node->kind = NODE_SCALAR;
    return set_text(node, text, reader->err);
}

static int read_value(struct reader *reader, struct node *node, int depth);

static int read_children(struct reader *reader, struct node *node, enum node_kind kind, int depth)
{
    const yaml_event_t *event = &reader->event;
    node->kind = kind;
    while (next_event(reader) == 0) {
        if (event->type == YAML_SEQUENCE_END_EVENT || event->type == YAML_MAPPING_END_EVENT)
            return 0;
        if (kind == NODE_MAP && event->type != YAML_SCALAR_EVENT)
            return fail_at(node, reader->err, "a key must be a plain word");
        const char *key = kind == NODE_MAP ? (const char *)event->data.scalar.value : NULL;
        const struct node *earlier = key ? node_find(node, key) : NULL;
        struct node *child = add_child(reader, node, key, depth + 1);
        if (!child)
            return -1;
        if (earlier && check_tuple_key(child, reader->err) < 0)
            return -1;
        if (earlier)
            return fail_at(child, reader->err, "this key is given twice; remove one");
        if ((key && next_event(reader) < 0) || read_value(reader, child, depth + 1) < 0)
            return -1;
    }
    return -1;
}

/* Fills `node` from the value that starts at the current event. */
static int read_value(struct reader *reader, struct node *node, int depth)
{
    const yaml_event_t *event = &reader->event;
    if (event->type == YAML_ALIAS_EVENT)
        return read_alias(reader, node, depth);
    bool is_scalar = event->type == YAML_SCALAR_EVENT;
    bool is_map = event->type == YAML_MAPPING_START_EVENT;
    const yaml_char_t *name = is_scalar ? event->data.scalar.anchor
                              : is_map  ? event->data.mapping_start.anchor
                                        : event->data.sequence_start.anchor;
    struct anchor anchor = {.node = node};
    snprintf(anchor.name, sizeof anchor.name, "%s", name ? (const char *)name : "");
    if ((is_scalar ? read_scalar(reader, node)
                   : read_children(reader, node, is_map ? NODE_MAP : NODE_LIST, depth)) < 0)
        return -1;
    /* An anchor is defined only after its value ends, so that no value can contain itself. */
    if (*anchor.name && reader->anchor_count < (int)COUNT_OF(reader->anchors))
        reader->anchors[reader->anchor_count++] = anchor;
    return 0;
}

static int read_stream(struct reader *reader, struct node *node)
{
    for (int documents = 0; next_event(reader) == 0;) {
        if (reader->event.type == YAML_STREAM_END_EVENT)
            return 0;
        if (reader->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        if (documents++)
            return fail_with(reader->err,
                             "%s:%zu: a second document starts here; keep one job "
                             "to a file",
                             reader->origin, reader->event.start_mark.line + 1);
        if (next_event(reader) < 0 || read_value(reader, node, 0) < 0)
            return -1;
    }
    return -1;
}

static int parse_into(struct node *node, const void *text, size_t size, struct prong_error *err)
{
    struct reader reader = {.origin = node->origin, .has_lines = node->line > 0, .err = err};
    if (!yaml_parser_initialize(&reader.parser))
        return fail_memory(err);
    yaml_parser_set_input_string(&reader.parser, text, size);
    int result = read_stream(&reader, node);
    yaml_event_delete(&reader.event);
    yaml_parser_delete(&reader.parser);
    return result;
}

struct node *yaml_tree_parse(const char *name, const void *text, size_t size,
                             struct prong_error *err)
{
    struct node *root = node_add(NULL, NULL, name, 1, err);
    if (root && parse_into(root, text, size, err) < 0) {
        node_free(root);
        return NULL;
    }
    return root;
}

/* An op with no arguments may be a bare name. This makes it a map, so that --set can add some. */
static struct node *op_arguments(struct node *item, const char *name, struct prong_error *err)
{
    if (item->kind != NODE_SCALAR)
        return node_find(item, name);
    struct node *arguments = node_add(item, item->text, item->origin, item->line, err);
    if (arguments)
        item->kind = NODE_MAP;
    return arguments;
}

static struct node *find_item(struct node *list, const char *name, struct prong_error *err)
{
    char *end;
    long index = strtol(name, &end, 10);
    struct node *match = NULL;
    int matches = 0;
    for (struct node *item = list->first; item; item = item->next, index--) {
        if (!*end && index == 0)
            return item;
        if (item->kind == NODE_SCALAR ? !strcmp(item->text, name) : !!node_find(item, name)) {
            match = item;
            matches++;
        }
    }
    if (matches == 1)
        return op_arguments(match, name, err);
    error_set(err, PRONG_ERROR_OTHER,
              "the list has %s item '%s'; name one by its number, from 0 to %d",
              matches ? "more than one" : "no", name, node_count(list) - 1);
    return NULL;
}

/* NULL unless the node is an item in a list of ops. */
static const char *op_name(const struct node *item)
{
    const struct node *list = item->parent;
    if (!list || list->kind != NODE_LIST || !list->key ||
        (strcmp(list->key, "recipe") != 0 && strcmp(list->key, "transforms") != 0))
        return NULL;
    if (item->kind == NODE_SCALAR)
        return item->text;
    return item->kind == NODE_MAP && node_count(item) == 1 ? item->first->key : NULL;
}

static struct node *descend(struct node *node, const char *key, const char *origin,
                            struct prong_error *err)
{
    if (node->kind == NODE_LIST)
        return find_item(node, key, err);
    /* After an op's number, its name may be given or left out. */
    const char *op = op_name(node);
    if (op) {
        node = op_arguments(node, op, err);
        if (!node || strcmp(op, key) == 0)
            return node;
        if (node->kind == NODE_LIST)
            return find_item(node, key, err);
    }
    if (node->kind == NODE_SCALAR) {
        error_set(err, PRONG_ERROR_OTHER, "'%s' is a single value, with no key '%s' in it",
                  node->text, key);
        return NULL;
    }
    node->kind = NODE_MAP;
    struct node *child = node_find(node, key);
    return child ? child : node_add(node, key, origin, 0, err);
}

/* Only what opens a list, a map or a quote is read as YAML, so that a path stays as typed. */
static int assign(struct node *node, const char *value, struct prong_error *err)
{
    node_clear(node);
    if (spells_null(value))
        return 0;
    if (strchr("[{\"'", value[0]) && parse_into(node, value, strlen(value), err) == 0)
        return node->kind == NODE_SCALAR ? 0 : set_text(node, value, err);
    node_clear(node);
    node->kind = NODE_SCALAR;
    return set_text(node, value, err);
}

int yaml_tree_set(struct node *root, const char *assignment, struct prong_error *err)
{
    struct node *node = root;
    const char *rest = assignment;
    for (int depth = 0; depth == 0 || rest[-1] == '.'; depth++) {
        char key[128];
        size_t length = strcspn(rest, ".=");
        if (length == 0 || length >= sizeof key || !rest[length] || depth > JOB_MAX_DEPTH)
            return fail_with(err, "--set %s: write it as --set dotted.key=value", assignment);
        snprintf(key, sizeof key, "%.*s", (int)length, rest);
        node = descend(node, key, assignment, err);
        if (!node)
            return fail_in(err, "--set %s", assignment);
        rest += length + 1;
    }
    node->origin = assignment;
    node->line = 0;
    return assign(node, rest, err);
}
