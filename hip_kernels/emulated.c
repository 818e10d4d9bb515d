/* The host's build of the back end: the same source as C, on hip_on_host.h. */
#include "hip_kernels/backend.hip"
