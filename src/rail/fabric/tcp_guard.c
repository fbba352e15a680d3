#include "rail/fabric/tcp_guard.h"

#include <fcntl.h>
#include <limits.h>
#include <netinet/tcp.h>
#include <poll.h>

#include "rail/fabric/tcp_sockets.h"
#include "runtime/error.h"
#include "runtime/heap.h"

/* A connection is accepted only once it has sent data, so this need not cover a round trip. */
#define REQUEST_TIMEOUT (250 * MILLISECOND)
#define OUT_OF_FDS_PAUSE (20 * MILLISECOND)
#define SLICE_INTERVAL (100 * MICROSECOND)

enum {
	MAX_PENDING = 64,
	MAX_MISSED = 16
};

/* The provider closes a connection without a report, so @fd may have been reused since. */
struct pending_socket {
	struct pending_conn conn;
	struct tcp_guard *guard;
	int fd;
	union ip remote;
	bool is_shut; /* by the guard; the provider will close the fd */
};

static struct pending_socket *socket_at(struct list *node)
{
	return container_of(node, struct pending_socket, conn.node);
}

static int set_lowat(int fd, int lowat)
{
	return setsockopt(fd, SOL_SOCKET, SO_RCVLOWAT, &lowat, sizeof lowat);
}

/* The provider makes a socket non-blocking when it becomes a link, and not before. */
static bool is_link(int fd)
{
	return fcntl(fd, F_GETFL) & O_NONBLOCK;
}

/* ---- Pending connections ---- */

static struct pending_socket *find_in(struct list *sockets, const union ip *remote)
{
	list_each (node, sockets)
		if (ip_equal(&socket_at(node)->remote, remote))
			return socket_at(node);
	return NULL;
}

/* Forgets the connection from @remote, and returns its fd or -1. */
static int forget(struct tcp_guard *guard, const union ip *remote)
{
	struct pending_socket *socket = find_in(&guard->rejected, remote);
	if (socket)
		list_remove(&socket->conn.node);
	else if ((socket = find_in(&guard->acceptor.pending, remote)))
		acceptor_remove_pending(&guard->acceptor, &socket->conn);
	else
		return -1;
	int fd = socket->fd;
	heap_free(socket);
	return fd;
}

static bool is_tracked(struct tcp_guard *guard, int fd, const union ip *remote)
{
	const struct pending_socket *socket = find_in(&guard->rejected, remote);
	if (!socket)
		socket = find_in(&guard->acceptor.pending, remote);
	return socket && socket->fd == fd;
}

/* @fd is bound to the guard's address. Returns whether it is a new pending connection. */
static bool track_socket(struct tcp_guard *guard, int fd)
{
	union ip remote;
	if (is_link(fd)) {
		if (guard->is_connectionless && fd != guard->listener)
			tcp_guard_reset_lowat(guard, fd);
		return false;
	}
	if (!tcp_get_remote(fd, &remote) || is_tracked(guard, fd, &remote))
		return false;
	forget(guard, &remote); /* an earlier connection from the same port */
	struct pending_socket *socket = heap_alloc(sizeof *socket);
	if (!socket) {
		shutdown(fd, SHUT_RDWR);
		return true;
	}
	*socket = (struct pending_socket){.guard = guard, .fd = fd, .remote = remote};
	acceptor_add_pending(&guard->acceptor, &socket->conn);
	return true;
}

static bool track_fd(struct tcp_guard *guard, int fd)
{
	return tcp_is_bound_to(fd, &guard->address) && track_socket(guard, fd);
}

int tcp_guard_take(struct tcp_guard *guard, const union ip *remote)
{
	int fd = forget(guard, remote);
	return fd >= 0 ? fd : guard->guess;
}

static void on_rejected(struct pending_conn *conn, const char *why)
{
	(void)why;
	struct tcp_guard *guard = container_of(conn, struct pending_socket, conn)->guard;
	list_append(&guard->rejected, &conn->node);
	if (!timer_running(&guard->eviction))
		loop_timer(guard->acceptor.loop, &guard->eviction, 0);
}

static void on_eviction_due(struct timer *timer)
{
	struct tcp_guard *guard = container_of(timer, struct tcp_guard, eviction);
	if (guard->on_timer)
		guard->on_timer(guard);
}

static bool is_still_open(const struct pending_socket *socket)
{
	union ip remote;
	return tcp_is_bound_to(socket->fd, &socket->guard->address) &&
	       tcp_get_remote(socket->fd, &remote) && ip_equal(&remote, &socket->remote);
}

/* Shuts down each rejected connection, and returns their number. A connection with @spare_from
 * unread bytes becomes pending again, since the provider is about to read its request.
 *
 * The provider may close a connection and accept another into the same fd in one call. So the guard
 * keeps a connection until its fd has closed, and then looks at that fd again. */
