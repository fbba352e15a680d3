/* The socket rail: carries a peer's frames on its control connection, for networks where no other
 * port can be reached. It has no RMA, so every transfer is emulated.
 *
 * Each side sends its link token, and then frames with a length prefix (wire/control.h). The
 * listener reads the dialler's token before the link exists, in peer/control.c. */
#include <linux/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include "rail/rail.h"
#include "runtime/heap.h"
#include "runtime/tcp.h"
#include "wire/bytes.h"
#include "wire/control.h"

enum {
	READ_SIZE = 2 * FRAME_LARGE, /* the most that one link reads in a turn */
	ACK_CHECKS_PER_TIMEOUT = 4,
};

struct socket_rail {
	struct rail rail;
	struct loop *loop;
	struct poller poller;
	struct list coming_up;	   /* the links that wait for the poller to report `up` */
	uint8_t buffer[READ_SIZE]; /* shared by the links, and empty between reads */
};

enum socket_link_state {
	SOCKET_CONNECTING, /* the dialler waits for the listener's token */
	SOCKET_ACCEPTING,  /* the listener has yet to report `up` */
	SOCKET_UP,
	SOCKET_FAILED,	/* the `broken` event is queued, or has run */
	SOCKET_CLOSING, /* the `closed` event is queued */
};

struct socket_link {
	struct link link;
	struct loop *loop;
	enum socket_link_state state;
	int status; /* of the first failure */
	struct watch watch;
	struct list coming_up;
	struct task event; /* reports `broken` or `closed` to the owner */
	struct timer ack_check;

	struct list sends; /* that the kernel has not taken completely */

	uint8_t prefix[CONTROL_TOKEN_SIZE]; /* the incoming token, or a frame's length */
	size_t prefix_len;
	size_t frame_left; /* bytes of the incoming frame that have yet to arrive */
};

/* The state of a send, kept in post->context. */
struct socket_send {
	struct list node;
	const uint8_t *from;
	size_t len;
	size_t sent; /* includes the prefix */
};

_Static_assert(sizeof(struct socket_send) <= POST_CONTEXT_SIZE, "post->context is too small");

static struct socket_link *socket_link_of(struct link *link)
{
	return container_of(link, struct socket_link, link);
}

static struct socket_rail *rail_of(const struct socket_link *link)
{
	return container_of(link->link.rail, struct socket_rail, rail);
}

/* ---- Events ---- */

static void stop_link(struct socket_link *link, enum socket_link_state state)
{
	link->state = state;
	list_remove(&link->coming_up);
	loop_unwatch(link->loop, &link->watch);
	loop_timer_stop(link->loop, &link->ack_check);
	loop_defer(link->loop, &link->event);
}

static void fail_link(struct socket_link *link, int status)
{
	if (link->state >= SOCKET_FAILED)
		return;
	if (link->status == 0)
		link->status = status;
	stop_link(link, SOCKET_FAILED);
}

static void report_state(struct task *task)
{
	struct socket_link *link = container_of(task, struct socket_link, event);
	const struct link_events *events = link->link.events;
	void *owner = link->link.owner;
	if (link->state == SOCKET_FAILED) {
		events->broken(owner, link->status);
	} else {
		heap_free(link);
		events->closed(owner);
	}
}

static void watch_for(struct socket_link *link, short events)
{
	if (link->state >= SOCKET_FAILED || link->watch.events == events)
		return;
	loop_unwatch(link->loop, &link->watch);
	link->watch.events = events;
	int rc = loop_watch(link->loop, &link->watch);
	if (rc < 0)
		fail_link(link, rc);
}

/* ---- What the kernel knows ---- */

static bool count_bytes(struct link *link, struct link_progress *progress)
{
	return tcp_count_bytes(link->control_fd, progress);
}

