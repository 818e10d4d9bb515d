/* How HDF5 and MPI-IO are told to lay a segment out on the file system. */
#ifndef PRONG_IO_OUTPUT_FILE_ACCESS_H
#define PRONG_IO_OUTPUT_FILE_ACCESS_H

#include <hdf5.h>

/* Room for HDF5's own structures, which it writes as the file closes. */
enum { METADATA_BYTES = 16384 };

/* Zeros leave it to the file system. */
struct striping {
    int64_t count, bytes;
};

/* A file access list, for the caller to close. */
hid_t file_access_make(MPI_Comm comm, const struct striping *striping);

#endif
