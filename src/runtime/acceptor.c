#include "runtime/acceptor.h"

#include <poll.h>

/* How long a connection is safe from eviction. A flood can reach PENDING_HANDSHAKING, and real
 * peers wait in the kernel behind it, so that time is short. A real peer that is evicted dials
 * again. */
static const uint64_t grace[] = {
	[PENDING_HANDSHAKING] = 100 * MILLISECOND,
	[PENDING_TAGGED] = 3 * SECOND,
};

enum {
	MAX_ACCEPTS_PER_TURN = 32
};

/* ---- Pending connections ---- */

static struct pending_conn *pending_at(struct list *node)
{
	return container_of(node, struct pending_conn, node);
}

void acceptor_add_pending(struct acceptor *acceptor, struct pending_conn *conn)
{
	*conn = (struct pending_conn){.accepted_at = acceptor->loop->now};
	list_append(&acceptor->pending, &conn->node);
	acceptor->pending_count++;
	if (!timer_running(&acceptor->expiry))
		loop_timer(acceptor->loop, &acceptor->expiry, acceptor->timeout);
}

void acceptor_remove_pending(struct acceptor *acceptor, struct pending_conn *conn)
{
	list_remove(&conn->node);
	acceptor->pending_count--;
}

static void reject(struct acceptor *acceptor, struct pending_conn *conn, const char *why)
{
	acceptor_remove_pending(acceptor, conn);
	acceptor->ops->reject(conn, why);
}

static void on_expiry(struct timer *timer)
{
	struct acceptor *acceptor = container_of(timer, struct acceptor, expiry);
	list_each (node, &acceptor->pending) {
		uint64_t deadline = pending_at(node)->accepted_at + acceptor->timeout;
		if (deadline > acceptor->loop->now) {
			loop_timer(acceptor->loop, timer, deadline - acceptor->loop->now);
			return;
		}
		reject(acceptor, pending_at(node), "it has not finished the handshake in time");
	}
}

/* Returns the oldest connection of the lowest stage, among those whose grace has ended. */
static struct pending_conn *choose_victim(struct acceptor *acceptor)
{
	struct pending_conn *victim = NULL;
	list_each (node, &acceptor->pending) {
		struct pending_conn *conn = pending_at(node);
		if (conn->stage == PENDING_SILENT)
			return conn;
		if (conn->accepted_at + grace[conn->stage] <= acceptor->loop->now &&
		    (!victim || conn->stage < victim->stage))
			victim = conn;
	}
	return victim;
}

bool acceptor_evict(struct acceptor *acceptor)
{
	struct pending_conn *victim = choose_victim(acceptor);
	if (victim)
		reject(acceptor, victim, "a newer connection needs its place");
	return victim != NULL;
}

/* ---- Listening sockets ---- */

static struct watch *watch_at(struct list *node)
{
	return &container_of(node, struct listen_socket, node)->watch;
}

/* A socket with a waiting connection stays readable, so the loop would spin if it were watched. */
void acceptor_pause(struct acceptor *acceptor, uint64_t duration)
{
	list_each (node, &acceptor->sockets)
		loop_unwatch(acceptor->loop, watch_at(node));
	loop_timer(acceptor->loop, &acceptor->pause, duration);
}

static void on_pause_over(struct timer *timer)
{
	struct acceptor *acceptor = container_of(timer, struct acceptor, pause);
	list_each (node, &acceptor->sockets)
		if (!watch_at(node)->slot && loop_watch(acceptor->loop, watch_at(node)) < 0)
			loop_timer(acceptor->loop, timer, ACCEPT_PAUSE);
	if (acceptor->ops->resumed)
		acceptor->ops->resumed(acceptor);
}

/* Only the first connection is known to be waiting, so only the first may evict another. */
static void on_readable(struct watch *watch, short events)
{
	(void)events;
	struct listen_socket *socket = container_of(watch, struct listen_socket, watch);
	struct acceptor *acceptor = socket->acceptor;
	if (acceptor->pending_count >= acceptor->max_pending && !acceptor_evict(acceptor)) {
		acceptor_pause(acceptor, ACCEPT_PAUSE);
		return;
	}
	int rc = acceptor->ops->accept(socket);
	if (rc == 0 || rc == -EAGAIN || rc == -ECONNABORTED) {
		socket->failing_since = 0;
	} else {
		if (!socket->failing_since)
			socket->failing_since = acceptor->loop->now;
		acceptor->ops->out_of_fds(acceptor);
	}
	for (int i = 1; i < MAX_ACCEPTS_PER_TURN && rc == 0 && watch->slot &&
			acceptor->pending_count < acceptor->max_pending;
	     i++)
		rc = acceptor->ops->accept(socket);
}

int acceptor_add_socket(struct acceptor *acceptor, struct listen_socket *socket, int fd)
{
	socket->acceptor = acceptor;
	socket->failing_since = 0;
	socket->watch = (struct watch){.fd = fd, .events = POLLIN, .ready = on_readable};
	list_append(&acceptor->sockets, &socket->node);
	return loop_watch(acceptor->loop, &socket->watch);
}

void acceptor_remove_socket(struct listen_socket *socket)
{
	loop_unwatch(socket->acceptor->loop, &socket->watch);
	list_remove(&socket->node);
}

void acceptor_init(struct acceptor *acceptor, struct loop *loop, const struct acceptor_ops *ops,
		   unsigned max_pending, uint64_t timeout)
{
	*acceptor = (struct acceptor){
		.loop = loop, .ops = ops, .max_pending = max_pending, .timeout = timeout};
	list_init(&acceptor->sockets);
	list_init(&acceptor->pending);
	timer_init(&acceptor->pause, on_pause_over);
	timer_init(&acceptor->expiry, on_expiry);
}

void acceptor_close(struct acceptor *acceptor)
{
	list_each (node, &acceptor->pending)
		reject(acceptor, pending_at(node), "the runtime is closing");
	loop_timer_stop(acceptor->loop, &acceptor->pause);
	loop_timer_stop(acceptor->loop, &acceptor->expiry);
}
