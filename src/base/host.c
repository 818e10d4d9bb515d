#include "src/base/host.h"

#include <string.h>
#include <unistd.h>

void host_name(char *name, size_t size)
{
    memset(name, 0, size);
    gethostname(name, size - 1);
}
