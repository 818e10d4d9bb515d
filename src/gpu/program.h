/* Finding files from where the running program lies. It is for programs, and no part of libprong.
 */
#ifndef PRONG_GPU_PROGRAM_H
#define PRONG_GPU_PROGRAM_H

#include "src/gpu/discover.h"

/* The folder that holds the running program. `folder` holds PATH_MAX bytes. */
int program_folder(char *folder, struct prong_error *err);

/* Looks for GPU back ends beside the program, as in a build tree, and in its installation's library
 * folder. Lets the search remove device lists from the environment that would hide ROCm's cards. */
struct gpu_search program_gpu_search(void);

#endif
