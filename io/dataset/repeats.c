#include "io/dataset/repeats.h"

#include "src/base/hash.h"
#include "src/base/stop.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { ID_BITS = 40, IDS_BETWEEN_STOPS = 1 << 16 };

/* A slot is 0, or the top of a key's hash over its first id plus 1. */
struct table {
    image_key_writer *write_key;
    const void *context;
    uint64_t *slots;
    size_t size;
};

/* Returns the first id with the key of `id`, or -1. */
static int64_t find_or_add(struct table *table, int64_t id, struct prong_error *err)
{
    char key[PATH_MAX], other[PATH_MAX];
    if (table->write_key(table->context, id, key, err) < 0)
        return -1;
    uint64_t hash = hash_bytes(key, strlen(key)), tag = hash >> ID_BITS << ID_BITS;
    size_t at = hash % table->size;
    for (; table->slots[at]; at = (at + 1) % table->size) {
        uint64_t rest = table->slots[at] ^ tag;
        if (rest >> ID_BITS)
            continue;
        if (table->write_key(table->context, (int64_t)rest - 1, other, err) < 0)
            return -1;
        if (strcmp(key, other) == 0)
            return (int64_t)rest - 1;
    }
    table->slots[at] = tag | (uint64_t)(id + 1);
    return id;
}

int repeats_find(int64_t count, image_key_writer *write_key, const void *context,
                 struct buffer *first, struct prong_error *err)
{
    struct table table = {
        .write_key = write_key, .context = context, .size = (size_t)(count + count / 2 + 1)};
    table.slots = calloc(table.size, sizeof *table.slots);
    int result = table.slots ? buffer_reserve(first, (size_t)count * sizeof(int64_t), err)
                             : fail_memory(err);
    int64_t *ids = (int64_t *)first->data;
    for (int64_t id = 0; result == 0 && id < count; id++)
        if ((ids[id] = find_or_add(&table, id, err)) < 0 ||
            (id % IDS_BETWEEN_STOPS == 0 && stop_check(err) < 0))
            result = -1;
    free(table.slots);
    return result;
}

void path_tidy(char *path)
{
    char *start = path + (*path == '/'), *to = start;
    for (const char *from = start; *from;) {
        size_t length = strcspn(from, "/");
        if (length > 1 || (length == 1 && *from != '.')) {
            if (to > start)
                *to++ = '/';
            memmove(to, from, length);
            to += length;
        }
        from += length + (from[length] == '/');
    }
    *to = '\0';
}
