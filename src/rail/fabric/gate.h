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
#define GUARD_PAUSE (20 * MILLISECOND)

struct tcp_guard {
	struct loop *loop;
	int listener; /* the provider's; -1 where there is nothing to guard */
	union ip address;
	int lowat;
	unsigned pending_count; /* connections that have made no request */
	bool sweep_due;
	bool sweep_passes; /* those that have become links */
	struct timer timeout;
	void (*look_again)(struct tcp_guard *tcp_guard); /* asks for a read of the event queue */
};

void tcp_guard_init(struct tcp_guard *tcp_guard, struct loop *loop,
		    void (*look_again)(struct tcp_guard *tcp_guard));
/* The provider sees no connection until it has sent @least bytes, or has ended. An accepted socket
 * inherits that, so if it is above 1, call tcp_guard_reset_lowat for each link; or, where its
 * socket is not known, tcp_guard_reset_lowat_soon. */
int tcp_guard_start(struct tcp_guard *tcp_guard, const struct rail_name *name, int lowat);
int tcp_guard_reset_lowat(int fd);
void tcp_guard_reset_lowat_soon(struct tcp_guard *tcp_guard);
/* Turns away all who wait. Returns how many the provider has yet to notice. */
unsigned tcp_guard_stop(struct tcp_guard *tcp_guard);

/* Call before whatever lets the provider accept. False if that would fail for want of an fd. */
bool tcp_guard_admit(struct tcp_guard *tcp_guard);
/* Call for each connection request that the provider reports. */
void tcp_guard_count_request(struct tcp_guard *tcp_guard);
/* Call when the event queue has just been found empty: only then is a socket that is not a link's
 * surely a stranger's. Returns whether it has turned any away. */
bool tcp_guard_sweep(struct tcp_guard *tcp_guard);

#endif
