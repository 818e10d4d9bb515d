/* What the messages of an HDF5 object say about a dataset: its shape, type, layout and filters. */
#ifndef PRONG_IO_ARRAY_HDF5_MESSAGES_H
#define PRONG_IO_ARRAY_HDF5_MESSAGES_H

#include "io/array/hdf5_dataset.h"
#include "io/array/hdf5_object.h"

/* Returns 1, also for a dataset with a refusal, or 0 if the object is no dataset. */
int hdf5_dataset_describe(struct hdf5_file *file, const struct hdf5_object *object,
                          struct hdf5_dataset *dataset, struct prong_error *err);

/* Reads a datatype message. Returns NULL, or what the type is if it has no element format. */
const char *hdf5_parse_type(struct hdf5_cursor cursor, struct element_format *format);

#endif
