/* Guards the port of a rail whose provider runs on kernel sockets.
 *
 * The tcp provider accepts every connection, waits for its connection request with no timeout, and
 * reads the request in blocking mode. If accept() fails for lack of an fd, it retries at once. So
 * unauthenticated connections could use up the fds, stall the loop or make it spin, and libfabric
 * would report none of that.
 *
 * The provider calls accept() itself and does not reveal the fd. The guard can therefore only count
 * pending connections, and closes them all at once, in a "sweep" of the process's sockets. */
#ifndef FABRT_RAIL_FABRIC_TCP_GUARD_H
#define FABRT_RAIL_FABRIC_TCP_GUARD_H

#include "rail/rail.h"
#include "runtime/acceptor.h"

struct tcp_guard {
	struct acceptor acceptor;
	struct pending_conn pending; /* stands for all pending connections, and times their sweep */
	unsigned pending_count;	     /* accepted connections that have made no request */
	bool sweep_due;
	bool sweep_resets_lowat; /* on the sockets that have become links */

	struct rail *rail;
	struct watch *watch; /* is ready while a connection waits; NULL if the rail is polled */
	/* Unless NULL, called when a timer makes a sweep due or ends a pause. */
	void (*on_timer)(struct tcp_guard *guard);
	int listener; /* the provider's socket, or -1 if there is nothing to guard */
	union ip address;
	int lowat;
};

void tcp_guard_init(struct tcp_guard *guard, struct loop *loop, struct rail *rail,
		    void (*on_timer)(struct tcp_guard *guard));
/* Guards the socket that has the rail's name. The provider sees no connection until it has sent
 * @lowat bytes or has ended. Accepted sockets inherit that SO_RCVLOWAT, so if @lowat is above 1,
 * reset it for each link: with the link's fd if that is known, or else in the next sweep. */
int tcp_guard_start(struct tcp_guard *guard, struct watch *watch, int lowat);
int tcp_guard_reset_lowat(int fd);
void tcp_guard_reset_lowat_soon(struct tcp_guard *guard);
/* Shuts down the listener and all pending connections, and returns the number of those. The
 * provider frees such a connection only when it sees it end, so make progress that many times. */
unsigned tcp_guard_stop(struct tcp_guard *guard);

/* Call before any libfabric call that may accept. Counts the waiting connection, if there is one.
 * Returns false if accepting it would fail for lack of an fd. */
bool tcp_guard_admit(struct tcp_guard *guard);
/* After that failure: suspends the watch for a while, and asks the rail's owner to free an fd. */
void tcp_guard_pause(struct tcp_guard *guard);
/* Call for each connection request that the provider reports. */
void tcp_guard_count_request(struct tcp_guard *guard);
/* Sweeps if that is due, and returns whether it shut any connection down. Call when the event queue
 * has just been found empty, or the sweep could hit a connection whose request is still in it. */
bool tcp_guard_sweep(struct tcp_guard *guard);

static inline bool tcp_guard_is_paused(const struct tcp_guard *guard)
{
	return acceptor_is_paused(&guard->acceptor);
}

/* Returns the fd of a TCP connection, or -1. Costs a system call for each open fd. */
int tcp_find_connection(const union ip *local, const union ip *remote);
int tcp_unread_bytes(int fd);

#endif
