/* HDF5's B-trees of version 2, which index links, attributes and chunks. */
#ifndef PRONG_IO_ARRAY_HDF5_BTREE_H
#define PRONG_IO_ARRAY_HDF5_BTREE_H

#include "io/array/hdf5_file.h"

/* Calls `visit` for each record. It may load other metadata, which ends the record's life. */
typedef int hdf5_record_visitor(struct hdf5_file *file, void *context, struct hdf5_cursor record,
                                struct prong_error *err);
int hdf5_btree_visit(struct hdf5_file *file, uint64_t address, hdf5_record_visitor *visit,
                     void *context, struct prong_error *err);

/* Finds the record that ends in the `count` numbers of `key`. Returns 1, or 0 if there is none. */
int hdf5_btree_find(struct hdf5_file *file, uint64_t address, const uint64_t *key, int count,
                    struct hdf5_cursor *record, struct prong_error *err);

/* Orders `count` stored numbers of 8 bytes and a key, as memcmp does. */
int hdf5_compare_key(const uint8_t *stored, const uint64_t *key, int count);

#endif