static void schedule_ack_check(struct socket_link *link)
{
	uint64_t timeout = link->loop->settings.peer_timeout_ms * MILLISECOND;
	if (!timer_running(&link->ack_check))
		loop_timer(link->loop, &link->ack_check, timeout / ACK_CHECKS_PER_TIMEOUT);
}

/* TCP sends no keepalive while data is unacknowledged, so this check detects a host that is cut off
 * then. It replaces TCP_USER_TIMEOUT, which would also drop a live peer that is not reading. */
static void on_ack_check(struct timer *timer)
{
	struct socket_link *link = container_of(timer, struct socket_link, ack_check);
	struct tcp_info info = {0};
	if (getsockopt(link->watch.fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info}) < 0)
		return;
	bool is_retrying = info.tcpi_retransmits > 0 || info.tcpi_probes > 1;
	if (is_retrying && info.tcpi_last_ack_recv >= link->loop->settings.peer_timeout_ms)
		fail_link(link, -ETIMEDOUT);
	else if (info.tcpi_unacked > 0 || info.tcpi_notsent_bytes > 0)
		schedule_ack_check(link);
}

/* ---- Sending ---- */

/* After most errors the peer's last frames can still be read, so the link fails only at the end of
 * the stream. A shortage does not end the stream. */
static void handle_send_error(struct socket_link *link, int status)
{
	if (link->status == 0)
		link->status = status == -EPIPE ? -ECONNRESET : status;
	if (status_is_shortage(status))
		fail_link(link, status);
}

/* Returns whether the kernel has taken the rest of the frame. */
static bool write_frame(struct socket_link *link, struct socket_send *send)
{
	uint8_t prefix[CONTROL_FRAME_PREFIX_SIZE];
	put_u32(prefix, (uint32_t)send->len);
	size_t of_prefix = min_u64(send->sent, sizeof prefix), of_frame = send->sent - of_prefix;
	struct iovec parts[] = {{prefix + of_prefix, sizeof prefix - of_prefix},
				{(void *)(send->from + of_frame), send->len - of_frame}};
	struct msghdr message = {.msg_iov = parts, .msg_iovlen = COUNT_OF(parts)};
	schedule_ack_check(link);
	ssize_t sent = sendmsg(link->watch.fd, &message, MSG_NOSIGNAL);
	if (sent >= 0)
		send->sent += (size_t)sent;
	else if (errno != EAGAIN)
		handle_send_error(link, -errno);
	return send->sent == sizeof prefix + send->len;
}

static bool can_send(const struct socket_link *link)
{
	return link->state < SOCKET_FAILED && link->status == 0;
}

static int send_frame(struct link *base, struct post *post, const void *from, size_t len)
{
	struct socket_link *link = socket_link_of(base);
	if (!can_send(link))
		return -ECONNRESET;
	struct socket_send *send = (struct socket_send *)(void *)post->context;
	*send = (struct socket_send){.from = from, .len = len};
	post->link = base;
	base->rail->tx_bytes += len;
	base->rail->posts++;
	base->rail->doorbells++;
	if (list_empty(&link->sends) && write_frame(link, send))
		return LINK_SENT;
	list_append(&link->sends, &send->node);
	watch_for(link, POLLIN | POLLOUT);
	return 0;
}

static void write_queued(struct socket_link *link)
{
	while (can_send(link) && !list_empty(&link->sends)) {
		struct socket_send *send = list_first(&link->sends, struct socket_send, node);
		if (!write_frame(link, send))
			return;
		list_remove(&send->node);
		struct post *post = container_of(send, struct post, context);
		post->done(post, 0);
	}
	watch_for(link, POLLIN);
}

/* ---- Receiving: each handle_ function returns how many of the bytes it has used ---- */

static size_t collect_prefix(struct socket_link *link, size_t size, const uint8_t *bytes,
			     size_t len)
{
	size_t used = min_u64(len, size - link->prefix_len);
	memcpy(link->prefix + link->prefix_len, bytes, used);
	link->prefix_len = (link->prefix_len + used) % size; /* 0 once the prefix is complete */
	return used;
}

