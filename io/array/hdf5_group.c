#include "io/array/hdf5_group.h"

#include "src/base/numbers.h"

enum { SIZE_BITS = 3, HAS_ORDER = 4, HAS_KIND = 8, HAS_ENCODING = 16 }; /* a link's flags */
enum { SOFT_ENTRY = 2, MAX_TREE_LEVEL = 16, MAX_SOFT_LINKS = 16, MAX_LOADED_NAMES = 16 << 20 };

struct link_walk {
    struct hdf5_file *file;
    struct hdf5_range names; /* the local heap of an old group */
    hdf5_link_visitor *visit;
    void *context;
};

static bool copy_text(char text[HDF5_PATH_BYTES], struct bytes bytes)
{
    if (!bytes.size || bytes.size >= HDF5_PATH_BYTES)
        return false;
    memcpy(text, bytes.data, bytes.size);
    text[bytes.size] = '\0';
    return true;
}

static int visit_message(const struct link_walk *walk, struct hdf5_range range,
                         struct prong_error *err)
{
    struct hdf5_cursor cursor;
    struct hdf5_link link;
    if (hdf5_load(walk->file, range, NULL, &cursor, err) < 0)
        return -1;
    uint64_t version = hdf5_number(&cursor, 1), flags = hdf5_number(&cursor, 1);
    uint64_t kind = flags & HAS_KIND ? hdf5_number(&cursor, 1) : HDF5_HARD_LINK;
    link.kind = MIN(kind, HDF5_EXTERNAL_LINK);
    hdf5_take(&cursor, (flags & HAS_ORDER ? 8 : 0) + (flags & HAS_ENCODING ? 1 : 0));
    bool fits =
        copy_text(link.name, hdf5_take(&cursor, hdf5_number(&cursor, 1 << (flags & SIZE_BITS))));
    if (link.kind == HDF5_HARD_LINK)
        link.address = hdf5_address(&cursor);
    else /* The name of an external link's file follows a byte of flags. */
        fits &= copy_text(link.target, bytes_after(hdf5_take(&cursor, hdf5_number(&cursor, 2)),
                                                   link.kind == HDF5_EXTERNAL_LINK));
    if (version != 1 || cursor.is_short)
        return fail_hdf5(walk->file, err, "a link is invalid");
    return fits ? walk->visit(walk->context, &link, err) : 0;
}

/* Returns 1, or 0 if the text is empty or too long. */
static int read_name(const struct link_walk *walk, uint64_t offset, char text[HDF5_PATH_BYTES],
                     struct prong_error *err)
{
    struct hdf5_cursor cursor;
    if (offset >= walk->names.size)
        return fail_hdf5(walk->file, err, "a name lies outside its group's heap");
    struct hdf5_range range = {walk->names.address + offset,
                               MIN(walk->names.size - offset, HDF5_PATH_BYTES)};
    if (hdf5_load(walk->file, range, NULL, &cursor, err) < 0)
        return -1;
    return copy_text(text,
                     hdf5_take(&cursor, strnlen((const char *)cursor.rest.data, cursor.rest.size)));
}

static int visit_entry(const struct link_walk *walk, struct hdf5_range range,
                       struct prong_error *err)
{
    struct hdf5_cursor cursor;
    struct hdf5_link link;
    if (hdf5_load(walk->file, range, NULL, &cursor, err) < 0)
        return -1;
    uint64_t name = hdf5_length(&cursor);
    link.address = hdf5_address(&cursor);
    link.kind = hdf5_number(&cursor, 4) == SOFT_ENTRY ? HDF5_SOFT_LINK : HDF5_HARD_LINK;
    hdf5_take(&cursor, 4);
    uint64_t target = hdf5_number(&cursor, 4);
    int result = read_name(walk, name, link.name, err);
    if (result > 0 && link.kind == HDF5_SOFT_LINK)
        result = read_name(walk, target, link.target, err);
    return result > 0 ? walk->visit(walk->context, &link, err) : result;
}

static int visit_symbols(const struct link_walk *walk, uint64_t address, struct prong_error *err)
{
    struct hdf5_file *file = walk->file;
    struct hdf5_cursor cursor;
    if (hdf5_load(file, (struct hdf5_range){address, 8}, "SNOD", &cursor, err) < 0)
        return -1;
    hdf5_take(&cursor, 2);
    struct hdf5_range entry = {address + 8,
                               24 + (uint64_t)(file->length_bytes + file->address_bytes)};
    int result = 0;
    for (uint64_t left = hdf5_number(&cursor, 2); left && !result; left--) {
        result = visit_entry(walk, entry, err);
        entry.address += entry.size;
    }
    return result;
}

