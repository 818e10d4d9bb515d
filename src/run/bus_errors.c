#include "src/run/bus_errors.h"

#include "src/run/watchdog.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const struct logger *error_log;
static struct sigaction earlier_action;

/* Returns the file that is mapped at an address, within `line`, or NULL. */
static const char *find_mapped_file(uintptr_t address, char *line, int size)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    char *path = NULL;
    while (maps && !path && fgets(line, size, maps)) {
        char *rest;
        if (strtoull(line, &rest, 16) <= address && address < strtoull(rest + 1, NULL, 16))
            path = strchr(line, '/');
    }
    if (maps)
        fclose(maps);
    if (path)
        path[strcspn(path, "\n")] = '\0';
    return path;
}

/* The signal comes from a load or store of pixels, so the thread holds no lock of the C library. */
/* NOLINTBEGIN(bugprone-signal-handler,cert-msc54-cpp,cert-sig30-c) */
static void on_bus_error(int number, siginfo_t *info, void *context)
{
    (void)context;
    static atomic_flag is_reported = ATOMIC_FLAG_INIT;
    char line[4352];
    const char *path = info->si_code == BUS_ADRERR
                           ? find_mapped_file((uintptr_t)info->si_addr, line, sizeof line)
                           : NULL;
    if (!path) {
        sigaction(number, &earlier_action, NULL);
        raise(number);
        return;
    }
    while (atomic_flag_test_and_set(&is_reported))
        pause();
    watchdog_end_process(error_log,
                         "%s was cut short, or its disk failed, while the job had it mapped; whole "
                         "segments are kept, so put that right, and run the job again to resume",
                         path);
}
/* NOLINTEND(bugprone-signal-handler,cert-msc54-cpp,cert-sig30-c) */

void bus_errors_report_to(const struct logger *log)
{
    error_log = log;
    struct sigaction action = {.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO};
    sigaction(SIGBUS, &action, &earlier_action);
}
