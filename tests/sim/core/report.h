/* What a run says: its trace, and the broken promise that ends it. */
#ifndef SIM_CORE_REPORT_H
#define SIM_CORE_REPORT_H

#include "runtime/base.h"

extern bool tracing;

PRINTF_LIKE(1) void report_line(const char *format, ...);
/* Ends the process, since nothing in it can be trusted any more. */
PRINTF_LIKE(1) _Noreturn void report_failure(const char *format, ...);

#define TRACE(...) (tracing ? report_line(__VA_ARGS__) : (void)0)
#define CHECK(holds, ...) ((holds) ? (void)0 : report_failure(__VA_ARGS__))

/* Such as "ECANCELED", or "ok". */
const char *status_name(int status);

/* Counts what the runs have exercised, so that a path that none reaches shows. */

/* Once. The counts are shared with the processes that are forked afterwards. */
void tally_open(void);
/* Both names are string constants. */
void tally(const char *row, const char *column);
void tally_pause(bool paused);
void tally_print(void);

#endif
