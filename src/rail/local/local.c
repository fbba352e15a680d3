/* The local rail, which reaches peers on this host through shared memory. This file sets links up,
 * accepts them, schedules their polls and frees them. link.c moves their data. */
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <poll.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/vfs.h>

#include "rail/local/sharing.h"
#include "runtime/error.h"
#include "runtime/heap.h"
#include "wire/frame.h"

#define HELLO_RETRY_DELAY (10 * MILLISECOND)

enum {
	/* A real peer sends its hello right after connect(), and retries if it is evicted. */
	MAX_PENDING_CONNS = 64,
};

/* A connection whose hello has arrived. A link that accepts it takes the fds and leaves -1. */
struct local_request {
	struct conn_request request;
	int socket;
	struct hello hello;
	int status; /* of receiving the hello, and later of creating the link */
};

/* A connection whose hello has not arrived. Any process in the network namespace can open one. */
struct local_pending {
	struct pending_conn conn;
	struct local_rail *local;
	struct watch watch;
};

static struct loop *loop_of(const struct local_link *link)
{
	return local_rail_of(link->link.rail)->loop;
}

/* ---- Exchanging hellos ---- */

/* A write to a file, pipe or socket that a peer passed instead could block or raise a signal. */
static bool is_safe_wake_fd(int fd)
{
	struct statfs system;
	return fstatfs(fd, &system) == 0 && system.f_type == ANON_INODE_FS_MAGIC &&
	       fcntl(fd, F_SETFL, O_NONBLOCK) == 0;
}

static int map_remote_ring(struct local_link *link)
{
	int rc = is_safe_wake_fd(link->remote.wake_fd)
			 ? ring_map(&link->in, link->remote.ring_fd)
			 : fail(-EPROTO, "the peer's wake fd is not an eventfd");
	fd_close(link->remote.ring_fd);
	link->remote.ring_fd = -1;
	return rc;
}