static unsigned shut_rejected(struct tcp_guard *guard, int spare_from)
{
	unsigned count = 0;
	struct list due, *node;
	list_take(&due, &guard->rejected);
	while ((node = list_pop(&due))) {
		struct pending_socket *socket = socket_at(node);
		if (!is_still_open(socket) || is_link(socket->fd)) {
			track_fd(guard, socket->fd);
			heap_free(socket);
		} else if (socket->is_shut || tcp_unread_bytes(socket->fd) >= spare_from) {
			socket->is_shut = false;
			acceptor_add_pending(&guard->acceptor, &socket->conn);
		} else {
			shutdown(socket->fd, SHUT_RDWR);
			socket->is_shut = true;
			list_append(&guard->rejected, node);
			count++;
		}
	}
	return count;
}

bool tcp_guard_evict(struct tcp_guard *guard)
{
	unsigned allowed = guard->lacks_fds ? 0 : MAX_PENDING;
	guard->lacks_fds = false;
	while (guard->acceptor.pending_count > allowed && acceptor_evict(&guard->acceptor))
		continue;
	return shut_rejected(guard, guard->lowat) > 0;
}

/* ---- Sweeping ---- */

/* Returns whether the sweep has more slices. */
static bool sweep_slice(struct tcp_guard *guard)
{
	int found[FDS_PER_SLICE], first = guard->sweep.next;
	if (first == 0)
		guard->sweep.missed = 0;
	int count = tcp_scan_slice(first, &guard->address, found);
	for (int i = 0; i < count; i++)
		track_socket(guard, found[i]);
	bool has_more = count >= 0 || first < guard->sweep.highest_guess;
	guard->sweep.next = has_more ? first + FDS_PER_SLICE : 0;
	return has_more;
}

static void on_sweep_due(struct timer *timer)
{
	struct tcp_guard *guard = container_of(timer, struct tcp_guard, sweep.timer);
	if (sweep_slice(guard))
		loop_timer(guard->acceptor.loop, timer, SLICE_INTERVAL);
	else if (guard->sweep.missed > 0)
		loop_timer(guard->acceptor.loop, timer, REQUEST_TIMEOUT);
}

/* In a flood, the sweep keeps pace with the connections instead of waiting for its timer. */
static void count_missed(struct tcp_guard *guard)
{
	guard->sweep.missed++;
	if (guard->sweep.missed >= MAX_MISSED || guard->sweep.next > 0)
		on_sweep_due(&guard->sweep.timer);
	else if (!timer_running(&guard->sweep.timer))
		loop_timer(guard->acceptor.loop, &guard->sweep.timer, REQUEST_TIMEOUT);
}

int tcp_guard_reset_lowat(const struct tcp_guard *guard, int fd)
{
	return guard->lowat > 1 && set_lowat(fd, 1) < 0
		       ? fail(-ECONNRESET, "cannot find the link's socket")
		       : 0;
}

/* Until the sweep, SO_RCVLOWAT can delay only the last few bytes of a message that is split. */
void tcp_guard_reset_lowat_soon(struct tcp_guard *guard)
{
	if (guard->listener < 0 || guard->lowat == 1)
		return;
	guard->sweep.missed = (unsigned)max_u64(guard->sweep.missed, 1);
	if (!timer_running(&guard->sweep.timer))
		loop_timer(guard->acceptor.loop, &guard->sweep.timer, REQUEST_TIMEOUT);
}

/* ---- Admitting connections ---- */

/* A connection may arrive just after the poll, so a connected rail always makes a guess. That would
 * slow each turn of a connectionless rail, which leaves such a connection to the next sweep. */
bool tcp_guard_admit(struct tcp_guard *guard)
{
	struct pollfd waiting = {.fd = guard->listener, .events = POLLIN};
	guard->is_awaited = guard->listener >= 0 && poll(&waiting, 1, 0) > 0;
	guard->guess = -1;
	if (guard->listener < 0 || (guard->is_connectionless && !guard->is_awaited))
		return true;
	guard->guess = lowest_free_fd(guard->listener);
	if (guard->guess > guard->sweep.highest_guess)
		guard->sweep.highest_guess = guard->guess;
	bool lacks_fds = guard->is_awaited && guard->guess < 0;
	guard->lacks_fds |= lacks_fds;
	return !lacks_fds;
}

/* Looks at the fds of the newest @sockets, which the provider may have closed and used again. */
static bool track_reused_fd(struct tcp_guard *guard, const struct list *sockets)
{
	struct list *node = sockets->prev;
	for (unsigned i = 0; i < MAX_PENDING && node != sockets; i++, node = node->prev)
		if (socket_at(node)->fd < guard->guess && track_fd(guard, socket_at(node)->fd))
			return true;
	return false;
}

