/* Counts what the runs have exercised, so that a path that none reaches shows. */
#ifndef SIM_CORE_TALLY_H
#define SIM_CORE_TALLY_H

#include "runtime/base.h"

/* Once. The counts are shared with the processes that are forked afterwards. */
void tally_open(void);
/* Both names are string constants. */
void tally(const char *row, const char *column);
void tally_pause(bool paused);
void tally_print(void);

#endif
