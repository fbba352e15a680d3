/* Guards the port of a rail that runs on kernel sockets.
 *
 * The tcp provider accepts every connection, then waits for its request without limit, and reads
 * that in blocking mode. If accept fails for want of an fd, it tries again at once. So strangers
 * could use up the fds, stall the loop or make it spin, all out of libfabric's sight. */
#ifndef FABRT_RAIL_GATE_H
#define FABRT_RAIL_GATE_H

#include "runtime/loop.h"
#include "wire/address.h"

struct gate {
	struct loop *loop;
	int listener; /* the provider's; -1 where there is nothing to guard */
	union ip address;
	unsigned unexplained; /* connections that have made no request */
	struct timer sweep;
};

void gate_init(struct gate *gate, struct loop *loop);
int gate_guard(struct gate *gate, const union ip *address);
/* Turns away all who wait. Returns how many the provider has yet to notice. */
unsigned gate_close(struct gate *gate);

/* Call before whatever lets the provider accept. False if that would fail for want of an fd. */
bool gate_admit(struct gate *gate);
/* Call for each connection request that the provider reports. */
void gate_saw_request(struct gate *gate);

#endif
