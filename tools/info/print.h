/* The two forms of fabrt info's output. */
#ifndef INFO_PRINT_H
#define INFO_PRINT_H

#include "findings.h"
#include "host.h"

void print_text(const struct findings *findings, const struct host *host);
void print_json(const struct findings *findings, const struct host *host);

#endif
