#include "io/array/hdf5_btree.h"

enum { MAX_DEPTH = 16, NODE_PREFIX_BYTES = 6 };

struct node {
    uint64_t address, records;
    int depth; /* 0 for a leaf */
};

struct btree {
    struct node root;
    uint64_t record_bytes;
    int count_bytes;
    uint64_t pointer_bytes[MAX_DEPTH + 1]; /* in a node of each depth */
};

static int bytes_for(uint64_t number)
{
    return hdf5_log2(number) / 8 + 1;
}

static int open_tree(struct hdf5_file *file, uint64_t address, struct btree *tree,
                     struct prong_error *err)
{
    struct hdf5_cursor cursor;
    struct hdf5_range range = {address, 18 + (uint64_t)(file->address_bytes + file->length_bytes)};
    if (hdf5_load_checked(file, range, "BTHD", &cursor, err) < 0)
        return -1;
    *tree = (struct btree){0};
    hdf5_take(&cursor, 2);
    uint64_t room = hdf5_number(&cursor, 4) - NODE_PREFIX_BYTES - HDF5_CHECKSUM_BYTES;
    tree->record_bytes = hdf5_number(&cursor, 2);
    tree->root.depth = (int)hdf5_number(&cursor, 2);
    hdf5_take(&cursor, 2);
    tree->root.address = hdf5_address(&cursor);
    tree->root.records = hdf5_number(&cursor, 2);
    if (room > UINT32_MAX || !tree->record_bytes || tree->root.depth > MAX_DEPTH)
        return fail_hdf5(file, err, "a B-tree's header is invalid");

    /* A pointer counts its child's records, and above depth 1 also all those below it. Each count
     * is as wide as its largest possible value. */
    uint64_t below = room / tree->record_bytes;
    tree->count_bytes = bytes_for(below);
    for (int depth = 1; depth <= tree->root.depth; depth++) {
        int total_bytes = depth > 1 ? bytes_for(below) : 0;
        uint64_t pointer =
            (uint64_t)file->address_bytes + (uint64_t)(tree->count_bytes + total_bytes);
        uint64_t records = (room - pointer) / (tree->record_bytes + pointer);
        tree->pointer_bytes[depth] = pointer;
        below = (records + 1) * below + records;
    }
    return 0;
}

/* The cursor starts at the first record. */
static int load_node(struct hdf5_file *file, const struct btree *tree, struct node node,
                     struct hdf5_cursor *cursor, struct prong_error *err)
{
    struct hdf5_range range = {node.address,
                               NODE_PREFIX_BYTES + node.records * tree->record_bytes +
                                   (node.records + 1) * tree->pointer_bytes[node.depth]};
    if (hdf5_load_checked(file, range, node.depth ? "BTIN" : "BTLF", cursor, err) < 0)
        return -1;
    hdf5_take(cursor, 2);
    return 0;
}

static struct hdf5_cursor record_at(const struct btree *tree, struct hdf5_cursor cursor,
                                    uint64_t index)
{
    hdf5_take(&cursor, index * tree->record_bytes);
    cursor.rest = hdf5_take(&cursor, tree->record_bytes);
    return cursor;
}

static struct node child_at(const struct btree *tree, struct node node, struct hdf5_cursor cursor,
                            uint64_t index)
{
    hdf5_take(&cursor, node.records * tree->record_bytes + index * tree->pointer_bytes[node.depth]);
    struct node child = {.address = hdf5_address(&cursor), .depth = node.depth - 1};
    child.records = hdf5_number(&cursor, tree->count_bytes);
    return child;
}

static int visit_node(struct hdf5_file *file, const struct btree *tree, struct node node,
                      hdf5_record_visitor *visit, void *context, struct prong_error *err)
{
    struct hdf5_cursor cursor;
    for (uint64_t i = 0; i <= node.records; i++) {
        if (node.depth &&
            (load_node(file, tree, node, &cursor, err) < 0 ||
             visit_node(file, tree, child_at(tree, node, cursor, i), visit, context, err) < 0))
            return -1;
        if (i < node.records && (load_node(file, tree, node, &cursor, err) < 0 ||
                                 visit(file, context, record_at(tree, cursor, i), err) < 0))
            return -1;
    }
    return 0;
}

int hdf5_btree_visit(struct hdf5_file *file, uint64_t address, hdf5_record_visitor *visit,
                     void *context, struct prong_error *err)
{
    struct btree tree;
    if (open_tree(file, address, &tree, err) < 0)
        return -1;
    return visit_node(file, &tree, tree.root, visit, context, err);
}

int hdf5_compare_key(const uint8_t *stored, const uint64_t *key, int count)
{
    for (int i = 0; i < count; i++, stored += 8) {
        uint64_t number = number_at(stored, 8, false);
        if (number != key[i])
            return number < key[i] ? -1 : 1;
    }
    return 0;
}

int hdf5_btree_find(struct hdf5_file *file, uint64_t address, const uint64_t *key, int count,
                    struct hdf5_cursor *record, struct prong_error *err)
{
    struct btree tree;
    uint64_t key_bytes = 8 * (uint64_t)count;
    if (open_tree(file, address, &tree, err) < 0)
        return -1;
    if (tree.record_bytes < key_bytes)
        return fail_hdf5(file, err, "a B-tree's records are too short");
    for (struct node node = tree.root; node.address != HDF5_NO_ADDRESS;) {
        struct hdf5_cursor cursor;
        if (load_node(file, &tree, node, &cursor, err) < 0)
            return -1;
        uint64_t low = 0, high = node.records;
        while (low < high) {
            uint64_t middle = (low + high) / 2;
            *record = record_at(&tree, cursor, middle);
            record->rest.size -= key_bytes;
            int order = hdf5_compare_key(record->rest.data + record->rest.size, key, count);
            if (order == 0)
                return 1;
            *(order < 0 ? &low : &high) = middle + (order < 0);
        }
        if (!node.depth)
            break;
        node = child_at(&tree, node, cursor, low);
    }
    return 0;
}
