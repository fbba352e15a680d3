#include "core/listener.h"

#include "core/lifecycle.h"
#include "core/resolver.h"
#include "mem/mr.h"
#include "peer/pairing.h"
#include "peer/socket.h"
#include "runtime/heap.h"
#include "runtime/log.h"
#include "wire/bytes.h"

enum {
	MAX_PENDING = 256
};

struct listener {
	struct listen_socket socket; /* watches the listen epoll */
	int fd;
	int spare_fd; /* closed to make room for a refusal; negative if it could not be reopened */
	union ip at;
};

/* A control connection whose dialler has not proved the secret yet. */
struct pending {
	struct pending_conn conn; /* PENDING_SILENT until the hellos have been exchanged */
	fabrt_t *rt;
	struct control *control;
	union ip bound;	      /* the address of the listening socket */
	uint64_t nonce_start; /* the first bytes of the dialler's nonce */
};

static fabrt_t *runtime_of(struct acceptor *acceptor)
{
	return container_of(acceptor, fabrt_t, acceptor);
}

static struct listener *listener_at(struct list *node)
{
	return container_of(node, struct listener, socket.node);
}

/* ---- Pending connections ---- */

static void free_pending(struct pending *pending, enum log_level level, const char *why)
{
	const struct settings *settings = &pending->rt->loop.settings;
	if (settings->log >= level) {
		char address[ADDRESS_TEXT_SIZE];
		ip_format(&pending->control->remote, address);
		log_line(settings, level, "turning %s away: %s", address, why);
	}
	control_close(pending->control);
	heap_free(pending);
}

static void on_rejected(struct pending_conn *conn, const char *why)
{
	free_pending(container_of(conn, struct pending, conn), LOG_DEBUG, why);
}

static void reject(struct pending *pending, enum log_level level, const char *why)
{
	acceptor_remove_pending(&pending->rt->acceptor, &pending->conn);
	free_pending(pending, level, why);
}

static void send_refusal(struct pending *pending, int status, const char *why)
{
	control_send(pending->control,
		     &(struct handshake){.type = HANDSHAKE_REFUSAL, .refusal = status});
	reject(pending, LOG_WARN, why);
}

static void on_control_ended(void *owner, int status)
{
	reject(owner, LOG_DEBUG, status_text(status));
}

/* Whoever has seen a tagged hello can replay it, but only one of the copies counts as tagged. */
static bool is_replayed(const struct pending *pending)
{
	list_each (node, &pending->rt->acceptor.pending) {
		const struct pending *other = container_of(node, struct pending, conn.node);
		if (other->conn.stage == PENDING_TAGGED &&
		    other->nonce_start == pending->nonce_start)
			return true;
	}
	return false;
}

/* A dialler with no version in common also gets the hello, which tells it this side's versions. */
static void handle_hello(struct pending *pending, const struct handshake *message)
{
	pending->nonce_start = get_u64(message->hello.nonce);
	bool is_tagged = control_hello_has_tag(pending->control, message) && !is_replayed(pending);
	pending->conn.stage = is_tagged ? PENDING_TAGGED : PENDING_HANDSHAKING;
	int rc = control_send_hello(pending->control, false);
	if (rc < 0)
		on_control_ended(pending, rc);
	else if (!handshake_common_version(message))
		reject(pending, LOG_WARN, "it has no wire version in common with this side");
}

/* Chooses the best transport that both sides have and that opens here. */
static int choose_rails(const struct pending *pending, const struct handshake *proof,
			struct rail_set **set, bool *has_fallback)
{
	struct rails *rails = &pending->rt->rails;
	int rc = fail(-ENODEV, "it has none of this side's providers, or other endpoints");
	for (unsigned i = 0; i < rails->transport_count; i++) {
		if (!offers_include(&proof->offers, &rails->transports[i].offer))
			continue;
		*has_fallback = rc == 0;
		if (rc == 0)
			break;
		rc = pairing_get_rails(rails, &rails->transports[i], pending->control, proof,
				       &pending->bound, set);
		if (rc == 0)
			rc = rails_listen(rails, *set);
		if (rc < 0)
			log_line(&rails->loop->settings, LOG_WARN, "cannot offer %s to a peer: %s",
				 rails->transports[i].offer.provider, error_text());
		/* In a refusal, these two would mean no common provider and a wrong secret. */
		if (rc == -ENODEV || rc == -EACCES)
			rc = -EIO;
	}
	return rc;
}

static void send_welcome(struct peer *peer, bool has_fallback)
{
	struct handshake message = {
		.type = HANDSHAKE_WELCOME,
		.welcome = {.peer = table_id(peer), .has_fallback = has_fallback},
	};
	pairing_fill_welcome(peer->paths.rails, peer->control, &message);
	int rc = control_send(peer->control, &message);
	if (rc < 0)
		peer_drop(peer, rc, "the handshake was cut short: %s", status_text(rc));
}