static size_t handle_token(struct socket_link *link, const uint8_t *bytes, size_t len)
{
	size_t used = collect_prefix(link, CONTROL_TOKEN_SIZE, bytes, len);
	if (link->prefix[0] != CONTROL_TOKEN) {
		int shortage = control_shortage_decode(link->prefix[0]);
		fail_link(link, shortage ? shortage : -EPROTO);
	} else if (link->prefix_len == 0) {
		link->state = SOCKET_UP;
		link->link.events->up(link->link.owner, link->prefix + 1, LINK_TOKEN_SIZE);
	}
	return used;
}

static size_t handle_length(struct socket_link *link, const uint8_t *bytes, size_t len)
{
	size_t used = collect_prefix(link, CONTROL_FRAME_PREFIX_SIZE, bytes, len);
	if (link->prefix_len > 0)
		return used;
	link->frame_left = get_u32(link->prefix);
	if (link->frame_left == 0 || link->frame_left > FRAME_LARGE)
		fail_link(link, -EPROTO);
	return used;
}

static size_t handle_frame_part(struct socket_link *link, const uint8_t *bytes, size_t len)
{
	size_t used = min_u64(len, link->frame_left);
	link->frame_left -= used;
	if (!link_deliver(&link->link, bytes, used, link->frame_left == 0))
		fail_link(link, -EPROTO);
	return used;
}

static void read_stream(struct socket_link *link)
{
	uint8_t *buffer = rail_of(link)->buffer;
	ssize_t got = recv(link->watch.fd, buffer, READ_SIZE, 0);
	if (got <= 0) {
		if (got == 0 || errno != EAGAIN)
			fail_link(link, got == 0 ? -ECONNRESET : -errno);
		return;
	}
	for (size_t at = 0, end = (size_t)got; at < end && link->state < SOCKET_FAILED;) {
		if (link->state == SOCKET_CONNECTING)
			at += handle_token(link, buffer + at, end - at);
		else if (link->frame_left == 0)
			at += handle_length(link, buffer + at, end - at);
		else
			at += handle_frame_part(link, buffer + at, end - at);
	}
}

/* ---- Coming up ---- */

/* Queues the link for the rail's poller, which reports the `up` event. That event runs application
 * callbacks, so it must wait for a time slice. It is not a deferred task, because that would wait
 * behind every queued handler, and this side echoes no probe until the link is up. */
static void queue_up(struct socket_link *link)
{
	if (link->state < SOCKET_UP && !list_linked(&link->coming_up))
		list_append(&rail_of(link)->coming_up, &link->coming_up);
}

static void bring_up(struct socket_link *link)
{
	if (link->state == SOCKET_ACCEPTING) {
		link->state = SOCKET_UP;
		link->link.events->up(link->link.owner, NULL, 0);
		return;
	}
	watch_for(link, POLLIN);
	if (link->state == SOCKET_CONNECTING)
		read_stream(link);
}

static bool poll_coming_up(struct poller *poller)
{
	struct socket_rail *rail = container_of(poller, struct socket_rail, poller);
	if (list_empty(&rail->coming_up))
		return false;
	do
		bring_up(container_of(list_pop(&rail->coming_up), struct socket_link, coming_up));
	while (!list_empty(&rail->coming_up) && loop_has_time(rail->loop));
	return true;
}

static bool arm_coming_up(struct poller *poller)
{
	return list_empty(&container_of(poller, struct socket_rail, poller)->coming_up);
}

/* Once the time slice has ended, the dialler leaves the listener's token for the poller to read.
 * The link watches for no input meanwhile, so that it does not crowd other fds out of a poll. */
