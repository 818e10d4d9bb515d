#ifndef PRONG_BASE_HOST_H
#define PRONG_BASE_HOST_H

#include <stddef.h>

/* This node's name, cut to fit and padded with zeros. It is empty if the system does not tell. */
void host_name(char *name, size_t size);

#endif
