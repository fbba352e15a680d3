/* What control connections and the links of the tcp provider both need from a TCP socket. */
#ifndef FABRT_RUNTIME_TCP_H
#define FABRT_RUNTIME_TCP_H

#include "runtime/base.h"

enum keepalive_probes {
	CONTROL_KEEPALIVE_PROBES = 3,
	/* A link outlasts the control connection, whose end tells a silent peer from a dead one. */
	LINK_KEEPALIVE_PROBES = 9,
};

/* Turns on TCP keepalive, so that a firewall does not forget an idle connection, and the kernel
 * ends one that is cut off: a control connection after about @timeout_ms. Returns that time as the
 * kernel has rounded it, in milliseconds, or -1 with errno set. */
int tcp_keep_alive(int fd, uint64_t timeout_ms, enum keepalive_probes probes);

/* Counts since the connection was made. */
struct link_progress {
	uint64_t received;     /* bytes that have arrived from the peer's host */
	uint64_t received_ago; /* nanoseconds since the last of those */
	uint64_t acked;	       /* bytes that the peer's host has acknowledged */
	uint64_t unacked;      /* bytes that the kernel has taken and that are not in `acked` yet */
	uint64_t min_round_trip; /* in nanoseconds */
	bool has_unsent;	 /* some of those wait to be sent, so the provider may hold more */
};

bool tcp_count_bytes(int fd, struct link_progress *progress);

#endif
