/* The kinds of file system that Prong reads or writes in different ways. */
#ifndef PRONG_BASE_FILE_SYSTEM_H
#define PRONG_BASE_FILE_SYSTEM_H

#include <stdbool.h>
#include <stdint.h>

enum file_system_type {
    FILE_SYSTEM_OTHER,
    FILE_SYSTEM_TMPFS,
    FILE_SYSTEM_EXT4, /* and ext2 and ext3, which statfs does not tell from it */
    FILE_SYSTEM_XFS,
    FILE_SYSTEM_LUSTRE,
    FILE_SYSTEM_GPFS,
    FILE_SYSTEM_NFS,
};

struct file_system {
    enum file_system_type type;
    int64_t block_bytes;
};

/* FILE_SYSTEM_OTHER if the path cannot be reached. */
struct file_system file_system_of(const char *path);

/* Whether its files are known to lie on this node, and to be overwritten in place. */
static inline bool file_system_is_local(enum file_system_type type)
{
    return type == FILE_SYSTEM_TMPFS || type == FILE_SYSTEM_EXT4 || type == FILE_SYSTEM_XFS;
}

#endif
