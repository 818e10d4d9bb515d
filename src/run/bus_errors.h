/* A mapped file that is cut short, or whose disk fails, raises SIGBUS in whichever thread touches
 * it. This turns that into an error that names the file, and ends the process as a hang does. */
#ifndef PRONG_RUN_BUS_ERRORS_H
#define PRONG_RUN_BUS_ERRORS_H

#include "src/base/log.h"

/* For the whole process. `log` must outlive it. */
void bus_errors_report_to(const struct logger *log);

#endif