static void on_ready(struct watch *watch, short events)
{
	struct socket_link *link = container_of(watch, struct socket_link, watch);
	if (link->state == SOCKET_CONNECTING &&
	    (list_linked(&link->coming_up) || !loop_has_time(link->loop))) {
		watch_for(link, 0);
		queue_up(link);
		return;
	}
	if (events & POLLOUT)
		write_queued(link);
	if (events & ~POLLOUT && link->state < SOCKET_FAILED)
		read_stream(link);
}

/* ---- Opening and closing links ---- */

static int new_link(struct rail *rail, struct conn_request *request, struct link **made)
{
	struct socket_link *link = heap_alloc(sizeof *link);
	if (!link)
		return fail(-ENOMEM, "there is no memory for a link");
	*link = (struct socket_link){.link = {.rail = rail},
				     .loop = container_of(rail, struct socket_rail, rail)->loop,
				     .state = request ? SOCKET_ACCEPTING : SOCKET_CONNECTING,
				     .watch = {.events = POLLIN, .ready = on_ready}};
	task_init(&link->event, report_state);
	timer_init(&link->ack_check, on_ack_check);
	list_init(&link->coming_up);
	list_init(&link->sends);
	*made = &link->link;
	return 0;
}

/* The token always fits, because the peer has read everything that was sent before it. */
static int start_link(struct link *base, const struct rail_name *to, const uint8_t *token,
		      size_t len)
{
	(void)to;
	struct socket_link *link = socket_link_of(base);
	link->watch.fd = base->control_fd;
	int rc = loop_watch(link->loop, &link->watch);
	if (rc < 0)
		return rc;
	setsockopt(link->watch.fd, IPPROTO_TCP, TCP_USER_TIMEOUT, &(int){0}, sizeof(int));
	schedule_ack_check(link);
	uint8_t message[CONTROL_TOKEN_SIZE] = {CONTROL_TOKEN};
	memcpy(message + 1, token, min_u64(len, LINK_TOKEN_SIZE));
	if (send(link->watch.fd, message, sizeof message, MSG_NOSIGNAL) < 0)
		handle_send_error(link, -errno);
	else if (link->state == SOCKET_ACCEPTING)
		queue_up(link);
	return 0;
}

static void close_link(struct link *link)
{
	stop_link(socket_link_of(link), SOCKET_CLOSING);
}

/* ---- The rail and its transport ---- */

static void close_rail(struct rail *base)
{
	struct socket_rail *rail = container_of(base, struct socket_rail, rail);
	list_remove(&rail->poller.node);
	heap_free(rail);
}

/* The rail has no address of its own. */
static int listen_on_rail(struct rail *rail, uint16_t port)
{
	(void)rail, (void)port;
	return 0;
}

static int open_rail(const struct transport *transport, struct loop *loop, unsigned nic,
		     const union ip *host, struct rail **opened)
{
	static const struct rail_ops ops = {
		.close = close_rail,
		.listen = listen_on_rail,
		.new_link = new_link,
		.start = start_link,
		.close_link = close_link,
		.receive = link_post_receive,
		.send = send_frame,
		.progress = count_bytes,
	};
	static const struct rail_caps caps = {.max_frame = FRAME_LARGE, .receives = 1};
	(void)transport, (void)nic, (void)host;
	struct socket_rail *rail = heap_alloc(sizeof *rail);
	if (!rail)
		return fail(-ENOMEM, "no memory for a rail");
	rail->rail = (struct rail){.ops = &ops, .caps = &caps};
	rail->loop = loop;
	rail->poller = (struct poller){.poll = poll_coming_up, .arm = arm_coming_up};
	list_init(&rail->coming_up);
	list_append(&loop->pollers, &rail->poller.node);
	*opened = &rail->rail;
	return 0;
}

static void forget(struct transport *transport)
{
	(void)transport;
}

bool socket_discover(struct transport *transport)
{
	*transport = (struct transport){.offer = {.provider = SOCKET_PROVIDER},
					.uses_control = true,
					.nics = 1,
					.open = open_rail,
					.forget = forget};
	return true;
}
