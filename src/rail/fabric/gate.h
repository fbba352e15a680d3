/* Guards the port of a rail that runs on kernel sockets.
 *
 * The tcp provider accepts every connection, then waits for its request without limit, and reads
 * that in blocking mode. If accept fails for want of an fd, it tries again at once. So strangers
 * could use up the fds, stall the loop or make it spin, all out of libfabric's sight. */
#ifndef FABRT_RAIL_FABRIC_GATE_H
#define FABRT_RAIL_FABRIC_GATE_H

#include "runtime/loop.h"
#include "wire/address.h"
#include "wire/handshake.h"

/* How long a provider that has no fd to accept with is left alone. */
#define GATE_REST (20 * MILLISECOND)

struct gate {
	struct loop *loop;
	int listener; /* the provider's; -1 where there is nothing to guard */
	union ip address;
	int least;
	unsigned unexplained; /* connections that have made no request */
	bool sweep_due;
	bool sweep_passes; /* those that have become links */
	struct timer patience;
	void (*look_again)(struct gate *gate); /* asks for a read of the event queue */
};

void gate_init(struct gate *gate, struct loop *loop, void (*look_again)(struct gate *gate));
/* The provider sees no connection until it has sent @least bytes, or has ended. An accepted socket
 * inherits that, so if it is above 1, call gate_pass for each link; or, where its socket is not
 * known, gate_pass_soon. */
int gate_guard(struct gate *gate, const struct rail_name *name, int least);
int gate_pass(int fd);
void gate_pass_soon(struct gate *gate);
/* Turns away all who wait. Returns how many the provider has yet to notice. */
unsigned gate_close(struct gate *gate);

/* Call before whatever lets the provider accept. False if that would fail for want of an fd. */
bool gate_admit(struct gate *gate);
/* Call for each connection request that the provider reports. */
void gate_saw_request(struct gate *gate);
/* Call when the event queue has just been found empty: only then is a socket that is not a link's
 * surely a stranger's. Returns whether it has turned any away. */
bool gate_sweep(struct gate *gate);

#endif