static int visit_tree(const struct link_walk *walk, uint64_t address, uint64_t parent_level,
                      struct prong_error *err)
{
    struct hdf5_file *file = walk->file;
    struct hdf5_cursor cursor;
    if (hdf5_load(file, (struct hdf5_range){address, 8}, "TREE", &cursor, err) < 0)
        return -1;
    uint64_t type = hdf5_number(&cursor, 1), level = hdf5_number(&cursor, 1);
    if (type != 0 || level >= parent_level)
        return fail_hdf5(file, err, "a group's B-tree is invalid");
    /* After the addresses of the node's siblings, keys and children take turns. */
    struct hdf5_range entry = {address + 8 + 2 * (uint64_t)file->address_bytes,
                               (uint64_t)(file->length_bytes + file->address_bytes)};
    int result = 0;
    for (uint64_t left = hdf5_number(&cursor, 2); left && !result; left--) {
        if (hdf5_load(file, entry, NULL, &cursor, err) < 0)
            return -1;
        hdf5_length(&cursor);
        uint64_t child = hdf5_address(&cursor);
        result = level ? visit_tree(walk, child, level, err) : visit_symbols(walk, child, err);
        entry.address += entry.size;
    }
    return result;
}

static int visit_old_group(struct link_walk *walk, struct hdf5_range table, struct prong_error *err)
{
    struct hdf5_file *file = walk->file;
    struct hdf5_cursor cursor;
    if (hdf5_load(file, table, NULL, &cursor, err) < 0)
        return -1;
    uint64_t tree = hdf5_address(&cursor);
    struct hdf5_range heap = {hdf5_address(&cursor),
                              8 + (uint64_t)(2 * file->length_bytes + file->address_bytes)};
    if (hdf5_load(file, heap, "HEAP", &cursor, err) < 0)
        return -1;
    hdf5_take(&cursor, 4);
    walk->names.size = hdf5_length(&cursor);
    hdf5_length(&cursor);
    walk->names.address = hdf5_address(&cursor);
    /* One read then serves for all the names. */
    if (walk->names.size <= MAX_LOADED_NAMES &&
        hdf5_load(file, walk->names, NULL, &cursor, err) < 0)
        return -1;
    return visit_tree(walk, tree, MAX_TREE_LEVEL, err);
}

int hdf5_links_visit(struct hdf5_file *file, struct hdf5_object *group, hdf5_link_visitor *visit,
                     void *context, struct prong_error *err)
{
    struct link_walk walk = {.file = file, .visit = visit, .context = context};
    const struct hdf5_message *message = hdf5_next_message(group, HDF5_SYMBOL_TABLE, NULL);
    if (message)
        return visit_old_group(&walk, message->range, err);
    int result = hdf5_object_add_dense(file, group, HDF5_LINK, err);
    while (!result && (message = hdf5_next_message(group, HDF5_LINK, message)))
        result = visit_message(&walk, message->range, err);
    return result;
}

struct link_search {
    const char *name;
    size_t length;
    struct hdf5_link found;
};

static int match_link(void *context, const struct hdf5_link *link, struct prong_error *err)
{
    (void)err;
    struct link_search *search = context;
    if (strncmp(link->name, search->name, search->length) != 0 || link->name[search->length])
        return 0;
    search->found = *link;
    return 1;
}

/* `address` starts as the group that a relative path starts from. */
static int follow(struct hdf5_file *file, const char *path, int *soft_links, uint64_t *address,
                  struct prong_error *err)
{
    struct hdf5_object group = {0};
    struct link_search search = {0};
    int found = 1;
    if (*path == '/')
        *address = file->root;
    for (; found > 0 && *(path += strspn(path, "/")); path += search.length) {
        search.name = path;
        search.length = strcspn(path, "/");
        if (search.length == 1 && *path == '.')
            continue;
        found = hdf5_object_read(file, *address, &group, err) < 0
                    ? -1
                    : hdf5_links_visit(file, &group, match_link, &search, err);
        if (found <= 0)
            break;
        if (search.found.kind == HDF5_HARD_LINK)
            *address = search.found.address;
        else if (search.found.kind == HDF5_EXTERNAL_LINK)
            found = fail_with(err, "%s: '%s' is an external link: give the file %s itself",
                              file->path, search.found.name, search.found.target);
        else if (++*soft_links > MAX_SOFT_LINKS)
            found = fail_with(err, "%s: the soft link '%s' leads round in a loop", file->path,
                              search.found.name);
        else
            found = follow(file, search.found.target, soft_links, address, err);
    }
    hdf5_object_free(&group);
    return found;
}

int hdf5_path_follow(struct hdf5_file *file, const char *path, uint64_t *address,
                     struct prong_error *err)
{
    int soft_links = 0;
    *address = file->root;
    return follow(file, path, &soft_links, address, err);
}
