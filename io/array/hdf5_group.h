/* The links of an HDF5 group in any of its three forms, and paths through them. */
#ifndef PRONG_IO_ARRAY_HDF5_GROUP_H
#define PRONG_IO_ARRAY_HDF5_GROUP_H

#include "io/array/hdf5_object.h"

enum { HDF5_PATH_BYTES = 1024 }; /* a link with a longer name or target is not seen */

enum hdf5_link_kind { HDF5_HARD_LINK, HDF5_SOFT_LINK, HDF5_EXTERNAL_LINK };

struct hdf5_link {
    enum hdf5_link_kind kind;
    uint64_t address;
    char name[HDF5_PATH_BYTES], target[HDF5_PATH_BYTES];
};

/* Calls `visit` for each link, until it returns something other than 0, which is then the result.
 * An object that is no group has none. */
typedef int hdf5_link_visitor(void *context, const struct hdf5_link *link, struct prong_error *err);
int hdf5_links_visit(struct hdf5_file *file, struct hdf5_object *group, hdf5_link_visitor *visit,
                     void *context, struct prong_error *err);

/* Gives the address of the object's header and returns 1, or returns 0 if there is no object. */
int hdf5_path_follow(struct hdf5_file *file, const char *path, uint64_t *address,
                     struct prong_error *err);

#endif
