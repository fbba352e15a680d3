/* Prints what a run measured. */
#ifndef BENCH_REPORT_H
#define BENCH_REPORT_H

#include "client.h"
#include "plan.h"

void report_heading(void);
void report_row(const struct plan *plan, const struct measurement *measured);

/* One object, on one line. */
void report_json(const struct plan *plan, const struct measurement *measured);

#endif
