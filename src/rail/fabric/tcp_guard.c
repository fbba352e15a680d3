#include "rail/fabric/tcp_guard.h"

#include <fcntl.h>
#include <limits.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "runtime/error.h"

#define REQUEST_TIMEOUT (250 * MILLISECOND)
#define OUT_OF_FDS_PAUSE (20 * MILLISECOND)

enum {
	MAX_PENDING = 64,
	FDS_PER_POLL = 512,
	MAX_FDS = 1 << 20
};

/* ---- Finding the provider's sockets ---- */

static bool is_bound_to(int fd, const union ip *local)
{
	union ip name = {0};
	int type = 0;
	return getsockname(fd, &name.any, &(socklen_t){sizeof name}) == 0 &&
	       ip_equal(&name, local) &&
	       getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type}) == 0 &&
	       type == SOCK_STREAM;
}

/* Calls @visit for each TCP socket of the process that is bound to @local, until @visit returns
 * true. Returns that fd, or -1. poll() finds the open fds in bulk, and unlike /proc/self/fd it
 * needs no free fd. */
static int search_sockets(const union ip *local, bool (*visit)(int fd, void *arg), void *arg)
{
	struct rlimit limit = {.rlim_cur = MAX_FDS};
	getrlimit(RLIMIT_NOFILE, &limit);
	size_t end = min_u64(limit.rlim_cur, MAX_FDS);
	for (size_t first = 0; first < end; first += FDS_PER_POLL) {
		struct pollfd fds[FDS_PER_POLL];
		size_t count = min_u64(end - first, FDS_PER_POLL);
		for (size_t i = 0; i < count; i++)
			fds[i] = (struct pollfd){.fd = (int)(first + i)};
		poll(fds, count, 0);
		for (size_t i = 0; i < count; i++)
			if (!(fds[i].revents & POLLNVAL) && is_bound_to(fds[i].fd, local) &&
			    visit(fds[i].fd, arg))
				return fds[i].fd;
	}
	return -1;
}

static bool is_listener(int fd, void *arg)
{
	(void)arg;
	int listens = 0;
	getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listens, &(socklen_t){sizeof listens});
	return listens;
}

static bool is_connected_to(int fd, void *remote)
{
	union ip name = {0};
	return getpeername(fd, &name.any, &(socklen_t){sizeof name}) == 0 &&
	       ip_equal(&name, remote);
}

int tcp_find_connection(const union ip *local, const union ip *remote)
{
	union ip wanted = *remote;
	return search_sockets(local, is_connected_to, &wanted);
}

int tcp_unread_bytes(int fd)
{
	int bytes = 0;
	return ioctl(fd, FIONREAD, &bytes) == 0 ? bytes : 0;
}

/* ---- Sweeping ---- */

struct sweep {
	const struct tcp_guard *guard;
	int spare_from; /* unread bytes: with this many, the provider is about to read the request
			 */
	unsigned evicted;
};

static int set_lowat(int fd, int lowat)
{
	return setsockopt(fd, SOL_SOCKET, SO_RCVLOWAT, &lowat, sizeof lowat);
}

/* The provider makes a socket non-blocking when it becomes a link, and not before. */
static bool sweep_socket(int fd, void *arg)
{
	struct sweep *sweep = arg;
	if (fd == sweep->guard->listener)
		return false;
	if (fcntl(fd, F_GETFL) & O_NONBLOCK) {
		if (sweep->guard->sweep_resets_lowat)
			set_lowat(fd, 1);
	} else if (tcp_unread_bytes(fd) < sweep->spare_from) {
		shutdown(fd, SHUT_RDWR); /* the provider then closes the fd */
		sweep->evicted++;
	}
	return false;
}

static unsigned sweep_now(struct tcp_guard *guard, int spare_from)
{
	struct sweep sweep = {.guard = guard, .spare_from = spare_from};
	search_sockets(&guard->address, sweep_socket, &sweep);
	guard->pending_count = 0;
	return sweep.evicted;
}

