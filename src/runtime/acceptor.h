/* Guards listening sockets: bounds what unauthenticated connections can cost.
 *
 * A connection is "pending" from accept() until it has authenticated. The acceptor limits the
 * number of pending connections, closes those that time out, evicts one when a new connection
 * needs its place or its fd, and stops accepting for a while when there is none to evict. */
#ifndef FABRT_RUNTIME_ACCEPTOR_H
#define FABRT_RUNTIME_ACCEPTOR_H

#include "runtime/loop.h"

/* How long to stop accepting when the process is out of fds or at the limit. */
#define ACCEPT_PAUSE (10 * MILLISECOND)

struct acceptor;

/* What a pending connection has shown so far. The acceptor evicts the lowest stage first, and gives
 * a higher stage more time to finish. */
enum pending_stage {
	PENDING_SILENT,
	PENDING_HANDSHAKING, /* has begun a valid handshake, which anyone can do */
	PENDING_TAGGED,	     /* has begun it with a message that needs the secret */
};

/* The owner embeds this in its own state for the connection. */
struct pending_conn {
	struct list node;
	uint64_t accepted_at;
	enum pending_stage stage; /* set by the owner */
};

struct listen_socket {
	struct list node;
	struct acceptor *acceptor;
	struct watch watch;	/* its fd is readable when a connection waits */
	uint64_t failing_since; /* when accept() began to fail for a waiting connection; or 0 */
};

struct acceptor_ops {
	/* Accepts one connection and handles it. Returns 0, or the error of accept(). */
	int (*accept)(struct listen_socket *socket);
	/* Closes and frees a connection that the acceptor has removed. @why is for the log. */
	void (*reject)(struct pending_conn *conn, const char *why);
	/* A connection waits, but accept() has failed. Must call acceptor_evict or acceptor_pause,
	 * or the loop would spin. */
	void (*out_of_fds)(struct acceptor *acceptor);
	/* Optional: a pause has ended. This is for an owner whose library calls accept() itself.
	 * Such an owner adds no socket, and so needs neither accept nor out_of_fds. */
	void (*resumed)(struct acceptor *acceptor);
};

struct acceptor {
	struct loop *loop;
	const struct acceptor_ops *ops;
	struct list sockets;
	struct list pending; /* oldest first */
	unsigned pending_count, max_pending;
	uint64_t timeout; /* for a pending connection to authenticate */
	struct timer pause, expiry;
};

void acceptor_init(struct acceptor *acceptor, struct loop *loop, const struct acceptor_ops *ops,
		   unsigned max_pending, uint64_t timeout);
/* Rejects every pending connection. The owner removes the sockets. */
void acceptor_close(struct acceptor *acceptor);

/* Starts accepting whenever @fd is readable. Remove the socket even if this call fails. */
int acceptor_add_socket(struct acceptor *acceptor, struct listen_socket *socket, int fd);
void acceptor_remove_socket(struct listen_socket *socket);

void acceptor_add_pending(struct acceptor *acceptor, struct pending_conn *conn);
/* The connection has authenticated, or its owner is closing it. */
void acceptor_remove_pending(struct acceptor *acceptor, struct pending_conn *conn);

/* Rejects the pending connection that is least likely to be a real peer. Returns false if there is
 * none, or if all are handshaking and still have time. */
bool acceptor_evict(struct acceptor *acceptor);
/* Leaves new connections waiting in the kernel for @duration. */
void acceptor_pause(struct acceptor *acceptor, uint64_t duration);

static inline bool acceptor_is_paused(const struct acceptor *acceptor)
{
	return timer_running(&acceptor->pause);
}

#endif
