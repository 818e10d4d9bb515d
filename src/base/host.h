/* The name of the node that this process runs on. */
#ifndef PRONG_BASE_HOST_H
#define PRONG_BASE_HOST_H

#include <stddef.h>

/* Cut to fit and padded with zeros. It is empty if gethostname fails. */
void host_name(char *name, size_t size);

#endif
