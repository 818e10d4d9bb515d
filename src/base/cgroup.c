#include "src/base/cgroup.h"

#include "src/base/files.h"

#include <string.h>

/* Walking up also finds a container's own group where that is mounted as the root but named by its
 * path on the host. `controller` is "" for version 2. */
static void visit_upwards(const char *controller, const char *group, cgroup_visitor *visit,
                          void *context)
{
    char folder[PATH_MAX];
    int length = snprintf(folder, sizeof folder, "/sys/fs/cgroup/%s%s", controller, group);
    if (length >= (int)sizeof folder)
        return;
    char *below_mount = folder + length - strlen(group);
    for (;;) {
        visit(context, folder, !*controller);
        char *slash = strrchr(below_mount, '/');
        if (!slash)
            return;
        *slash = '\0';
    }
}

void cgroup_visit(const char *controller, cgroup_visitor *visit, void *context)
{
    char text[16384], *lines = text;
    file_read_text("/proc/self/cgroup", text, sizeof text);
    for (char *line; (line = strsep(&lines, "\n"));) { /* ID:CONTROLLERS:PATH */
        strsep(&line, ":");
        char *controllers = strsep(&line, ":");
        if (!line)
            continue;
        if (controllers[0] == '\0')
            visit_upwards("", line, visit, context);
        for (char *name; (name = strsep(&controllers, ","));)
            if (strcmp(name, controller) == 0)
                visit_upwards(controller, line, visit, context);
    }
}
