#include "io/array/hdf5_object.h"

#include "io/array/hdf5_btree.h"
#include "io/array/hdf5_heap.h"
#include "src/base/numbers.h"

#include <stdlib.h>

enum { SIZE_BITS = 3, HAS_ORDER = 4, HAS_LIMITS = 16, HAS_TIMES = 32 }; /* a header's flags */
enum { IS_SHARED = 2 };                                                 /* a message's */
enum { MAX_PREFIX_BYTES = 34, MAX_MESSAGES = 1 << 22 };

struct header_form {
    bool is_old;
    uint64_t flags;
};

static size_t message_count(const struct hdf5_object *object)
{
    return object->messages.size / sizeof(struct hdf5_message);
}

static struct hdf5_message *message_at(const struct hdf5_object *object, size_t index)
{
    return (struct hdf5_message *)object->messages.data + index;
}

static int add_message(struct hdf5_file *file, struct hdf5_object *object,
                       struct hdf5_message message, struct prong_error *err)
{
    if (message_count(object) == MAX_MESSAGES)
        return fail_hdf5(file, err, "an object has millions of messages");
    return buffer_append(&object->messages, &message, sizeof message, err);
}

/* `range` is a block without its checksum. Its messages start after `prefix` bytes. */
static int read_block(struct hdf5_file *file, struct header_form form, struct hdf5_range range,
                      const char *signature, uint64_t prefix, struct hdf5_object *object,
                      struct prong_error *err)
{
    struct hdf5_cursor cursor;
    if ((form.is_old ? hdf5_load(file, range, NULL, &cursor, err)
                     : hdf5_load_checked(file, range, signature, &cursor, err)) < 0 ||
        hdf5_count_work(file, range.size, err) < 0)
        return -1;
    hdf5_take(&cursor, prefix - (form.is_old ? 0 : 4));
    size_t padding = form.is_old ? 3 : form.flags & HAS_ORDER ? 2 : 0;
    int type_bytes = form.is_old ? 2 : 1;
    while (cursor.rest.size >= (size_t)type_bytes + 3 + padding) {
        struct hdf5_message message = {.type = hdf5_number(&cursor, type_bytes)};
        message.range.size = hdf5_number(&cursor, 2);
        message.is_shared = hdf5_number(&cursor, 1) & IS_SHARED;
        hdf5_take(&cursor, padding);
        message.range.address = range.address + range.size - cursor.rest.size;
        hdf5_take(&cursor, message.range.size);
        if (cursor.is_short)
            return fail_hdf5(file, err, "a message passes the end of its header");
        if (message.type && add_message(file, object, message, err) < 0)
            return -1;
    }
    return 0;
}

static int read_first_block(struct hdf5_file *file, uint64_t address, struct header_form *form,
                            struct hdf5_object *object, struct prong_error *err)
{
    struct hdf5_cursor cursor;
    struct hdf5_range range = {address, MIN(MAX_PREFIX_BYTES, file->size - address)};
    if (hdf5_load(file, range, NULL, &cursor, err) < 0)
        return -1;
    form->is_old = !bytes_start_with(cursor.rest, "OHDR");
    hdf5_take(&cursor, form->is_old ? 0 : 4);
    uint64_t version = hdf5_number(&cursor, 1), size;
    form->flags = hdf5_number(&cursor, 1);
    if (form->is_old) {
        hdf5_take(&cursor, 6);
        size = hdf5_number(&cursor, 4);
        hdf5_take(&cursor, 4);
    } else {
        hdf5_take(&cursor, (form->flags & HAS_TIMES ? 16 : 0) + (form->flags & HAS_LIMITS ? 4 : 0));
        size = hdf5_number(&cursor, 1 << (form->flags & SIZE_BITS));
    }
    if (cursor.is_short || version != (form->is_old ? 1 : 2) || size > file->size)
        return fail_hdf5(file, err, "an object's header is invalid");
    uint64_t prefix = range.size - cursor.rest.size;
    range.size = prefix + size;
    return read_block(file, *form, range, "OHDR", prefix, object, err);
}

