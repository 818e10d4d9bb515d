#include "io/output/file_access.h"

#include "src/base/file_system.h"
#include "src/base/numbers.h"

#include <stdio.h>

enum {
    /* Images are aligned to at least a page, so that writes of whole pages stay aligned. */
    PAGE_BYTES = 4096,
    /* Well below a shard, so that ranks share only the stripes at their shards' ends. */
    LUSTRE_STRIPE_BYTES = 4 << 20,
    LUSTRE_MAX_STRIPES = 64,
};

struct striping striping_choose(const char *folder, int ranks, int64_t count, int64_t bytes)
{
    struct file_system system = file_system_of(folder);
    switch (system.type) {
    case FILE_SYSTEM_LUSTRE:
        /* A folder's default is often one stripe, which would send all ranks to one server. */
        return (struct striping){.count = count       ? count
                                          : ranks > 1 ? MIN(ranks, LUSTRE_MAX_STRIPES)
                                                      : 0,
                                 .bytes = bytes ? bytes : LUSTRE_STRIPE_BYTES,
                                 .is_remote = true,
                                 .file_system = "lustre"};
    case FILE_SYSTEM_GPFS: /* it stripes every file, and locks by the block */
        return (struct striping){.count = count,
                                 .bytes = bytes ? bytes : system.block_bytes,
                                 .is_remote = true,
                                 .file_system = "gpfs"};
    case FILE_SYSTEM_NFS:
        return (struct striping){
            .count = count, .bytes = bytes, .is_remote = true, .file_system = "nfs"};
    default:
        return (struct striping){
            .count = count, .bytes = bytes, .is_remote = false, .file_system = "other"};
    }
}

/* Open MPI before 4.1.6 knows the standard's hints only by names of its own. */
static void add_hint(MPI_Info hints, const char *name, const char *open_mpi_name, int64_t value)
{
    char text[24];
    snprintf(text, sizeof text, "%lld", (long long)value);
    if (!value)
        return;
    MPI_Info_set(hints, name, text);
    MPI_Info_set(hints, open_mpi_name, text);
}

hid_t file_access_make(MPI_Comm comm, const struct striping *striping)
{
    MPI_Info hints;
    MPI_Info_create(&hints);
    add_hint(hints, "striping_factor", "stripe_width", striping->count);
    add_hint(hints, "striping_unit", "stripe_size", striping->bytes);
    hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    H5Pset_fapl_mpio(access, comm, hints);
    MPI_Info_free(&hints);
    H5Pset_libver_bounds(access, H5F_LIBVER_V18, H5F_LIBVER_V18);
    H5Pset_alignment(access, METADATA_BYTES + 1, (hsize_t)MAX(striping->bytes, PAGE_BYTES));
    H5Pset_meta_block_size(access, METADATA_BYTES);
    return access;
}
