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

/* One sync of any number of devices. It starts as all zeros. */
struct flush {
	uint64_t wait_until; /* 0 unless a rail could not read */
};

/* Adds @target to a device's list of @targets, unless @mr needs no flush. Tries a first read, whose
 * result shows in the rail's failed_flushes. */
void flush_target_add(struct list *targets, struct flush_target *target, const struct mr *mr,
		      const struct settings *settings);
/* Call before the MR is deregistered. */
void flush_target_remove(struct flush_target *target);

void flush_device(struct flush *flush, struct list *targets, const struct settings *settings);
/* Returns when each of those devices has all the writes that preceded its rails' completions. */
void flush_finish(const struct flush *flush);

#endif
