/* Guards the port of a rail whose provider runs on kernel sockets.
 *
 * The tcp provider accepts every connection, waits for its connection request with no timeout, and
 * reads the request in blocking mode. If accept() fails for lack of an fd, it retries at once. So
 * unauthenticated connections could use up the fds, stall the loop or make it spin, and libfabric
 * would report none of that.
 *
 * The provider calls accept() itself. The guard guesses the fd (see tcp_sockets.h), and makes the
 * socket a pending connection of its acceptor. If it may have missed a socket, it looks for that in
 * a "sweep" of the process's fds, one slice at a time. */
#ifndef FABRT_RAIL_FABRIC_TCP_GUARD_H
#define FABRT_RAIL_FABRIC_TCP_GUARD_H

#include "rail/rail.h"
#include "runtime/acceptor.h"

struct tcp_guard {
	struct acceptor acceptor;
	struct list rejected;  /* by the acceptor, but not yet shut down */
	struct timer eviction; /* wakes the rail to shut those down */

	struct rail *rail;
	struct watch *watch; /* is ready while a connection waits; NULL if the rail is polled */
	/* Unless NULL, called when a timer has rejected a connection or ended a pause. */
	void (*on_timer)(struct tcp_guard *guard);
	int listener; /* the provider's socket, or -1 if there is nothing to guard */
	union ip address;
	int lowat;
	/* The provider makes links without connection requests, and accepts inside any call. */
	bool is_connectionless;

	/* From tcp_guard_admit: */
	int guess;
	bool is_awaited; /* a connection was waiting */
	bool lacks_fds;

	struct {
		struct timer timer;
		int next;	   /* the first fd of the next slice; 0 unless a sweep is running */
		int highest_guess; /* the sweep ends at the first empty slice above this fd */
		unsigned missed;   /* connections, since the last sweep began */
	} sweep;
};

void tcp_guard_init(struct tcp_guard *guard, struct loop *loop, struct rail *rail,
		    bool is_connectionless, void (*on_timer)(struct tcp_guard *guard));
/* Guards the socket that has the rail's name, and probably the fd @guess. The provider sees no
 * connection until it has sent @lowat bytes or has ended. */
int tcp_guard_start(struct tcp_guard *guard, struct watch *watch, int guess, int lowat);
/* Shuts down the listener and all pending connections, and returns the number of those. The
 * provider frees such a connection only when it sees it end, so make progress that many times. */
unsigned tcp_guard_stop(struct tcp_guard *guard);

/* Call these two before and after a libfabric call that may accept. tcp_guard_admit returns false
 * if a connection waits, and accepting it would fail for lack of an fd. */
bool tcp_guard_admit(struct tcp_guard *guard);
void tcp_guard_track(struct tcp_guard *guard);
/* After that failure: suspends the watch for a while, and asks the rail's owner to free an fd. */
void tcp_guard_pause(struct tcp_guard *guard);
/* Shuts down the connections that are late or too many, and returns whether there were any. Call
 * when the event queue has just been found empty, or a connection's request could still be in it.
 */
bool tcp_guard_evict(struct tcp_guard *guard);

/* Call for each connection request that the provider reports. The connection from @remote is then
 * no longer pending. Returns a guess at its fd. */
int tcp_guard_take(struct tcp_guard *guard, const union ip *remote);
/* Accepted sockets inherit the listener's SO_RCVLOWAT. These reset it for a link: with the link's
 * fd if that is known, or else within REQUEST_TIMEOUT and one sweep. */
int tcp_guard_reset_lowat(const struct tcp_guard *guard, int fd);
void tcp_guard_reset_lowat_soon(struct tcp_guard *guard);

static inline bool tcp_guard_is_paused(const struct tcp_guard *guard)
{
	return acceptor_is_paused(&guard->acceptor);
}

#endif