bool tcp_guard_sweep(struct tcp_guard *guard)
{
	bool due = guard->sweep_due && guard->pending_count > 0 && guard->listener >= 0;
	guard->sweep_due = false;
	return due && sweep_now(guard, guard->lowat) > 0;
}

static void schedule_sweep(struct tcp_guard *guard)
{
	if (!list_linked(&guard->pending.node))
		acceptor_add_pending(&guard->acceptor, &guard->pending);
}

static void on_timeout(struct pending_conn *pending, const char *why)
{
	(void)why;
	struct tcp_guard *guard = container_of(pending, struct tcp_guard, pending);
	guard->sweep_due = guard->listener >= 0;
	if (guard->sweep_due && guard->on_timer)
		guard->on_timer(guard);
}

int tcp_guard_reset_lowat(int fd)
{
	return set_lowat(fd, 1) < 0 ? fail(-ECONNRESET, "cannot find the link's socket") : 0;
}

/* Until the sweep, SO_RCVLOWAT can delay only the last few bytes of a message that is split. */
void tcp_guard_reset_lowat_soon(struct tcp_guard *guard)
{
	if (guard->listener < 0 || guard->lowat == 1)
		return;
	guard->sweep_resets_lowat = true;
	guard->pending_count = (unsigned)max_u64(guard->pending_count, 1);
	schedule_sweep(guard);
}

/* ---- Admitting connections ---- */

static bool has_free_fd(const struct tcp_guard *guard)
{
	int fd = fcntl(guard->listener, F_DUPFD_CLOEXEC, 0);
	return fd >= 0 && close(fd) == 0;
}

bool tcp_guard_admit(struct tcp_guard *guard)
{
	struct pollfd waiting = {.fd = guard->listener, .events = POLLIN};
	if (guard->listener < 0 || poll(&waiting, 1, 0) <= 0)
		return true;
	bool has_fd = has_free_fd(guard);
	guard->pending_count += has_fd;
	guard->sweep_due |= !has_fd || guard->pending_count >= MAX_PENDING;
	schedule_sweep(guard);
	return has_fd;
}

void tcp_guard_count_request(struct tcp_guard *guard)
{
	if (guard->pending_count > 0)
		guard->pending_count--;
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
		    void (*on_timer)(struct tcp_guard *guard))
{
	static const struct acceptor_ops ops = {.reject = on_timeout, .resumed = on_resumed};
	*guard = (struct tcp_guard){.rail = rail, .on_timer = on_timer, .listener = -1};
	list_init(&guard->pending.node);
	acceptor_init(&guard->acceptor, loop, &ops, 1, REQUEST_TIMEOUT);
}

int tcp_guard_start(struct tcp_guard *guard, struct watch *watch, int lowat)
{
	guard->address = ip_from_bytes(guard->rail->name.bytes, guard->rail->name.len);
	int fd = search_sockets(&guard->address, is_listener, NULL);
	if (fd < 0)
		return fail(-EIO, "cannot find the socket on which libfabric listens");
	/* TCP_DEFER_ACCEPT keeps a connection in the kernel until it sends data, so that a sweep
	 * does not hit a slow peer. */
	int seconds = (int)(guard->acceptor.loop->settings.peer_timeout_ms / 1000 + 1);
	/* Accepted sockets inherit SO_RCVTIMEO. Linux takes a negative timeout to mean "do not
	 * wait". The shortest positive one would stall the loop for milliseconds. */
	struct timeval no_wait = {.tv_sec = -1};
	if (setsockopt(fd, IPPROTO_TCP, TCP_DEFER_ACCEPT, &seconds, sizeof seconds) < 0 ||
	    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &no_wait, sizeof no_wait) < 0 ||
	    set_lowat(fd, lowat) < 0 || fcntl(fd, F_SETFD, FD_CLOEXEC) < 0)
		return fail_errno("cannot set options on the socket on which libfabric listens");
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
	unsigned evicted = sweep_now(guard, INT_MAX);
	fd_disown(guard->listener);
	guard->listener = -1;
	acceptor_close(&guard->acceptor);
	return evicted;
}