static void on_link_token(void *owner, const uint8_t *token)
{
	struct peer *peer = owner;
	struct conn_request request = {
		.rail = peer->paths.rails->at[0], .token = token, .len = LINK_TOKEN_SIZE};
	paths_handle_conn_request(peer->peers, &request);
	if (!paths_have_open_link(peer))
		peer_drop_malformed(peer, "the token of its link");
}

/* On the socket rail, the connection request arrives on the control connection. */
static void expect_link_token(struct peer *peer)
{
	static const struct control_link_events events = {.token = on_link_token};
	const struct settings *settings = &peer->loop->settings;
	peer->control->link_events = &events;
	list_remove(&peer->accepting); /* the link needs no fd */
	if (!wants_only_socket(settings))
		log_line(settings, LOG_WARN,
			 "peer %s uses provider=socket: it has not reached this side's rails, or "
			 "shares no usable libfabric provider",
			 peer->address);
}

static void handle_proof(struct pending *pending, const struct handshake *message)
{
	fabrt_t *rt = pending->rt;
	if (!control_verify(pending->control, PROVE_DIALLER, message->proof)) {
		error_set("it has another secret, or none%s", rt->loop.settings.secret_hint);
		send_refusal(pending, -EACCES, error_text());
		return;
	}
	struct rail_set *set = NULL;
	struct peer *peer = NULL;
	bool has_fallback = false;
	int rc = choose_rails(pending, message, &set, &has_fallback);
	if (rc == 0)
		rc = peer_accept(rt, pending->control, &peer);
	if (!peer) {
		send_refusal(pending, rc, error_text());
		return;
	}
	acceptor_remove_pending(&rt->acceptor, &pending->conn);
	heap_free(pending);
	if (set->transport->uses_control)
		expect_link_token(peer);
	rc = paths_adopt_rails(peer, set, message);
	if (rc < 0)
		peer_drop(peer, rc, "%s", error_text());
	else
		send_welcome(peer, has_fallback);
}

static void on_message(void *owner, const struct handshake *message)
{
	struct pending *pending = owner;
	if (message->type == HANDSHAKE_HELLO && pending->conn.stage == PENDING_SILENT)
		handle_hello(pending, message);
	else if (message->type == HANDSHAKE_PROOF && pending->conn.stage != PENDING_SILENT)
		handle_proof(pending, message);
	else
		on_control_ended(pending, -EPROTO);
}

/* The kernel holds a connection back until it has sent data, so a real peer's hello is there. */
static int accept_connection(struct listen_socket *socket)
{
	static const struct control_events events = {.message = on_message,
						     .ended = on_control_ended};
	fabrt_t *rt = runtime_of(socket->acceptor);
	const struct listener *listener = container_of(socket, struct listener, socket);
	int fd = socket_accept(listener->fd, rt->loop.settings.peer_timeout_ms);
	if (fd < 0)
		return fd;
	struct pending *pending = heap_alloc(sizeof *pending);
	int rc = pending ? control_open(&rt->loop, fd, &events, pending, &pending->control)
			 : -ENOMEM;
	if (rc < 0) {
		heap_free(pending);
		control_refuse(fd, rc);
		return 0;
	}
	pending->rt = rt;
	pending->bound = listener->at;
	acceptor_add_pending(&rt->acceptor, &pending->conn);
	control_read(pending->control);
	return 0;
}

/* ---- Out of fds ---- */

/* Any fd would do as the spare one. An epoll fd that nothing watches needs no file. */
static void open_spare_fd(struct listener *listener)
{
	listener->spare_fd = socket_listen_epoll(listener->fd);
}

/* Uses the spare fd to accept the waiting connections, one at a time, and refuses each. */
static void refuse_waiting(struct listener *listener, const struct settings *settings)
{
	socket_close_listen_epoll(listener->spare_fd);
	int fd = 0;
	for (int i = 0; i < MAX_PENDING && fd >= 0; i++) {
		fd = socket_accept(listener->fd, settings->peer_timeout_ms);
		if (fd >= 0)
			control_refuse(fd, -EMFILE);
	}
	open_spare_fd(listener);
	if (fd == -EAGAIN) {
		listener->socket.failing_since = 0;
		log_line(settings, LOG_WARN, "turning connections to port %d away: %s",
			 ip_port(&listener->at), status_text(-EMFILE));
	}
}

/* While a peer waits for its first link, the next free fd is left for that link. A shortage that
 * lasts is reported to the waiting diallers, who would otherwise only time out. */
static void on_out_of_fds(struct acceptor *acceptor)
{
	if (list_empty(&runtime_of(acceptor)->peers.accepting) && acceptor_evict(acceptor))
		return;
	list_each (node, &acceptor->sockets) {
		uint64_t since = listener_at(node)->socket.failing_since;
		if (since && acceptor->loop->now - since >= acceptor->timeout / 4)
			refuse_waiting(listener_at(node), &acceptor->loop->settings);
	}
	acceptor_pause(acceptor, ACCEPT_PAUSE);
}

