#include "rail/fabric/gate.h"

#include <fcntl.h>
#include <limits.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <unistd.h>

#include "rail/fabric/sockets.h"
#include "runtime/error.h"

#define REQUEST_TIMEOUT (250 * MILLISECOND)
enum {
	MAX_PENDING = 64
};

struct sweep {
	const struct tcp_guard *tcp_guard;
	int spared_backlog; /* with this much to read, the provider is about to see to it */
	unsigned evicted;
};

static int set_lowat(int fd, int lowat)
{
	return setsockopt(fd, SOL_SOCKET, SO_RCVLOWAT, &lowat, sizeof lowat);
}

/* The provider makes a socket non-blocking when it becomes a link, and not before. */
static bool evict_if_waiting(int fd, void *arg)
{
	struct sweep *sweep = arg;
	if (fd == sweep->tcp_guard->listener)
		return false;
	if (fcntl(fd, F_GETFL) & O_NONBLOCK) {
		if (sweep->tcp_guard->sweep_passes)
			set_lowat(fd, 1);
	} else if (socket_backlog(fd) < sweep->spared_backlog) {
		shutdown(fd, SHUT_RDWR); /* the provider sees the end, and closes it */
		sweep->evicted++;
	}
	return false;
}

static unsigned sweep_now(struct tcp_guard *tcp_guard, int spared_backlog)
{
	struct sweep sweep = {.tcp_guard = tcp_guard, .spared_backlog = spared_backlog};
	sockets_search(&tcp_guard->address, evict_if_waiting, &sweep);
	tcp_guard->pending_count = 0;
	return sweep.evicted;
}

bool tcp_guard_sweep(struct tcp_guard *tcp_guard)
{
	bool due = tcp_guard->sweep_due && tcp_guard->pending_count > 0 && tcp_guard->listener >= 0;
	tcp_guard->sweep_due = false;
	return due && sweep_now(tcp_guard, tcp_guard->lowat) > 0;
}

static void on_timeout(struct timer *timer)
{
	struct tcp_guard *tcp_guard = container_of(timer, struct tcp_guard, timeout);
	tcp_guard->sweep_due = true;
	tcp_guard->look_again(tcp_guard);
}

void tcp_guard_init(struct tcp_guard *tcp_guard, struct loop *loop,
		    void (*look_again)(struct tcp_guard *tcp_guard))
{
	*tcp_guard = (struct tcp_guard){.loop = loop, .listener = -1, .look_again = look_again};
	timer_init(&tcp_guard->timeout, on_timeout);
}

int tcp_guard_reset_lowat(int fd)
{
	return set_lowat(fd, 1) < 0 ? fail(-ECONNRESET, "cannot find the socket of its link") : 0;
}

static void sweep_later(struct tcp_guard *tcp_guard)
{
	if (!timer_running(&tcp_guard->timeout))
		loop_timer(tcp_guard->loop, &tcp_guard->timeout, REQUEST_TIMEOUT);
}

/* Until then, only the last few bytes of a message that comes in parts can be kept waiting. */
void tcp_guard_reset_lowat_soon(struct tcp_guard *tcp_guard)
{
	if (tcp_guard->listener < 0 || tcp_guard->lowat == 1)
		return;
	tcp_guard->sweep_passes = true;
	tcp_guard->pending_count = (unsigned)max_u64(tcp_guard->pending_count, 1);
	sweep_later(tcp_guard);
}

int tcp_guard_start(struct tcp_guard *tcp_guard, const struct rail_name *name, int lowat)
{
	tcp_guard->address = ip_from_bytes(name->bytes, name->len);
	int fd = sockets_find_listener(&tcp_guard->address);
	if (fd < 0)
		return fail(-EIO, "cannot find the socket on which libfabric listens");
	/* The kernel holds a connection back until it speaks, so a slow peer is not taken for a
	 * stranger; and accepted sockets inherit the timeout. To Linux a negative one means
	 * not to wait at all, where the shortest other would stall the loop for milliseconds. */
	int seconds = (int)(tcp_guard->loop->settings.peer_timeout_ms / 1000 + 1);
	struct timeval no_wait = {.tv_sec = -1};
	if (setsockopt(fd, IPPROTO_TCP, TCP_DEFER_ACCEPT, &seconds, sizeof seconds) < 0 ||
	    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &no_wait, sizeof no_wait) < 0 ||
	    set_lowat(fd, lowat) < 0 || fcntl(fd, F_SETFD, FD_CLOEXEC) < 0)
		return fail_errno("cannot guard the socket on which libfabric listens");
	tcp_guard->listener = fd_own(fd);
	tcp_guard->lowat = lowat;
	return 0;
}

unsigned tcp_guard_stop(struct tcp_guard *tcp_guard)
{
	if (tcp_guard->listener < 0)
		return 0;
	loop_timer_stop(tcp_guard->loop, &tcp_guard->timeout);
	shutdown(tcp_guard->listener, SHUT_RDWR);
	unsigned evicted = sweep_now(tcp_guard, INT_MAX);
	fd_disown(tcp_guard->listener);
	tcp_guard->listener = -1;
	return evicted;
}

static bool has_free_fd(const struct tcp_guard *tcp_guard)
{
	int fd = fcntl(tcp_guard->listener, F_DUPFD_CLOEXEC, 0);
	return fd >= 0 && close(fd) == 0;
}

bool tcp_guard_admit(struct tcp_guard *tcp_guard)
{
	struct pollfd waiting = {.fd = tcp_guard->listener, .events = POLLIN};
	if (tcp_guard->listener < 0 || poll(&waiting, 1, 0) <= 0)
		return true;
	bool has_room = has_free_fd(tcp_guard);
	tcp_guard->pending_count += has_room;
	tcp_guard->sweep_due |= !has_room || tcp_guard->pending_count >= MAX_PENDING;
	sweep_later(tcp_guard);
	return has_room;
}

void tcp_guard_count_request(struct tcp_guard *tcp_guard)
{
	if (tcp_guard->pending_count > 0)
		tcp_guard->pending_count--;
}
