/* The control groups that limit this process, of version 1 or 2. */
#ifndef PRONG_BASE_CGROUP_H
#define PRONG_BASE_CGROUP_H

#include <stdbool.h>

/* Calls `visit` with the folder of this process's group for a controller such as "cpu", and then
 * with those of its parents, whose limits also hold. */
typedef void cgroup_visitor(void *context, const char *folder, bool version_2);
void cgroup_visit(const char *controller, cgroup_visitor *visit, void *context);

#endif
