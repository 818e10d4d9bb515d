/* What the user sees while Prong works, all on standard error. */
#ifndef PRONG_RUN_CONSOLE_H
#define PRONG_RUN_CONSOLE_H

#include <stdbool.h>
#include <stdint.h>

/* Writes "prong: ..." as one line. Any thread may call it. */
void say(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* A bar on a terminal, and a plain line now and then in a log. */
struct progress {
    const char *noun;
    int64_t total;
    double start, next_update;
    bool as_bar;
};

/* `shown` is false on all ranks but one. */
void progress_begin(struct progress *progress, const char *noun, int64_t total, bool shown);
void progress_update(struct progress *progress, int64_t done);
void progress_end(struct progress *progress);

#endif
