#include "src/run/meter.h"

#include "src/base/clock.h"
#include "src/base/files.h"
#include "src/base/thread.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define STARTS_WITH(text, prefix) (strncmp(text, prefix, strlen(prefix)) == 0)

static const double poll_interval_seconds = 5;

static const char *powercap_folder(void)
{
    const char *override = getenv("PRONG_TEST_POWERCAP");
    return override ? override : "/sys/class/powercap";
}

/* Returns `path`, which is empty if it would be too long. */
static const char *zone_file(char *path, const char *zone, const char *name)
{
    struct prong_error ignored;
    if (path_format(path, &ignored, "%s/%s/%s", powercap_folder(), zone, name) < 0)
        *path = '\0';
    return path;
}

/* Reads a counter that stays open. Returns "" if it cannot be read. */
static const char *reread_text(int fd, char *text, size_t size)
{
    ssize_t got = pread(fd, text, size - 1, 0);
    text[got > 0 ? got : 0] = '\0';
    return text;
}

/* Only packages and DRAM count. The other RAPL zones are parts of a package, or the sum of all. */
static int add_zone(void *context, const char *zone, unsigned char type, struct prong_error *err)
{
    (void)type;
    struct meter *meter = context;
    char path[PATH_MAX], text[32];
    if (!STARTS_WITH(zone, "intel-rapl:"))
        return 0;
    file_read_text(zone_file(path, zone, "name"), text, sizeof text);
    if (!STARTS_WITH(text, "package") && !STARTS_WITH(text, "dram"))
        return 0;
    int fd = meter->zone_count < METER_MAX_ZONES
                 ? open(zone_file(path, zone, "energy_uj"), O_RDONLY | O_CLOEXEC)
                 : -1;
    if (fd < 0)
        return fail_errno(err, "read the energy of", zone);
    struct zone *added = &meter->zone[meter->zone_count++];
    *added = (struct zone){.fd = fd,
                           .microjoules = strtoll(reread_text(fd, text, sizeof text), NULL, 10)};
    file_read_text(zone_file(path, zone, "max_energy_range_uj"), text, sizeof text);
    added->max_microjoules = strtoll(text, NULL, 10);
    return 0;
}

double meter_process_cpu_seconds(void)
{
    struct timespec used;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return (double)used.tv_sec + (double)used.tv_nsec * 1e-9;
}

static int64_t bytes_read(void)
{
    char text[64];
    file_read_text("/proc/self/io", text, sizeof text);
    return STARTS_WITH(text, "rchar:") ? strtoll(text + strlen("rchar:"), NULL, 10) : 0;
}

void meter_begin(struct meter *meter, bool measures_node)
{
    struct prong_error ignored;
    *meter = (struct meter){.costs = {.cpu_seconds = -meter_process_cpu_seconds(),
                                      .seconds_without_core = -thread_seconds_without_core(),
                                      .bytes_read = -bytes_read(),
                                      .measures_node = measures_node}};
    meter->costs.has_joules = measures_node &&
                              folder_visit(powercap_folder(), add_zone, meter, &ignored) == 0 &&
                              meter->zone_count;
}

static void read_zones(struct meter *meter)
{
    for (struct zone *zone = meter->zone; zone < meter->zone + meter->zone_count; zone++) {
        char text[32];
        if (!*reread_text(zone->fd, text, sizeof text))
            continue;
        int64_t now = strtoll(text, NULL, 10), used = now - zone->microjoules;
        meter->costs.joules += (double)(used < 0 ? used + zone->max_microjoules : used) * 1e-6;
        zone->microjoules = now;
    }
}

void meter_poll(struct meter *meter)
{
    if (!meter->zone_count || clock_now() < meter->next_reading)
        return;
    meter->next_reading = clock_now() + poll_interval_seconds;
    read_zones(meter);
}

struct host_costs meter_end(struct meter *meter)
{
    read_zones(meter);
    while (meter->zone_count)
        close(meter->zone[--meter->zone_count].fd);
    meter->costs.cpu_seconds += meter_process_cpu_seconds();
    meter->costs.seconds_without_core += thread_seconds_without_core();
    meter->costs.bytes_read += bytes_read();
    /* Some virtual machines show counters that never move. */
    meter->costs.has_joules &= meter->costs.joules > 0;
    return meter->costs;
}
