/* libfabric's providers: what fi_getinfo does not report, or reports falsely. */
#ifndef FABRT_RAIL_FABRIC_PROVIDER_H
#define FABRT_RAIL_FABRIC_PROVIDER_H

#include <rdma/fabric.h>

#include "rail/rail.h"

/* Other code tests a field, never a provider's name. */
struct provider {
	const char *name;      /* as in the settings; NULL in the rows for any other */
	const char *base_name; /* libfabric's, where it is a fabric of that provider */
	bool connectionless;
	bool automatic;	       /* provider=auto may choose it */
	struct rail_caps caps; /* the sizes are lowered to what the NIC reports */
	uint64_t fi_caps;      /* to ask for, besides messages and RMA */

	/* It runs on kernel sockets, and accepts them from anyone: see gate.h. */
	bool uses_sockets;
	/* It needs no descriptor and has no doorbell, so frames need no packets. */
	bool sends_in_place;
	/* No number of posts overruns its queues, and one to a stopped peer may never end. */
	bool queues_are_elastic;
	/* Its endpoints in one process use each other's memory, even after one has been closed. */
	bool shares_mappings;
	/* An address that no link needs is removed only when there are more than this many. */
	unsigned addresses_kept;
	/* Unless 0, a frame goes in sends of at most this size. They must arrive in order. */
	size_t max_send;

	/* Endpoint options that say whether the CPUs do the RMA after all; 0 if there are none. */
	int emulates_read_option, emulates_write_option;
	/* Domain controls to turn off; 0 if there are none. */
	int controls_to_disable[3];
	/* Its wait fd is drained only by a blocking read, so it would never let the loop sleep. */
	bool wait_fd_stays_ready;
	/* With no event queue to report an inner error to, it aborts the process. */
	bool needs_event_queue;
	/* It registers the address that comes with a dmabuf, as if that were the host's. */
	bool ignores_dmabuf;
	/* Without this flag, which is libfabric's own, a closed MR stays pinned and reachable. */
	uint64_t uncached_flag;
	/* Elsewhere, and in older libraries, this bit means other things. */
	uint64_t high_pps_flag;
	uint32_t high_pps_from;

	/* Below this library version, closing an endpoint in the middle of a read's data frees the
	 * read twice, which corrupts the completion queue of every other link. */
	uint32_t closes_mid_read_from;
	/* From this version, a connection that sends only the header of a request, of this size, is
	 * forgotten with its fd still open. */
	uint32_t leaks_header_only_from;
	int request_header_size;
};

/* The rows in order of preference; NULL after the last. */
const struct provider *provider_at(size_t index);

/* How much a connection must have sent before the provider may see it. */
int provider_min_request_size(const struct provider *provider);

/* That of the libfabric that is loaded, as in "1.17". */
void provider_library_version(char *text, size_t size);

/* Turns libfabric's own negative codes into errno values. */
int fabric_status(ssize_t rc);
/* Like fail, for a libfabric call that gave @rc. */
int fabric_fail(ssize_t rc, const char *action);

#endif