/* Control connections have used the last fds. One must close, or no peer gets its link. */
static void on_rail_out_of_fds(void *owner)
{
	fabrt_t *rt = owner;
	struct list *accepting = &rt->peers.accepting;
	acceptor_pause(&rt->acceptor, 5 * ACCEPT_PAUSE); /* longer than the rail's own pause */
	if (!acceptor_evict(&rt->acceptor) && !list_empty(accepting))
		peer_drop(list_last(accepting, struct peer, accepting), -EMFILE,
			  "this process has no fd left for its link");
}

static void on_conn_request(void *owner, struct conn_request *request)
{
	paths_handle_conn_request(&((fabrt_t *)owner)->peers, request);
}

static void on_rail_closing(void *owner, struct rail *rail)
{
	regions_leave_rail(&((fabrt_t *)owner)->regions, rail);
}

const struct rail_events listener_rail_events = {on_conn_request, on_rail_out_of_fds,
						 on_rail_closing};

/* ---- Listening sockets ---- */

static void close_listener(struct listener *listener)
{
	acceptor_remove_socket(&listener->socket);
	socket_close_listen_epoll(listener->socket.watch.fd);
	socket_close_listen_epoll(listener->spare_fd);
	socket_close(listener->fd);
	heap_free(listener);
}

/* Takes ownership of @fd, even on failure. */
static int watch_listener(fabrt_t *rt, int fd, const union ip *at)
{
	uint16_t port = ip_port(at);
	struct listener *listener = heap_alloc(sizeof *listener);
	int epoll_fd = listener ? socket_listen_epoll(fd) : -ENOMEM;
	if (epoll_fd < 0) {
		socket_close(fd);
		heap_free(listener);
		return fail(epoll_fd, "cannot watch port %d: %s", port, status_text(epoll_fd));
	}
	*listener = (struct listener){.fd = fd, .at = *at};
	open_spare_fd(listener);
	int rc = acceptor_add_socket(&rt->acceptor, &listener->socket, epoll_fd);
	if (rc < 0)
		close_listener(listener);
	return rc < 0 ? rc : port;
}

static const char *advice_for(int status)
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

static int listen_at(fabrt_t *rt, union ip *at)
{
	const struct settings *settings = &rt->loop.settings;
	char text[ADDRESS_TEXT_SIZE];
	ip_format(at, text);
	if (!ip_is_loopback(at) && !settings->has_secret && !settings->allow_anyone)
		return fail(-EACCES,
			    "anyone who can reach %s could use this process's memory: set secret, "
			    "secret_file or allow_anyone=1",
			    text);
	int fd = socket_listen(at, settings->reuse_port);
	if (fd < 0)
		return fail(fd, "cannot listen on %s: %s%s", text, status_text(fd), advice_for(fd));
	log_line(settings, LOG_INFO, "listening on %s, port %d", text, ip_port(at));
	return watch_listener(rt, fd, at);
}

/* A slow name server must not stop the progress thread. */
static int resolve_unlocked(struct loop *loop, const struct address *address, struct ips *ips)
{
	if (loop->lock)
		lock_release(loop->lock);
	int rc = resolve_blocking(address, ips);
	if (loop->lock)
		lock_acquire(loop->lock);
	return rc;
}

int listener_add(fabrt_t *rt, const char *text)
{
	struct address address;
	struct ips ips;
	int rc = address_parse(text, &address);
	if (rc == 0)
		rc = resolve_unlocked(&rt->loop, &address, &ips);
	if (rc == 0 && rt->peers.drain) /* another thread has begun a drain during the lookup */
		rc = fail(-ESHUTDOWN, "the runtime is draining");
	if (rc < 0)
		return rc;
	/* A name may have addresses that this host lacks. */
	unsigned i = 0;
	do
		rc = listen_at(rt, &ips.at[i]);
	while ((rc == -EADDRNOTAVAIL || rc == -EAFNOSUPPORT) && ++i < ips.count);
	return rc;
}

int listener_remove(fabrt_t *rt, int port)
{
	bool found = false;
	list_each (node, &rt->acceptor.sockets) {
		if (ip_port(&listener_at(node)->at) == port) {
			close_listener(listener_at(node));
			found = true;
		}
	}
	return found ? 0 : fail(-ENOENT, "this runtime does not listen on port %d", port);
}

void listeners_open(fabrt_t *rt)
{
	static const struct acceptor_ops ops = {
		.accept = accept_connection, .reject = on_rejected, .out_of_fds = on_out_of_fds};
	acceptor_init(&rt->acceptor, &rt->loop, &ops, MAX_PENDING,
		      rt->loop.settings.peer_timeout_ms * MILLISECOND);
}

void listeners_close(fabrt_t *rt)
{
	list_each (node, &rt->acceptor.sockets)
		close_listener(listener_at(node));
	acceptor_close(&rt->acceptor);
}
