/* What the user sees while Prong works, all on standard error. */
#ifndef PRONG_CLI_CONSOLE_H
#define PRONG_CLI_CONSOLE_H

#include "src/base/log.h"

/* Writes each message as one line that starts with "prong: ". Progress is a bar on a terminal, and
 * a plain line now and then in a log file. */
extern const struct logger console;

#endif
