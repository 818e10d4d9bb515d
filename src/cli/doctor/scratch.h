/* Temporary folders for prong doctor's checks, and the properties of their file systems. Path
 * buffers hold PATH_MAX bytes. */
#ifndef PRONG_CLI_DOCTOR_SCRATCH_H
#define PRONG_CLI_DOCTOR_SCRATCH_H

#include "src/base/error.h"

#include <stddef.h>

/* Sets `nearest` to the path, or else to its nearest parent that exists. */
int scratch_nearest_folder(char *nearest, const char *path, struct prong_error *err);

/* Makes a new private folder in `parent`, with the parent's permissions. */
int scratch_make(char *path, const char *parent, struct prong_error *err);

/* Removes a folder that `scratch_make` made, with all that is in it. */
void scratch_remove(const char *path);

/* The type of a folder's file system, such as "lustre" or "nfs4", or "unknown". */
void scratch_file_system(const char *folder, char *type, size_t size);

/* What this user may still write there, quotas aside. */
double scratch_free_bytes(const char *folder);

/* The total size of the files under a folder, which need not exist. */
double scratch_used_bytes(const char *folder);

#endif
