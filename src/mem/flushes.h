/* Flushing reads, for a device whose driver cannot make a NIC's writes visible. Each rail that
 * may have written to the device reads a byte of it, through any one of the device's MRs. */
#ifndef FABRT_MEM_FLUSHES_H
#define FABRT_MEM_FLUSHES_H

#include "rail/rail.h"

/* An MR that a flushing read can use. */
struct flush_target {
	const struct mr *mr;
	struct list in_device; /* linked for only one of a device's targets on each rail */
	struct list spares;    /* a ring of the device's targets on this rail */
	uint64_t completions;  /* the rail's count at the last flush */
};

/* Adds @target to a device's list of @targets, unless @mr needs no flush. Fails if the rail cannot
 * read through @mr. */
int flush_target_add(struct list *targets, struct flush_target *target, const struct mr *mr);
/* Call before the MR is deregistered. */
void flush_target_remove(struct flush_target *target);

/* Returns when the device has all the writes that preceded its rails' completions so far. */
void flush_all(struct list *targets, const struct settings *settings);

#endif
