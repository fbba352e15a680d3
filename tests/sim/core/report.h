/* The output of the simulation: the trace, the failed check that ends a run, and the tally. */
#ifndef SIM_CORE_REPORT_H
#define SIM_CORE_REPORT_H

#include "runtime/base.h"

extern bool tracing;

PRINTF_LIKE(1) void report_line(const char *format, ...);
/* Ends the process, because its state cannot be trusted after a failed check. */
PRINTF_LIKE(1) _Noreturn void report_failure(const char *format, ...);

#define TRACE(...) (tracing ? report_line(__VA_ARGS__) : (void)0)
#define CHECK(holds, ...) ((holds) ? (void)0 : report_failure(__VA_ARGS__))

/* Returns a name such as "ECANCELED", or "ok". */
const char *status_name(int status);

/* The tally counts what the runs have exercised, and so shows a case that no run reaches. */

/* Call this once. Processes that are forked afterwards share the counts. */
void tally_open(void);
/* Adds one to a count. Both names must be string constants. */
void tally(const char *row, const char *column);
void tally_pause(bool paused);
void tally_print(void);

#endif