static int create_local_fds(struct local_link *link)
{
	int fd = ring_create(&link->out);
	if (fd < 0)
		return fd;
	link->local.ring_fd = fd;
	link->local.wake_fd = link->wake.fd = fd_own(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
	return link->wake.fd < 0 ? fail_errno("cannot create an eventfd") : 0;
}

/* From now on only the end of the socket is an event. A grant waits there for its record. */
static int set_connected(struct local_link *link)
{
	link->state = LOCAL_CONNECTED;
	local_start_sharing(link);
	local_link_wake(link);
	loop_unwatch(loop_of(link), &link->socket);
	link->socket.events = POLLRDHUP;
	int rc = loop_watch(loop_of(link), &link->socket);
	return rc < 0 ? rc : loop_watch(loop_of(link), &link->wake);
}

static int connect_socket(struct local_link *link)
{
	int fd = hello_connect(&link->to);
	if (fd == -ECONNREFUSED)
		return fail(fd, "the peer cannot share memory with this process: it has exited, or "
				"is on another host or in another network namespace "
				"(use provider=auto)");
	if (fd < 0)
		return fail(fd, "cannot connect a Unix socket: %s", status_text(fd));
	link->socket.fd = fd;
	return 0;
}

static int send_hello(struct local_link *link)
{
	int rc = hello_send(link->socket.fd, &link->local);
	if (rc == -EPIPE || rc == -ECONNRESET) {
		/* The peer has closed the socket. Report a broken link, which the owner retries. */
		local_link_fail(link, -ECONNRESET);
		return 0;
	}
	if (rc < 0)
		return fail(rc, "cannot pass a ring to the peer: %s", status_text(rc));
	fd_close(link->local.ring_fd);
	link->local.ring_fd = -1;
	return link->in.memory ? set_connected(link) : loop_watch(loop_of(link), &link->socket);
}

static int connect_and_send_hello(struct local_link *link)
{
	int rc = link->socket.fd < 0 ? connect_socket(link) : 0;
	if (rc == 0)
		rc = send_hello(link);
	if (rc != -EAGAIN)
		return rc;
	loop_timer(loop_of(link), &link->retry, HELLO_RETRY_DELAY);
	return 0;
}

static void on_retry(struct timer *timer)
{
	struct local_link *link = container_of(timer, struct local_link, retry);
	int rc = connect_and_send_hello(link);
	if (rc < 0)
		local_link_fail(link, rc);
}

static void receive_hello(struct local_link *link)
{
	int rc = hello_receive(link->socket.fd, &link->remote);
	if (rc == 0)
		rc = map_remote_ring(link);
	if (rc == 0)
		rc = set_connected(link);
	if (rc < 0 && rc != -EAGAIN)
		local_link_fail(link, rc);
}

static void on_socket_ready(struct watch *watch, short events)
{
	(void)events;
	struct local_link *link = container_of(watch, struct local_link, socket);
	if (link->state == LOCAL_CONNECTING) {
		receive_hello(link);
	} else if (socket_has_ended(watch->fd)) {
		loop_unwatch(loop_of(link), watch);
		link->link.has_ended = true;
		local_link_wake(link);
	}
}

static void on_wake(struct watch *watch, short events)
{
	(void)events;
	eventfd_read(watch->fd, &(eventfd_t){0});
	local_link_wake(container_of(watch, struct local_link, wake));
}

/* ---- Creating and freeing links ---- */

static void free_link(struct local_link *link)
{
	loop_unwatch(loop_of(link), &link->socket);
	loop_unwatch(loop_of(link), &link->wake);
	if (link->socket.fd >= 0)
		shutdown(link->socket.fd, SHUT_RDWR); /* a child process may hold a copy */
	fd_close(link->socket.fd);
	hello_close_fds(&link->local);
	hello_close_fds(&link->remote);
	local_link_free_peer_reads(link);
	ring_unmap(&link->in);
	ring_unmap(&link->out);
	list_remove(&link->node);
	heap_free(link);
}

static int accept_request(struct local_link *link, struct conn_request *base)
{
	struct local_request *request = container_of(base, struct local_request, request);
	link->socket.fd = request->socket;
	link->remote = request->hello;
	request->socket = request->hello.ring_fd = request->hello.wake_fd = -1;
	request->status = map_remote_ring(link);
	if (request->status == 0)
		request->status = create_local_fds(link);
	return request->status;
}

static int new_link(struct rail *rail, struct conn_request *request, struct link **made)
{
	struct local_link *link = heap_alloc(sizeof *link);
	if (!link)
		return fail(-ENOMEM, "no memory for a link");
	*link = (struct local_link){
		.link.rail = rail,
		.socket = {.fd = -1, .events = POLLIN, .ready = on_socket_ready},
		.wake = {.fd = -1, .events = POLLIN, .ready = on_wake},
		.local = {.ring_fd = -1, .wake_fd = -1},
		.remote = {.ring_fd = -1, .wake_fd = -1},
	};
	struct list *lists[] = {&link->node,	   &link->sends,   &link->rma_requests,
				&link->peer_reads, &link->in_ring, &link->reading};
	for (size_t i = 0; i < COUNT_OF(lists); i++)
		list_init(lists[i]);
	timer_init(&link->retry, on_retry);
	int rc = request ? accept_request(link, request) : create_local_fds(link);
	if (rc < 0)
		free_link(link);
	else
		*made = &link->link;
	return rc;
}

static int start_link(struct link *base, const struct rail_name *to, const uint8_t *token,
		      size_t len)
{
	struct local_link *link = local_link_of(base);
	link->local.len = min_u64(len, sizeof link->local.token);
	memcpy(link->local.token, token, link->local.len);
	if (to)
		link->to = *to;
	return connect_and_send_hello(link);
}

/* The caller may be a callback of this link's own poll, so the next poll frees the link. */
static void close_link(struct link *base)
{
	struct local_link *link = local_link_of(base);
	loop_timer_stop(loop_of(link), &link->retry);
	link->state = LOCAL_CLOSED;
	local_link_wake(link);
}

/* ---- Polling: only awake links are polled, so an idle peer adds nothing to a turn ---- */

/* Reports the state of a link that is not up to its owner. */
NOINLINE static void report_state(struct local_link *link)
{
	const struct link base = link->link;
	if (link->state == LOCAL_CONNECTED) {
		link->state = LOCAL_UP;
		base.events->up(base.owner, link->remote.token, link->remote.len);
	} else if (link->state == LOCAL_FAILED) {
		link->state = LOCAL_BROKEN;
		base.events->broken(base.owner, link->status);
	} else if (link->state == LOCAL_CLOSED) {
		free_link(link);
		base.events->closed(base.owner);
	} else {
		list_remove(&link->node);
	}
}

/* Each link moves to the back of the list before its poll, so the links that miss this time slice
 * come first in the next one. */
static bool poll_links(struct poller *poller)
{
	struct local_rail *local = container_of(poller, struct local_rail, poller);
	struct list end, *node;
	bool worked = false;
	list_append(&local->awake_links, &end);
	while ((node = list_pop(&local->awake_links)) != &end) {
		struct local_link *link = container_of(node, struct local_link, node);
		list_append(&local->awake_links, node);
		if (link->state != LOCAL_UP)
			report_state(link);
		else if (!local_link_poll(link, local->loop))
			continue;
		worked = true;
		if (local->awake_links.next != &end && !loop_has_time(local->loop)) {
			list_remove(&end);
			break;
		}
	}
	return worked;
}

static bool arm_links(struct poller *poller)
{
	struct local_rail *local = container_of(poller, struct local_rail, poller);
	while (!list_empty(&local->awake_links))
		if (!local_link_try_sleep(list_first(&local->awake_links, struct local_link, node)))
			return false;
	return true;
}

/* ---- Accepting ---- */

/* The rail's owner frees fds by dropping a peer, whose fds close only in a later turn. Without the
 * pause, every connection that waits in the backlog would fail meanwhile. */
static void on_out_of_fds(struct acceptor *acceptor)
{
	struct rail *rail = &container_of(acceptor, struct local_rail, acceptor)->rail;
	if (acceptor_evict(acceptor))
		return;
	acceptor_pause(acceptor, ACCEPT_PAUSE);
	rail->events->out_of_fds(rail->owner);
}

static void handle_request(struct local_rail *local, struct local_request *request)
{
	struct rail *rail = &local->rail;
	request->request = (struct conn_request){rail, request->hello.token, request->hello.len};
	if (request->status == 0)
		rail->events->requested(rail->owner, &request->request);
	hello_close_fds(&request->hello);
	fd_close(request->socket);
	if (request->status == -EMFILE)
		on_out_of_fds(&local->acceptor);
}

/* Returns the connection's socket, which stays open. */
static int free_pending(struct local_pending *pending)
{
	int fd = pending->watch.fd;
	loop_unwatch(pending->local->loop, &pending->watch);
	heap_free(pending);
	return fd;
}

static void reject_pending(struct pending_conn *conn, const char *why)
{
	(void)why;
	fd_close(free_pending(container_of(conn, struct local_pending, conn)));
}

static void on_pending_readable(struct watch *watch, short events)
{
	(void)events;
	struct local_pending *pending = container_of(watch, struct local_pending, watch);
	struct local_rail *local = pending->local;
	struct local_request request;
	request.status = hello_receive(watch->fd, &request.hello);
	if (request.status == -EAGAIN)
		return;
	acceptor_remove_pending(&local->acceptor, &pending->conn);
	request.socket = free_pending(pending);
	handle_request(local, &request);
}

static void wait_for_hello(struct local_rail *local, int fd)
{
	struct local_pending *pending = heap_alloc(sizeof *pending);
	if (!pending) {
		fd_close(fd);
		return;
	}
	pending->local = local;
	pending->watch = (struct watch){.fd = fd, .events = POLLIN, .ready = on_pending_readable};
	if (loop_watch(local->loop, &pending->watch) < 0)
		fd_close(free_pending(pending));
	else
		acceptor_add_pending(&local->acceptor, &pending->conn);
}

static int accept_connection(struct listen_socket *listener)
{
	struct local_rail *local = container_of(listener, struct local_rail, listener);
	struct local_request request = {.socket = hello_accept(listener->watch.fd)};
	if (request.socket < 0)
		return request.socket;
	request.status = hello_receive(request.socket, &request.hello);
	if (request.status == -EAGAIN)
		wait_for_hello(local, request.socket);
	else
		handle_request(local, &request);
	return 0;
}

static void close_listener(struct local_rail *local)
{
	acceptor_remove_socket(&local->listener);
	fd_close(local->listener.watch.fd);
}

/* The name is random, so it exists on no other host and no other process can bind it first. */
static int listen_for_links(struct rail *rail, uint16_t port)
{
	(void)port;
	struct local_rail *local = local_rail_of(rail);
	uint64_t random[2];
	struct rail_name name;
	entropy_take(&local->loop->entropy, random, sizeof random);
	name.len = (uint8_t)snprintf((char *)name.bytes, sizeof name.bytes,
				     "fabrt-%016" PRIx64 "%016" PRIx64, random[0], random[1]);
	int fd = hello_listen(&name);
	if (fd < 0)
		return fail(fd, "cannot listen on a Unix socket: %s", status_text(fd));
	int rc = acceptor_add_socket(&local->acceptor, &local->listener, fd);
	if (rc < 0)
		close_listener(local);
	else
		rail->name = name;
	return rc;
}

/* ---- The rail ---- */

static void close_rail(struct rail *rail)
{
	struct local_rail *local = local_rail_of(rail);
	list_remove(&local->poller.node);
	acceptor_close(&local->acceptor);
	if (rail->name.len > 0)
		close_listener(local);
	table_destroy(&local->peer_reads);
	heap_free(local);
}

static const struct rail_caps caps = {
	.max_frame = FRAME_LARGE,
	.receives = 1,
	.max_frame_requests = 64,
	.max_piece = 256 * KIB,
	/* The data of an RMA request is copied twice, and data in a frame four times. */
	.min_native = 2 * KIB,
	.base_window = MIB,
	.max_posts_in_flight = LOCAL_MAX_READS,
	.abandons_reads = true,
	.delivery = CONFIRMED_BY_COMPLETION,
};

static const struct rail_ops ops = {
	.close = close_rail,
	.listen = listen_for_links,
	.register_host = local_register_host,
	.deregister = local_deregister,
	.new_link = new_link,
	.start = start_link,
	.close_link = close_link,
	.receive = link_post_receive,
	.send = local_send,
	.post_rma = local_post_rma,
	.pass_memory = local_pass_memory,
	.take_memory = local_take_memory,
	.end_sharing = local_end_sharing,
};

/* A sandbox may forbid memfds. Finding that out now spares each peer a second handshake. */
static int check_shared_memory(void)
{
	struct ring ring = {0};
	int fd = ring_create(&ring);
	fd_close(fd);
	ring_unmap(&ring);
	return fd < 0 ? fd : 0;
}

static int open_rail(const struct transport *transport, struct loop *loop, unsigned nic,
		     const union ip *host, struct rail **rail)
{
	static const struct acceptor_ops acceptor_ops = {
		.accept = accept_connection, .reject = reject_pending, .out_of_fds = on_out_of_fds};
	(void)transport, (void)nic, (void)host;
	int rc = check_shared_memory();
	if (rc < 0)
		return rc;
	struct local_rail *local = heap_alloc(sizeof *local);
	if (!local)
		return fail(-ENOMEM, "no memory for a rail");
	*local = (struct local_rail){.rail = {.ops = &ops, .caps = &caps},
				     .loop = loop,
				     .poller = {.poll = poll_links, .arm = arm_links}};
	list_init(&local->awake_links);
	table_init(&local->peer_reads, sizeof(struct peer_read));
	acceptor_init(&local->acceptor, loop, &acceptor_ops, MAX_PENDING_CONNS,
		      loop->settings.peer_timeout_ms * MILLISECOND);
	list_append(&loop->pollers, &local->poller.node);
	*rail = &local->rail;
	return 0;
}

static void forget(struct transport *transport)
{
	(void)transport;
}

bool local_discover(struct transport *transport)
{
	*transport = (struct transport){
		.offer.provider = LOCAL_PROVIDER,
		.nics = 1,
		.is_local = true,
		.open = open_rail,
		.forget = forget,
	};
	return true;
}
