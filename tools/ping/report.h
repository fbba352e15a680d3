/* What fabrt ping prints. */
#ifndef PING_REPORT_H
#define PING_REPORT_H

#include "probe.h"

void ping_report_connected(const struct probe *probe);
void ping_report_answer(const struct probe *probe, uint64_t ns);
void ping_report_summary(const struct probe *probe);
void ping_report_json(const struct probe *probe);
/* To stderr: what has failed, and what to do about it. */
void ping_report_failure(const struct probe *probe);

#endif
