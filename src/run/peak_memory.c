#include "src/run/peak_memory.h"

#include "src/base/clock.h"
#include "src/base/files.h"
#include "src/base/numbers.h"

#include <stdlib.h>
#include <string.h>

static const double interval_seconds = 0.1;

static struct {
    int64_t peak_bytes;
    int64_t file_bytes; /* of the program, its libraries and the dataset's index */
    double next_sample;
} memory;

/* Not getrusage's figure, which starts from that of the process that launched this one. */
static int64_t status_bytes(const char *key)
{
    char status[1 << 16]; /* the key follows a list of the user's groups, which can be long */
    const char *line = strstr(file_read_text("/proc/self/status", status, sizeof status), key);
    return line ? strtoll(line + strlen(key), NULL, 10) * 1024 : 0;
}

void peak_memory_begin(void)
{
    memory.peak_bytes = status_bytes("\nVmHWM:");
    memory.file_bytes = status_bytes("\nRssFile:") + status_bytes("\nRssShmem:");
}

void peak_memory_sample(bool is_due)
{
    if (!is_due && clock_now() < memory.next_sample)
        return;
    memory.next_sample = clock_now() + interval_seconds;
    int64_t bytes = memory.file_bytes + status_bytes("\nRssAnon:");
    memory.peak_bytes = MAX(memory.peak_bytes, bytes);
}

int64_t peak_memory_bytes(void)
{
    return memory.peak_bytes;
}
