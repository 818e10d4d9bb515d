#include "src/base/host.h"

#include "src/base/cgroup.h"
#include "src/base/files.h"
#include "src/base/numbers.h"

#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

void host_name(char *name, size_t size)
{
    memset(name, 0, size);
    gethostname(name, size - 1);
}

static void keep_lowest_limit(void *context, const char *folder, bool version_2)
{
    size_t *lowest = context;
    char text[32];
    file_read_text_in(folder, version_2 ? "memory.max" : "memory.limit_in_bytes", text,
                      sizeof text);
    size_t limit = strtoull(text, NULL, 10); /* 0 for "max" */
    *lowest = limit ? MIN(*lowest, limit) : *lowest;
}

size_t host_memory_bytes(void)
{
    size_t bytes = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
    cgroup_visit("memory", keep_lowest_limit, &bytes);
    return bytes;
}

bool host_limits_address_space(void)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
}
