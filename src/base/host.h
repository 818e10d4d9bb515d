/* The node that this process runs on. */
#ifndef PRONG_BASE_HOST_H
#define PRONG_BASE_HOST_H

#include <stdbool.h>
#include <stddef.h>

/* Cut to fit and padded with zeros. It is empty if gethostname fails. */
void host_name(char *name, size_t size);

/* Within the limit of a batch job or a container. */
size_t host_memory_bytes(void);

/* As ulimit -v does. Mapped files count against that. */
bool host_limits_address_space(void);

#endif
