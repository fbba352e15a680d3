/* Logs a line if the `log` setting includes its level: to the function of fabrt_on_log, or stderr.
 */
#ifndef FABRT_RUNTIME_LOG_H
#define FABRT_RUNTIME_LOG_H

#include "runtime/settings.h"

PRINTF_LIKE(3)
void log_line(const struct settings *settings, enum log_level level, const char *format, ...);

#endif
