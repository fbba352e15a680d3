/* A connectionless rail's address vector. Links to the same remote rail share one address, since
 * providers disagree about the effect of removing an address that was inserted twice. */
#ifndef FABRT_RAIL_FABRIC_AV_H
#define FABRT_RAIL_FABRIC_AV_H

#include "rail/fabric/fabric.h"
#include "runtime/ranges.h"

struct av_address {
	fi_addr_t addr;
	unsigned users;
	struct range by_name;
	struct list unused;
};

struct av {
	struct fabric *fabric;
	struct fid_av *fid;
	struct ranges by_name; /* keyed by a hash of the remote rail's name */
	struct list unused;    /* addresses without users, oldest first */
	unsigned count;

	/* Only if the provider shares mappings. The lock of the process's list guards these. */
	struct list in_process;
	bool is_shared; /* with a rail of this process: one of the two has the other's address */
	bool is_closed;
};

/* av_close is safe on a zeroed @av, and after a failure here. */
int av_open(struct av *av, struct fabric *fabric);
/* Call after closing the endpoint and releasing every address. */
void av_close(struct av *av);

int av_acquire(struct av *av, const struct rail_name *name, struct av_address **address);
/* The caller must have no post outstanding: shm crashes if a post's address is removed. */
void av_release(struct av *av, struct av_address *address);

/* Where a provider shares mappings, rails of one process that know each other use each other's
 * memory. So all such rails are destroyed together, when the last of them closes.
 *
 * Such a rail joins once it has an endpoint and a name, and must then leave. av_leave_process calls
 * @destroy at once, or leaves that call to the thread that closes the last rail. */
void av_join_process(struct av *av);
void av_leave_process(struct av *av, void (*destroy)(struct fabric *fabric));

#endif
