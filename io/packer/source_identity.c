#include "io/packer/source_identity.h"

#include "src/base/hash.h"

#include <libgen.h>
#include <stdlib.h>
#include <string.h>

static const char *real_path(const char *path, char *resolved)
{
    if (!realpath(path, resolved))
        snprintf(resolved, PATH_MAX, "%s", path);
    return resolved;
}

const char *pack_source_of(const struct dataset *dataset, char *folder)
{
    return real_path(dataset->source, folder);
}

static uint64_t hash_texts(uint64_t hash, const char *const *texts, size_t count)
{
    for (size_t i = 0; i < count; i++)
        hash = texts[i] ? hash_extend(hash + i, texts[i], strlen(texts[i])) : hash;
    return hash;
}

/* By its values, however they were written. NULL changes nothing. */
static uint64_t hash_node(uint64_t hash, const struct node *node)
{
    if (!node)
        return hash;
    const char *texts[] = {node->key, node->kind == NODE_SCALAR ? node->text : NULL, ""};
    hash = hash_texts(hash, texts, COUNT_OF(texts));
    for (const struct node *child = node->first; child; child = child->next)
        hash = hash_node(hash, child);
    return hash;
}

/* In quotes, a number is a name and not an id. */
static bool has_quoted_number(const struct node *select)
{
    for (const struct node *item = select ? select->first : NULL; item; item = item->next)
        if (item->is_quoted && !item->text[strspn(item->text, "0123456789")])
            return true;
    return false;
}

static uint64_t hash_view(const struct dataset *view)
{
    const struct dataset_settings *settings = &view->settings;
    uint64_t hash = view->is_selection
                        ? (uint64_t)settings->limit + ((uint64_t)settings->steps_ahead << 50)
                        : settings->empty_images;
    for (int m = 0; m < view->member_count; m++) {
        uint64_t member = source_identity(&view->members[m]);
        hash = hash_extend(hash, &member, sizeof member);
    }
    if (view->is_selection)
        return hash_node(hash_node(hash + has_quoted_number(settings->select), settings->select),
                         settings->split);
    char annotations[PATH_MAX], masks[PATH_MAX];
    const char *texts[] = {settings->annotations ? real_path(settings->annotations, annotations)
                                                 : NULL,
                           settings->masks ? real_path(settings->masks, masks) : NULL,
                           settings->image_suffix, settings->mask_suffix};
    return hash_texts(hash, texts, COUNT_OF(texts));
}

/* Several datasets may lie in one folder, as the lists or tar shards of train and val do, and one
 * may be labelled in several ways. Each gets its own hash, so that none replaces another. */
uint64_t source_hash_keys(const struct dataset *dataset)
{
    if (dataset->members)
        return hash_view(dataset);
    const struct dataset_settings *settings = &dataset->settings;
    const char *slash = strrchr(dataset->path, '/'), *last = slash ? slash + 1 : dataset->path;
    /* A CSD's copy of a cached pack has the same source as that pack. */
    if (dataset->pack && strlen(last) == PACK_NAME_BYTES - 1 &&
        strncmp(last, CACHED_PACK_PREFIX, strlen(CACHED_PACK_PREFIX)) == 0)
        return strtoull(last + strlen(CACHED_PACK_PREFIX), NULL, 16);
    char resolved[PATH_MAX];
    bool is_pattern = !realpath(dataset->path, resolved);
    const char *texts[] = {is_pattern ? pack_source_of(dataset, resolved) : resolved,
                           is_pattern ? last : NULL,
                           settings->image_field,
                           settings->label_field,
                           settings->classes ? "classes" : NULL,
                           dataset->containers ? settings->root : NULL,
                           settings->axes,
                           settings->depth == DEPTH_FULL ? "full" : NULL};
    return hash_node(hash_texts(settings->labels, texts, COUNT_OF(texts)), settings->fields);
}

/* One list may be used with several roots, and each makes another dataset. */
uint64_t source_hash_root(uint64_t hash, const struct dataset *dataset)
{
    char path[PATH_MAX], root[PATH_MAX];
    if (!dataset->changes || !realpath(dataset->path, path))
        return hash;
    pack_source_of(dataset, root);
    bool is_implied = strcmp(root, path) == 0 || strcmp(root, dirname(path)) == 0;
    return is_implied ? hash : hash_extend(hash, root, strlen(root));
}

uint64_t source_identity(const struct dataset *dataset)
{
    return source_hash_root(source_hash_keys(dataset), dataset);
}

struct note {
    const char *key, *value;
};

static int add_notes(struct buffer *notes, const struct note *list, size_t count,
                     struct prong_error *err)
{
    for (const struct note *note = list; note < list + count; note++)
        if (note->value && *note->value &&
            (buffer_append(notes, note->key, strlen(note->key), err) < 0 ||
             buffer_append(notes, "=", 1, err) < 0 ||
             buffer_append(notes, note->value, strlen(note->value) + 1, err) < 0))
            return -1;
    return 0;
}

static int add_label_notes(const struct dataset *dataset, const struct label_origin *origin,
                           struct buffer *notes, struct prong_error *err)
{
    static const char *const kinds[] = {
        [LABELS_NUMBERS] = "numbers", [LABELS_NAMES] = "names", [LABELS_NONE] = "none"};
    const struct dataset_settings *settings = &dataset->settings;
    char path[PATH_MAX], column[16];
    snprintf(column, sizeof column, "%u", origin->column);
    const struct note list[] = {
        {"path", real_path(dataset->path, path)},
        {"image_field", settings->image_field},
        {"axes", settings->axes},
        {"masks", dataset->array_rows ? settings->masks : NULL},
        {"label_field", settings->label_field},
        {"labels", kinds[settings->labels]},
        {"labelled_by", origin->description},
        {"label_name", origin->field},
        {"label_column", origin->column ? column : NULL},
        {"label_kind", origin->kind < COUNT_OF(kinds) ? kinds[origin->kind] : NULL},
        {"classes", settings->classes ? "set" : NULL},
    };
    return add_notes(notes, list, COUNT_OF(list), err);
}

static int copy_label_notes(const struct dataset *pack, struct buffer *notes,
                            struct prong_error *err)
{
    static const char *const keys[] = {"path",        "image_field", "label_field",  "labels",
                                       "labelled_by", "label_name",  "label_column", "label_kind",
                                       "axes",        "masks"};
    struct note list[COUNT_OF(keys) + 1] = {
        {"classes", pack->settings.classes ? "set" : pack_index_note(&pack->index, "classes")}};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        list[i + 1] = (struct note){keys[i], pack_index_note(&pack->index, keys[i])};
    return add_notes(notes, list, COUNT_OF(list), err);
}

int source_write_notes(const struct dataset *dataset, struct buffer *notes, struct prong_error *err)
{
    char identity[17];
    snprintf(identity, sizeof identity, "%016llx", (unsigned long long)source_identity(dataset));
    if (add_notes(notes, &(struct note){"identity", identity}, 1, err) < 0)
        return -1;
    const struct dataset *stored = dataset_stored(dataset, &(int64_t){0});
    struct label_origin origin = {.description = "the paths that were joined"};
    if (dataset_source_count(dataset) > 1)
        return add_label_notes(dataset, &origin, notes, err);
    if (stored->pack)
        return copy_label_notes(stored, notes, err);
    origin = label_origin_checked(&stored->scan.header->labels);
    return add_label_notes(stored, &origin, notes, err);
}
