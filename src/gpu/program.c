#include "src/gpu/program.h"

#include "src/base/files.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int program_folder(char *folder, struct prong_error *err)
{
    ssize_t length = readlink("/proc/self/exe", folder, PATH_MAX);
    char *slash = length > 0 ? memrchr(folder, '/', (size_t)length) : NULL;
    if (!slash)
        return fail_errno(err, "read", "/proc/self/exe");
    *slash = '\0';
    return 0;
}

struct gpu_search program_gpu_search(void)
{
    struct gpu_search search = {.remove_variable = unsetenv};
    struct prong_error ignored;
    if (program_folder(search.folders[0], &ignored) < 0 ||
        path_format(search.folders[1], &ignored, "%s/" PRONG_BACKENDS_FROM_PROGRAM,
                    search.folders[0]) < 0)
        *search.folders[0] = *search.folders[1] = '\0';
    return search;
}