void tcp_guard_track(struct tcp_guard *guard)
{
	if (guard->guess < 0)
		return;
	bool is_found = track_fd(guard, guard->guess);
	if (!guard->is_awaited)
		return;
	is_found = is_found || track_reused_fd(guard, &guard->rejected) ||
		   track_reused_fd(guard, &guard->acceptor.pending);
	if (!is_found || guard->is_connectionless)
		count_missed(guard);
}

void tcp_guard_pause(struct tcp_guard *guard)
{
	if (guard->watch)
		loop_unwatch(guard->acceptor.loop, guard->watch);
	acceptor_pause(&guard->acceptor, OUT_OF_FDS_PAUSE);
	guard->rail->events->out_of_fds(guard->rail->owner);
}

static void on_resumed(struct acceptor *acceptor)
{
	struct tcp_guard *guard = container_of(acceptor, struct tcp_guard, acceptor);
	if (guard->on_timer)
		guard->on_timer(guard);
	if (guard->watch && loop_watch(acceptor->loop, guard->watch) < 0)
		acceptor_pause(acceptor, OUT_OF_FDS_PAUSE);
}

void tcp_guard_init(struct tcp_guard *guard, struct loop *loop, struct rail *rail,
		    bool is_connectionless, void (*on_timer)(struct tcp_guard *guard))
{
	static const struct acceptor_ops ops = {.reject = on_rejected, .resumed = on_resumed};
	*guard = (struct tcp_guard){.rail = rail,
				    .on_timer = on_timer,
				    .is_connectionless = is_connectionless,
				    .listener = -1,
				    .guess = -1};
	list_init(&guard->rejected);
	timer_init(&guard->eviction, on_eviction_due);
	timer_init(&guard->sweep.timer, on_sweep_due);
	acceptor_init(&guard->acceptor, loop, &ops, MAX_PENDING, REQUEST_TIMEOUT);
}

int tcp_guard_start(struct tcp_guard *guard, struct watch *watch, int guess, int lowat)
{
	guard->address = ip_from_bytes(guard->rail->name.bytes, guard->rail->name.len);
	int fd = tcp_find(guess, &guard->address, NULL);
	if (fd < 0)
		return fail(-EIO, "cannot find the socket on which libfabric listens");
	/* TCP_DEFER_ACCEPT keeps a connection in the kernel until it sends data, so that a slow
	 * peer is not evicted. */
	uint64_t timeout_ms = guard->acceptor.loop->settings.peer_timeout_ms;
	int seconds = (int)(timeout_ms / 1000 + 1);
	/* Accepted sockets inherit SO_RCVTIMEO. Linux takes a negative timeout to mean "do not
	 * wait". The shortest positive one would stall the loop for milliseconds. */
	struct timeval no_wait = {.tv_sec = -1};
	if (setsockopt(fd, IPPROTO_TCP, TCP_DEFER_ACCEPT, &seconds, sizeof seconds) < 0 ||
	    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &no_wait, sizeof no_wait) < 0 ||
	    set_lowat(fd, lowat) < 0 || fcntl(fd, F_SETFD, FD_CLOEXEC) < 0)
		return fail_errno("cannot set options on the socket on which libfabric listens");
	/* A connectionless rail does not know its sockets, so they inherit keepalive too. */
	if (guard->is_connectionless && tcp_keep_alive(fd, timeout_ms, LINK_KEEPALIVE_PROBES) < 0)
		return fail_errno("cannot set keepalive on the socket on which libfabric listens");
	guard->listener = fd_own(fd);
	guard->watch = watch;
	guard->lowat = lowat;
	return 0;
}

unsigned tcp_guard_stop(struct tcp_guard *guard)
{
	if (guard->listener < 0)
		return 0;
	shutdown(guard->listener, SHUT_RDWR);
	if (guard->is_connectionless || timer_running(&guard->sweep.timer))
		for (guard->sweep.next = 0; sweep_slice(guard);)
			continue;
	fd_disown(guard->listener);
	guard->listener = guard->guess = -1;
	acceptor_close(&guard->acceptor);
	unsigned count = shut_rejected(guard, INT_MAX);
	acceptor_close(&guard->acceptor); /* rejects what that call has found in reused fds */
	loop_timer_stop(guard->acceptor.loop, &guard->eviction);
	loop_timer_stop(guard->acceptor.loop, &guard->sweep.timer);
	for (struct list *node; (node = list_pop(&guard->rejected));) {
		struct pending_socket *socket = socket_at(node);
		if (!socket->is_shut && is_still_open(socket) &&
		    shutdown(socket->fd, SHUT_RDWR) == 0)
			count++;
		heap_free(socket);
	}
	return count;
}
