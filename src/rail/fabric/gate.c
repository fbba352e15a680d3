#include "rail/fabric/gate.h"

#include <fcntl.h>
#include <limits.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <unistd.h>

#include "rail/fabric/sockets.h"
#include "runtime/error.h"

#define PATIENCE (250 * MILLISECOND)
enum {
	MAX_UNEXPLAINED = 64
};

struct sweep {
	const struct gate *gate;
	int spared_backlog; /* with this much to read, the provider is about to see to it */
	unsigned evicted;
};

static int set_least(int fd, int least)
{
	return setsockopt(fd, SOL_SOCKET, SO_RCVLOWAT, &least, sizeof least);
}

/* The provider makes a socket non-blocking when it becomes a link, and not before. */
static bool evict_if_waiting(int fd, void *arg)
{
	struct sweep *sweep = arg;
	if (fd == sweep->gate->listener)
		return false;
	if (fcntl(fd, F_GETFL) & O_NONBLOCK) {
		if (sweep->gate->sweep_passes)
			set_least(fd, 1);
	} else if (socket_backlog(fd) < sweep->spared_backlog) {
		shutdown(fd, SHUT_RDWR); /* the provider sees the end, and closes it */
		sweep->evicted++;
	}
	return false;
}

static unsigned sweep_now(struct gate *gate, int spared_backlog)
{
	struct sweep sweep = {.gate = gate, .spared_backlog = spared_backlog};
	sockets_search(&gate->address, evict_if_waiting, &sweep);
	gate->unexplained = 0;
	return sweep.evicted;
}

bool gate_sweep(struct gate *gate)
{
	bool due = gate->sweep_due && gate->unexplained > 0 && gate->listener >= 0;
	gate->sweep_due = false;
	return due && sweep_now(gate, gate->least) > 0;
}

static void lose_patience(struct timer *timer)
{
	struct gate *gate = container_of(timer, struct gate, patience);
	gate->sweep_due = true;
	gate->look_again(gate);
}

void gate_init(struct gate *gate, struct loop *loop, void (*look_again)(struct gate *gate))
{
	*gate = (struct gate){.loop = loop, .listener = -1, .look_again = look_again};
	timer_init(&gate->patience, lose_patience);
}

int gate_pass(int fd)
{
	return set_least(fd, 1) < 0 ? fail(-ECONNRESET, "cannot find the socket of its link") : 0;
}

static void sweep_later(struct gate *gate)
{
	if (!timer_running(&gate->patience))
		loop_timer(gate->loop, &gate->patience, PATIENCE);
}

/* Until then, only the last few bytes of a message that comes in parts can be kept waiting. */
void gate_pass_soon(struct gate *gate)
{
	if (gate->listener < 0 || gate->least == 1)
		return;
	gate->sweep_passes = true;
	gate->unexplained = (unsigned)max_u64(gate->unexplained, 1);
	sweep_later(gate);
}

int gate_guard(struct gate *gate, const struct rail_name *name, int least)
{
	gate->address = ip_from_bytes(name->bytes, name->len);
	int fd = sockets_find_listener(&gate->address);
	if (fd < 0)
		return fail(-EIO, "cannot find the socket on which libfabric listens");
	/* The kernel holds a connection back until it speaks, so a slow peer is not taken for a
	 * stranger; and accepted sockets inherit the timeout. To Linux a negative one means
	 * not to wait at all, where the shortest other would stall the loop for milliseconds. */
	int seconds = (int)(gate->loop->settings.peer_timeout_ms / 1000 + 1);
	struct timeval no_wait = {.tv_sec = -1};
	if (setsockopt(fd, IPPROTO_TCP, TCP_DEFER_ACCEPT, &seconds, sizeof seconds) < 0 ||
	    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &no_wait, sizeof no_wait) < 0 ||
	    set_least(fd, least) < 0 || fcntl(fd, F_SETFD, FD_CLOEXEC) < 0)
		return fail_errno("cannot guard the socket on which libfabric listens");
	gate->listener = fd_own(fd);
	gate->least = least;
	return 0;
}

unsigned gate_close(struct gate *gate)
{
	if (gate->listener < 0)
		return 0;
	loop_timer_stop(gate->loop, &gate->patience);
	shutdown(gate->listener, SHUT_RDWR);
	unsigned evicted = sweep_now(gate, INT_MAX);
	fd_disown(gate->listener);
	gate->listener = -1;
	return evicted;
}

static bool has_free_fd(const struct gate *gate)
{
	int fd = fcntl(gate->listener, F_DUPFD_CLOEXEC, 0);
	return fd >= 0 && close(fd) == 0;
}

bool gate_admit(struct gate *gate)
{
	struct pollfd waiting = {.fd = gate->listener, .events = POLLIN};
	if (gate->listener < 0 || poll(&waiting, 1, 0) <= 0)
		return true;
	bool has_room = has_free_fd(gate);
	gate->unexplained += has_room;
	gate->sweep_due |= !has_room || gate->unexplained >= MAX_UNEXPLAINED;
	sweep_later(gate);
	return has_room;
}

void gate_saw_request(struct gate *gate)
{
	if (gate->unexplained > 0)
		gate->unexplained--;
}
