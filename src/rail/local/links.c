#include "rail/local/links.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/vfs.h>

#include "rail/local/naps.h"
#include "rail/local/outflow.h"
#include "runtime/error.h"
#include "runtime/heap.h"

#define RETRY (10 * MILLISECOND)

static struct loop *loop_of(const struct local_link *link)
{
	return local_of(link->link.rail)->loop;
}

/* ---- Greetings ---- */

/* Writing to a file, pipe or socket could block, or raise a signal. */
static bool is_bell(int fd)
{
	struct statfs system;
	return fstatfs(fd, &system) == 0 && system.f_type == ANON_INODE_FS_MAGIC &&
	       fcntl(fd, F_SETFL, O_NONBLOCK) == 0;
}

static int take_far_side(struct local_link *link)
{
	int rc = is_bell(link->far.bell_fd) ? ring_map(&link->in, link->far.ring_fd)
					    : fail(-EPROTO, "the peer's bell is no eventfd");
	fd_close(link->far.ring_fd);
	link->far.ring_fd = -1;
	return rc;
}

static int make_own_side(struct local_link *link)
{
	int fd = ring_create(&link->out);
	if (fd < 0)
		return fd;
	link->own.ring_fd = fd;
	link->own.bell_fd = link->bell.fd = fd_own(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
	return link->bell.fd < 0 ? fail_errno("cannot create an eventfd") : 0;
}

static int finish_greetings(struct local_link *link)
{
	link->state = LOCAL_GREETED;
	link_rouse(link);
	return loop_watch(loop_of(link), &link->bell);
}

static int connect_socket(struct local_link *link)
{
	int fd = greeting_connect(&link->to);
	if (fd == -ECONNREFUSED)
		return fail(fd, "it cannot share memory with this process: it has gone, or is on "
				"another host or in another network namespace (use provider=auto)");
	if (fd < 0)
		return fail(fd, "cannot connect a Unix socket: %s", status_text(fd));
	link->socket.fd = fd;
	return 0;
}

static int send_greeting(struct local_link *link)
{
	int rc = greeting_send(link->socket.fd, &link->own);
	if (rc == -EPIPE || rc == -ECONNRESET) { /* the other side's doing: its owner tries again */
		link_fail(link, -ECONNRESET);
		return 0;
	}
	if (rc < 0)
		return fail(rc, "cannot pass a ring to the peer: %s", status_text(rc));
	fd_close(link->own.ring_fd);
	link->own.ring_fd = -1;
	rc = loop_watch(loop_of(link), &link->socket);
	return rc == 0 && link->in.memory ? finish_greetings(link) : rc;
}

static int greet(struct local_link *link)
{
	int rc = link->socket.fd < 0 ? connect_socket(link) : 0;
	if (rc == 0)
		rc = send_greeting(link);
	if (rc != -EAGAIN)
		return rc;
	loop_timer(loop_of(link), &link->retry, RETRY);
	return 0;
}

static void on_retry(struct timer *timer)
{
	struct local_link *link = container_of(timer, struct local_link, retry);
	int rc = greet(link);
	if (rc < 0)
		link_fail(link, rc);
}

static void await_answer(struct local_link *link)
{
	int rc = greeting_receive(link->socket.fd, &link->far);
	if (rc == 0)
		rc = take_far_side(link);
	if (rc == 0)
		rc = finish_greetings(link);
	if (rc < 0 && rc != -EAGAIN)
		link_fail(link, rc);
}

/* ---- Watches ---- */

/* After the greetings, nothing comes on it but its end. */
static void on_socket(struct watch *watch, short events)
{
	(void)events;
	struct local_link *link = container_of(watch, struct local_link, socket);
	if (link->state == LOCAL_OPENING) {
		await_answer(link);
	} else if (recv(watch->fd, &(char){0}, 1, MSG_PEEK) >= 0 || errno != EAGAIN) {
		loop_unwatch(loop_of(link), watch);
		link->link.has_ended = true;
		link_rouse(link);
	}
}

static void on_bell(struct watch *watch, short events)
{
	(void)events;
	eventfd_read(watch->fd, &(eventfd_t){0});
	link_rouse(container_of(watch, struct local_link, bell));
}

/* ---- From new to freed ---- */

static void close_fds(struct local_link *link)
{
	loop_unwatch(loop_of(link), &link->socket);
	loop_unwatch(loop_of(link), &link->bell);
	if (link->socket.fd >= 0)
		shutdown(link->socket.fd, SHUT_RDWR); /* a child may have a copy */
	fd_close(link->socket.fd);
	greeting_discard(&link->own);
	greeting_discard(&link->far);
}

static void free_link(struct local_link *link)
{
	close_fds(link);
	outflow_forget_reads(link);
	ring_unmap(&link->in);
	ring_unmap(&link->out);
	list_remove(&link->node);
	heap_free(link);
}

static void init_link(struct local_link *link, struct rail *rail)
{
	*link = (struct local_link){
		.link.rail = rail,
		.socket = {.fd = -1, .events = POLLIN, .ready = on_socket},
		.bell = {.fd = -1, .events = POLLIN, .ready = on_bell},
		.own = {.ring_fd = -1, .bell_fd = -1},
		.far = {.ring_fd = -1, .bell_fd = -1},
	};
	struct list *lists[] = {&link->node,	   &link->sends,   &link->moves,
				&link->owed_reads, &link->leaving, &link->reading};
	for (size_t i = 0; i < COUNT_OF(lists); i++)
		list_init(lists[i]);
	timer_init(&link->retry, on_retry);
}

static int accept_request(struct local_link *link, struct local_request *request)
{
	link->socket.fd = request->socket;
	link->far = request->greeting;
	request->socket = request->greeting.ring_fd = request->greeting.bell_fd = -1;
	request->status = take_far_side(link);
	if (request->status == 0)
		request->status = make_own_side(link);
	return request->status;
}

int local_link_new(struct rail *rail, struct conn_request *request, struct link **made)
{
	struct local_link *link = heap_alloc(sizeof *link);
	if (!link)
		return fail(-ENOMEM, "no memory for a link");
	init_link(link, rail);
	int rc =
		request ? accept_request(link, container_of(request, struct local_request, request))
			: make_own_side(link);
	if (rc < 0)
		free_link(link);
	else
		*made = &link->link;
	return rc;
}

int local_link_start(struct link *base, const struct rail_name *to, const uint8_t *token,
		     size_t len)
{
	struct local_link *link = local_link_of(base);
	link->own.len = min_u64(len, sizeof link->own.token);
	memcpy(link->own.token, token, link->own.len);
	if (to)
		link->to = *to;
	return greet(link);
}

/* It may be in the middle of its own poll, so it is freed by the next. */
void local_link_close(struct link *base)
{
	struct local_link *link = local_link_of(base);
	loop_timer_stop(loop_of(link), &link->retry);
	link->state = LOCAL_CLOSED;
	link_rouse(link);
}

void local_link_report(struct local_link *link)
{
	const struct link base = link->link;
	if (link->state == LOCAL_GREETED) {
		link->state = LOCAL_UP;
		base.events->up(base.owner, link->far.token, link->far.len);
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
