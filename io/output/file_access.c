#include "io/output/file_access.h"

/* Images start on a page, so that writes of whole pages stay whole. */
enum { IMAGES_ALIGNMENT = 4096 };

hid_t file_access_make(MPI_Comm comm, const struct striping *striping)
{
    (void)striping;
    hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    H5Pset_fapl_mpio(access, comm, MPI_INFO_NULL);
    H5Pset_libver_bounds(access, H5F_LIBVER_V18, H5F_LIBVER_V18);
    H5Pset_alignment(access, METADATA_BYTES + 1, IMAGES_ALIGNMENT);
    H5Pset_meta_block_size(access, METADATA_BYTES);
    return access;
}
