#include "src/run/console.h"

#include "src/base/clock.h"
#include "src/base/text.h"

#include <math.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ERASE_LINE "\r\033[K"

enum { BAR_CELLS = 20 };
static const double bar_seconds = 0.2, first_line_seconds = 5, line_seconds = 30;

static atomic_bool bar_is_drawn;

void say(const char *format, ...)
{
    char text[4096];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    /* A file's name must not be able to break the line, or to command the terminal. */
    for (char *at = text; *at; at++)
        if ((unsigned char)*at < ' ')
            *at = '?';
    fprintf(stderr, "%sprong: %s\n", bar_is_drawn ? ERASE_LINE : "", text);
}

/* Under mpirun a rank writes to a pipe, so what counts is where its parent writes. */
static bool on_terminal(void)
{
    const char *term = getenv("TERM");
    if (term && strcmp(term, "dumb") == 0)
        return false;
    if (!getenv("OMPI_COMM_WORLD_RANK"))
        return isatty(STDERR_FILENO);
    char link[64], own[64] = "", parents[64] = "";
    snprintf(link, sizeof link, "/proc/%d/fd/2", (int)getppid());
    return readlink("/proc/self/fd/2", own, sizeof own - 1) > 0 && strncmp(own, "pipe:", 5) == 0 &&
           readlink(link, parents, sizeof parents - 1) > 0 &&
           (strncmp(parents, "/dev/pts/", 9) == 0 || strncmp(parents, "/dev/tty", 8) == 0);
}

void progress_begin(struct progress *progress, const char *noun, int64_t total, bool shown)
{
    double now = clock_now();
    *progress = (struct progress){noun, total, now, INFINITY, shown && on_terminal()};
    if (shown)
        progress->next_update = now + (progress->as_bar ? 0 : first_line_seconds);
}

void progress_update(struct progress *progress, int64_t done)
{
    double now = clock_now();
    if (now < progress->next_update)
        return;
    progress->next_update = now + (progress->as_bar ? bar_seconds : line_seconds);
    double share = progress->total ? (double)done / (double)progress->total : 1;
    double rate = (double)done / (now - progress->start);
    char text[160];
    snprintf(text, sizeof text, "%3.0f%% %lld/%lld %s, %.0f/s", floor(100 * share), (long long)done,
             (long long)progress->total, progress->noun, rate);
    if (done) {
        long long left = (long long)((double)(progress->total - done) / rate);
        text_append(text, sizeof text, ", %lld:%02lld:%02lld left", left / 3600, left / 60 % 60,
                    left % 60);
    }
    if (!progress->as_bar) {
        say("%s", text + strspn(text, " "));
        return;
    }
    char bar[BAR_CELLS + 1] = "";
    for (int cell = 0; cell < BAR_CELLS; cell++)
        bar[cell] = cell + 1 <= share * BAR_CELLS ? '#' : '.';
    fprintf(stderr, ERASE_LINE "[%s] %s", bar, text);
    bar_is_drawn = true;
}

void progress_end(struct progress *progress)
{
    if (progress->as_bar)
        fputs(ERASE_LINE, stderr);
    bar_is_drawn = false;
}