int hdf5_object_read(struct hdf5_file *file, uint64_t address, struct hdf5_object *object,
                     struct prong_error *err)
{
    struct header_form form;
    object->messages.size = 0;
    if (read_first_block(file, address, &form, object, err) < 0)
        return -1;
    for (size_t i = 0; i < message_count(object); i++) {
        struct hdf5_cursor cursor;
        if (message_at(object, i)->type != HDF5_CONTINUATION)
            continue;
        if (hdf5_load(file, message_at(object, i)->range, NULL, &cursor, err) < 0)
            return -1;
        struct hdf5_range range = {.address = hdf5_address(&cursor)};
        range.size = hdf5_length(&cursor) - (form.is_old ? 0 : HDF5_CHECKSUM_BYTES);
        if (read_block(file, form, range, "OCHK", form.is_old ? 0 : 4, object, err) < 0)
            return -1;
    }
    return 0;
}

void hdf5_object_free(struct hdf5_object *object)
{
    buffer_free(&object->messages);
}

const struct hdf5_message *hdf5_next_message(const struct hdf5_object *object,
                                             enum hdf5_message_type type,
                                             const struct hdf5_message *after)
{
    size_t first = after ? (size_t)(after - message_at(object, 0)) + 1 : 0;
    for (size_t i = first; i < message_count(object); i++)
        if (message_at(object, i)->type == type)
            return message_at(object, i);
    return NULL;
}

struct dense_messages {
    struct hdf5_heap heap;
    struct hdf5_object *object;
    enum hdf5_message_type type;
};

static int add_from_heap(struct hdf5_file *file, void *context, struct hdf5_cursor record,
                         struct prong_error *err)
{
    struct dense_messages *dense = context;
    struct hdf5_message message = {.type = dense->type};
    if (dense->type == HDF5_LINK)
        hdf5_take(&record, 4); /* the name's hash */
    else if (record.rest.size > 8 && record.rest.data[8] & IS_SHARED)
        return 0;
    if (!hdf5_heap_parse_id(&dense->heap, record, &message.range))
        return 0;
    return add_message(file, dense->object, message, err);
}

static int compare_addresses(const void *a, const void *b)
{
    const struct hdf5_message *first = a, *second = b;
    return (first->range.address > second->range.address) -
           (first->range.address < second->range.address);
}

int hdf5_object_add_dense(struct hdf5_file *file, struct hdf5_object *object,
                          enum hdf5_message_type type, struct prong_error *err)
{
    const struct hdf5_message *info =
        hdf5_next_message(object, type == HDF5_LINK ? HDF5_LINK_INFO : HDF5_ATTRIBUTE_INFO, NULL);
    struct hdf5_cursor cursor;
    if (!info)
        return 0;
    if (hdf5_load(file, info->range, NULL, &cursor, err) < 0)
        return -1;
    hdf5_take(&cursor, 1);
    if (hdf5_number(&cursor, 1) & 1) /* the highest creation order follows */
        hdf5_take(&cursor, type == HDF5_LINK ? 8 : 2);
    uint64_t heap = hdf5_address(&cursor), names = hdf5_address(&cursor);
    struct dense_messages dense = {.object = object, .type = type};
    if (heap == HDF5_NO_ADDRESS)
        return 0;
    size_t first = message_count(object);
    if (hdf5_heap_open(file, heap, &dense.heap, err) < 0 ||
        hdf5_btree_visit(file, names, add_from_heap, &dense, err) < 0)
        return -1;
    /* The tree has them in the order of their hashes, which would load each block many times. */
    qsort(message_at(object, first), message_count(object) - first, sizeof(struct hdf5_message),
          compare_addresses);
    for (size_t i = first; i < message_count(object); i++)
        if (hdf5_heap_locate(file, &dense.heap, &message_at(object, i)->range, err) < 0)
            return -1;
    return 0;
}
