/* How library code tells the user something. It never prints: the program or the caller of
 * libprong supplies a logger. Every function here accepts a NULL logger, which discards. */
#ifndef PRONG_BASE_LOG_H
#define PRONG_BASE_LOG_H

#include "prong.h"

struct logger {
    /* Called from any thread, with one line that has no prefix and no newline. */
    void (*write)(void *context, enum prong_log_level level, const char *message);
    /* Optional, and for one thread. They follow one long task at a time. */
    void (*progress_begin)(void *context, const char *noun, int64_t total);
    void (*progress_update)(void *context, int64_t done);
    void (*progress_end)(void *context);
    void *context;
};

void log_write(const struct logger *log, enum prong_log_level level, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

#define log_info(log, ...) log_write(log, PRONG_LOG_INFO, __VA_ARGS__)
#define log_warning(log, ...) log_write(log, PRONG_LOG_WARNING, __VA_ARGS__)
#define log_error(log, ...) log_write(log, PRONG_LOG_ERROR, __VA_ARGS__)

/* `noun` is a literal such as "samples". */
void log_progress_begin(const struct logger *log, const char *noun, int64_t total);
void log_progress_update(const struct logger *log, int64_t done);
void log_progress_end(const struct logger *log);

#endif
