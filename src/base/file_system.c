#include "src/base/file_system.h"

#include "src/base/numbers.h"

#include <stddef.h>
#include <sys/vfs.h>

struct file_system file_system_of(const char *path)
{
    static const uint32_t magic_numbers[] = {
        [FILE_SYSTEM_TMPFS] = 0x01021994, [FILE_SYSTEM_EXT4] = 0xEF53,
        [FILE_SYSTEM_XFS] = 0x58465342,   [FILE_SYSTEM_LUSTRE] = 0x0BD00BD0,
        [FILE_SYSTEM_GPFS] = 0x47504653,  [FILE_SYSTEM_NFS] = 0x6969};
    struct statfs status;
    struct file_system found = {.type = FILE_SYSTEM_OTHER};
    if (statfs(path, &status) < 0)
        return found;
    found.block_bytes = status.f_bsize;
    for (size_t type = 0; type < COUNT_OF(magic_numbers); type++)
        if ((uint32_t)status.f_type == magic_numbers[type])
            found.type = (enum file_system_type)type;
    return found;
}
