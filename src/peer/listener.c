#include "peer/listener.h"

#include <poll.h>

#include "peer/paths.h"
#include "peer/resolver.h"
#include "peer/socket.h"
#include "runtime/heap.h"
#include "runtime/log.h"

#define PAUSE (10 * MILLISECOND)
enum {
	MAX_STRANGERS = 256,
	ACCEPTS_IN_A_TURN = 32
};

struct listener {
	struct list node;
	struct listeners *listeners;
	int fd;
	struct watch watch; /* on its sentry */
	uint16_t port;
};

/* A listener that is not accepted from stays readable, so watching it would spin. */
static void pause_accepting(struct listeners *listeners)
{
	list_each (node, &listeners->listeners)
		loop_unwatch(listeners->loop, &container_of(node, struct listener, node)->watch);
	loop_timer(listeners->loop, &listeners->pause, PAUSE);
}

static void resume_accepting(struct timer *timer)
{
	struct listeners *listeners = container_of(timer, struct listeners, pause);
	list_each (node, &listeners->listeners) {
		struct watch *watch = &container_of(node, struct listener, node)->watch;
		if (!watch->slot && loop_watch(listeners->loop, watch) < 0)
			loop_timer(listeners->loop, timer, PAUSE);
	}
}

/* Those that await their link go first: they need an fd too, and would wait for it in vain. */
static bool make_fd_free(struct listeners *listeners)
{
	return list_empty(&listeners->strangers.peers->expected) &&
	       strangers_evict(&listeners->strangers);
}

static void on_connection(struct watch *watch, short events)
{
	(void)events;
	const struct listener *listener = container_of(watch, struct listener, watch);
	struct listeners *listeners = listener->listeners;
	struct strangers *strangers = &listeners->strangers;
	for (int i = 0; i < ACCEPTS_IN_A_TURN; i++) {
		/* Only before the first is a connection known to wait for the room. */
		if (strangers->count >= MAX_STRANGERS && (i > 0 || !strangers_evict(strangers))) {
			if (i == 0)
				pause_accepting(listeners);
			return;
		}
		int fd = socket_accept(listener->fd, listeners->loop->settings.peer_timeout_ms);
		if (fd >= 0) {
			strangers_admit(strangers, fd);
			continue;
		}
		if (fd != -EAGAIN && fd != -ECONNABORTED && i == 0 && !make_fd_free(listeners))
			pause_accepting(listeners);
		return;
	}
}

static void on_link_requested(void *owner, struct conn_request *request)
{
	paths_take_request(((struct listeners *)owner)->strangers.peers, request);
}

/* Control connections have taken the last fds. Give one up, or none of them gets its link. */
static void on_rail_starved(void *owner)
{
	struct listeners *listeners = owner;
	struct list *expected = &listeners->strangers.peers->expected;
	pause_accepting(listeners);
	loop_timer(listeners->loop, &listeners->pause, 5 * PAUSE); /* longer than the rail rests */
	if (!strangers_evict(&listeners->strangers) && !list_empty(expected))
		peer_drop(list_last(expected, struct peer, expected), -EMFILE,
			  "this process has no fd left for its link");
}

const struct rail_events listeners_rail_events = {on_link_requested, on_rail_starved};

void listeners_open(struct listeners *listeners, struct peers *peers)
{
	listeners->loop = peers->loop;
	list_init(&listeners->listeners);
	strangers_init(&listeners->strangers, peers);
	timer_init(&listeners->pause, resume_accepting);
}

static void close_listener(struct listener *listener)
{
	loop_unwatch(listener->listeners->loop, &listener->watch);
	socket_close_listen_epoll(listener->watch.fd);
	socket_close(listener->fd);
	list_remove(&listener->node);
	heap_free(listener);
}

void listeners_close(struct listeners *listeners)
{
	list_each (node, &listeners->listeners)
		close_listener(container_of(node, struct listener, node));
	strangers_dismiss_all(&listeners->strangers);
	loop_timer_stop(listeners->loop, &listeners->pause);
}

static int add_listener(struct listeners *listeners, int fd, uint16_t port)
{
	struct listener *listener = heap_alloc(sizeof *listener);
	if (!listener) {
		socket_close(fd);
		return fail(-ENOMEM, "no memory to listen");
	}
	*listener = (struct listener){
		.listeners = listeners,
		.fd = fd,
		.watch = {.fd = socket_listen_epoll(fd), .events = POLLIN, .ready = on_connection},
		.port = port,
	};
	list_append(&listeners->listeners, &listener->node);
	int sentry = listener->watch.fd;
	int rc = sentry < 0 ? fail(sentry, "cannot watch port %d: %s", port, status_text(sentry))
			    : loop_watch(listeners->loop, &listener->watch);
	if (rc < 0)
		close_listener(listener);
	return rc < 0 ? rc : port;
}

static const char *advice_on_listen(int status)
{
	switch (status) {
	case -EADDRINUSE:
		return "; choose another port, or set reuse_port=1 on all that share it";
	case -EADDRNOTAVAIL:
		return "; name an address of this host, or 0.0.0.0 for all";
	case -EACCES:
		return "; choose a port from 1024";
	default:
		return "";
	}
}

static int listen_at(struct listeners *listeners, union ip *at)
{
	const struct settings *settings = &listeners->loop->settings;
	char text[ADDRESS_TEXT_SIZE];
	ip_format(at, text);
	if (!ip_is_loopback(at) && !settings->has_secret && !settings->allow_anyone)
		return fail(-EACCES,
			    "anyone who can reach %s could use this process's memory: set secret, "
			    "secret_file or allow_anyone=1",
			    text);
	int fd = socket_listen(at, settings->reuse_port);
	if (fd < 0)
		return fail(fd, "cannot listen on %s: %s%s", text, status_text(fd),
			    advice_on_listen(fd));
	log_line(settings, LOG_INFO, "listening on %s, port %d", text, ip_port(at));
	return add_listener(listeners, fd, ip_port(at));
}

int listeners_listen(struct listeners *listeners, const char *text)
{
	struct address address;
	struct ips ips;
	int rc = address_parse(text, &address);
	if (rc == 0)
		rc = resolve_blocking(&address, &ips);
	if (rc < 0)
		return rc;
	/* A name may have addresses that this host lacks. */
	unsigned i = 0;
	do
		rc = listen_at(listeners, &ips.at[i]);
	while ((rc == -EADDRNOTAVAIL || rc == -EAFNOSUPPORT) && ++i < ips.count);
	return rc;
}

int listeners_unlisten(struct listeners *listeners, int port)
{
	bool found = false;
	list_each (node, &listeners->listeners) {
		struct listener *listener = container_of(node, struct listener, node);
		if (listener->port == port) {
			close_listener(listener);
			found = true;
		}
	}
	return found ? 0 : fail(-ENOENT, "this runtime does not listen on port %d", port);
}
