/* The messages in the header of an HDF5 object: a group, a dataset or a named type. */
#ifndef PRONG_IO_ARRAY_HDF5_OBJECT_H
#define PRONG_IO_ARRAY_HDF5_OBJECT_H

#include "io/array/hdf5_file.h"

enum hdf5_message_type {
    HDF5_DATASPACE = 1,
    HDF5_LINK_INFO,
    HDF5_DATATYPE,
    HDF5_OLD_FILL,
    HDF5_FILL,
    HDF5_LINK,
    HDF5_EXTERNAL_FILES,
    HDF5_LAYOUT,
    HDF5_PIPELINE = 11,
    HDF5_ATTRIBUTE,
    HDF5_CONTINUATION = 16,
    HDF5_SYMBOL_TABLE,
    HDF5_ATTRIBUTE_INFO = 21,
};

struct hdf5_message {
    enum hdf5_message_type type;
    bool is_shared;          /* the body only says where the message is */
    struct hdf5_range range; /* of the body */
};

/* Starts as zeros. */
struct hdf5_object {
    struct buffer messages; /* of struct hdf5_message */
};

int hdf5_object_read(struct hdf5_file *file, uint64_t address, struct hdf5_object *object,
                     struct prong_error *err);
void hdf5_object_free(struct hdf5_object *object);

/* Adds the links or the attributes that a large object keeps in a heap. */
int hdf5_object_add_dense(struct hdf5_file *file, struct hdf5_object *object,
                          enum hdf5_message_type type, struct prong_error *err);

/* The first message of a type that follows `after`, which may be NULL. NULL if there is none. */
const struct hdf5_message *hdf5_next_message(const struct hdf5_object *object,
                                             enum hdf5_message_type type,
                                             const struct hdf5_message *after);

#endif
