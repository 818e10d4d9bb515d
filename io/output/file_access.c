#include "io/output/file_access.h"

#include "src/base/descriptors.h"
#include "src/base/file_system.h"
#include "src/base/files.h"
#include "src/base/numbers.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

enum {
    /* Images are aligned to at least a page, so that writes of whole pages stay aligned. */
    PAGE_BYTES = 4096,
    /* Well below a shard, so that ranks share only the stripes at their shards' ends. */
    LUSTRE_STRIPE_BYTES = 4 << 20,
    LUSTRE_MAX_STRIPES = 64,
    /* Open MPI adds a suffix to the path in a buffer of 256 bytes, and aborts if that overflows. */
    MAX_MPI_IO_PATH = 200,
    /* The file, MPI-IO's side files, and a connection that MPI may make for the call. */
    DESCRIPTORS_TO_CREATE = 6,
};

/* Whether a Lustre folder gives new files anything but one stripe: several, all, a pool's, or a
 * progressive layout. A hint would replace the whole of that. */
static bool has_chosen_layout(const char *folder)
{
    const uint32_t plain_magic = 0x0BD10BD0;
    /* The start of Lustre's struct lov_user_md. */
    struct {
        uint32_t magic, pattern, object[4], stripe_bytes;
        uint16_t stripe_count;
        char rest[4096];
    } layout = {0};
    return getxattr(folder, "lustre.lov", &layout, sizeof layout) > 0 &&
           (layout.magic != plain_magic || layout.stripe_count > 1);
}

static struct striping choose_for_lustre(const char *folder, int ranks, int64_t count,
                                         int64_t bytes)
{
    /* One stripe would send all ranks to one server. */
    if (!count && ranks > 1 && (bytes || !has_chosen_layout(folder)))
        count = MIN(ranks, LUSTRE_MAX_STRIPES);
    return (struct striping){.count = count,
                             .bytes = bytes ? bytes : LUSTRE_STRIPE_BYTES,
                             .is_remote = true,
                             .keeps_layout = !count && !bytes,
                             .file_system = "lustre"};
}

struct striping striping_choose(const char *folder, int ranks, int64_t count, int64_t bytes)
{
    struct file_system system = file_system_of(folder);
    switch (system.type) {
    case FILE_SYSTEM_LUSTRE:
        return choose_for_lustre(folder, ranks, count, bytes);
    case FILE_SYSTEM_GPFS: /* it stripes every file, and locks by the block */
        return (struct striping){.count = count,
                                 .bytes = bytes ? bytes : system.block_bytes,
                                 .is_remote = true,
                                 .file_system = "gpfs"};
    case FILE_SYSTEM_NFS:
        return (struct striping){
            .count = count, .bytes = bytes, .is_remote = true, .file_system = "nfs"};
    default:
        return (struct striping){.count = count,
                                 .bytes = bytes,
                                 .is_remote = !file_system_is_local(system.type),
                                 .file_system = "other"};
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
    add_hint(hints, "striping_unit", "stripe_size", striping->keeps_layout ? 0 : striping->bytes);
    hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    H5Pset_fapl_mpio(access, comm, hints);
    MPI_Info_free(&hints);
    H5Pset_libver_bounds(access, H5F_LIBVER_V18, H5F_LIBVER_V18);
    H5Pset_alignment(access, METADATA_BYTES + 1, (hsize_t)MAX(striping->bytes, PAGE_BYTES));
    H5Pset_meta_block_size(access, METADATA_BYTES);
    return access;
}

int access_name_open(struct access_name *name, const char *path, struct prong_error *err)
{
    name->folder_fd = -1;
    if (descriptors_check(DESCRIPTORS_TO_CREATE, err) < 0)
        return fail_in(err, "cannot create %.1000s", path);
    const char *file = basename(path);
    if (path_format(name->text, err, "%.*s.", (int)(file - path), path) < 0)
        return -1;
    name->folder_fd = open(name->text, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (name->folder_fd < 0)
        return fail_errno(err, "create", path);
    if (strlen(path) <= MAX_MPI_IO_PATH) {
        access_name_close(name);
        return path_format(name->text, err, "%s", path);
    }
    snprintf(name->text, sizeof name->text, "/proc/self/fd/%d", name->folder_fd);
    if (!path_exists(name->text))
        return fail_with(err,
                         "%.1500s is too long for MPI-IO, and there is no /proc to shorten it "
                         "with; choose a path of under %d bytes",
                         path, MAX_MPI_IO_PATH);
    return path_format(name->text, err, "/proc/self/fd/%d/%s", name->folder_fd, file);
}

void access_name_close(struct access_name *name)
{
    if (name->folder_fd >= 0)
        close(name->folder_fd);
    name->folder_fd = -1;
}
