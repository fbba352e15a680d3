#include "core/dial.h"

#include <assert.h>
#include <poll.h>

#include "channel/channel.h"
#include "core/resolver.h"
#include "peer/socket.h"
#include "runtime/heap.h"
#include "runtime/log.h"

/* A listener with many pending connections evicts the slowest, which may be a real peer's. */
enum {
	MAX_RETRIES = 4
};

enum dial_state {
	DIAL_IDLE,	 /* between two steps; the dial holds no resource */
	DIAL_RESOLVING,	 /* holds `lookup` */
	DIAL_CONNECTING, /* holds the socket of `connecting` */
	DIAL_SENT_HELLO, /* holds `control` */
	DIAL_SENT_PROOF, /* holds `control` */
	DIAL_LINKING,	 /* the peer has the control connection, and is opening its first links */
	DIAL_STOPPED,
};

struct dial {
	enum dial_state state;
	struct peer *peer;
	struct rails *rails;
	struct connect *connect;
	struct address address;
	struct ips ips;
	unsigned ip_index;
	unsigned retries;	 /* after a reset during the handshake */
	unsigned next_transport; /* the transports before this one have been tried */

	struct lookup *lookup;
	struct watch connecting;
	struct control *control;
	struct timer
		link_timeout; /* runs in DIAL_LINKING, if there is a transport to fall back to */
};

/* The operation of fabrt_connect. */
struct connect {
	struct op op;
	struct peer *peer;
};

static void set_state(struct dial *dial, enum dial_state next)
{
	static const unsigned may_become[] = {
		[DIAL_IDLE] = BIT(DIAL_RESOLVING) | BIT(DIAL_CONNECTING) | BIT(DIAL_STOPPED),
		[DIAL_RESOLVING] = BIT(DIAL_IDLE),
		[DIAL_CONNECTING] = BIT(DIAL_SENT_HELLO) | BIT(DIAL_IDLE),
		[DIAL_SENT_HELLO] = BIT(DIAL_SENT_PROOF) | BIT(DIAL_IDLE),
		[DIAL_SENT_PROOF] = BIT(DIAL_LINKING) | BIT(DIAL_IDLE),
		[DIAL_LINKING] = BIT(DIAL_IDLE),
		[DIAL_STOPPED] = 0,
	};
	assert(may_become[dial->state] & BIT(next));
	dial->state = next;
}

/* Releases what the current state holds, and returns to DIAL_IDLE. */
static void abort_step(struct dial *dial)
{
	struct loop *loop = dial->peer->loop;
	switch (dial->state) {
	case DIAL_RESOLVING:
		lookup_abandon(dial->lookup);
		break;
	case DIAL_CONNECTING:
		loop_unwatch(loop, &dial->connecting);
		socket_close(dial->connecting.fd);
		break;
	case DIAL_SENT_HELLO:
	case DIAL_SENT_PROOF:
		control_close(dial->control);
		break;
	case DIAL_LINKING:
		loop_timer_stop(loop, &dial->link_timeout);
		break;
	default:
		return;
	}
	set_state(dial, DIAL_IDLE);
}

/* ---- The control connection ---- */

static int start_connecting(struct dial *dial)
{
	struct loop *loop = dial->peer->loop;
	int fd = socket_connect(&dial->ips.at[dial->ip_index], loop->settings.peer_timeout_ms);
	if (fd < 0)
		return fd;
	dial->connecting.fd = fd;
	int rc = loop_watch(loop, &dial->connecting);
	if (rc < 0)
		socket_close(fd);
	else
		set_state(dial, DIAL_CONNECTING);
	return rc;
}

/* Connects to the current address or a later one. @status is why the previous try failed. */
static void connect_next(struct dial *dial, int status)
{
	if (peer_is_dropped(dial->peer))
		return;
	for (; dial->ip_index < dial->ips.count; dial->ip_index++) {
		int rc = start_connecting(dial);
		if (rc == 0)
			return;
		/* "Nobody listens on IPv4" helps the user more than "this host has no IPv6". */
		if (status != -ECONNREFUSED)
			status = rc;
	}
	peer_drop(dial->peer, status == -EAGAIN ? -EADDRNOTAVAIL : status, "%s",
		  status == -ECONNREFUSED ? "nobody listens there" : status_text(status));
}

static void on_control_ended(void *owner, int status)
{
	struct dial *dial = owner;
	abort_step(dial);
	if (status == -ECONNRESET && dial->retries++ < MAX_RETRIES)
		connect_next(dial, status);
	else if (status == -EPROTO)
		peer_drop(dial->peer, status, "what listens there does not speak fabrt's protocol");
	else
		peer_drop(dial->peer, status == -ETIMEDOUT ? -EHOSTDOWN : status,
			  "the handshake was cut short: %s", status_text(status));
}

/* ---- The first links ---- */

/* Repeats the handshake on a new control connection, and offers only the remaining transports. */
static void try_next_transport(struct dial *dial)
{
	struct peer *peer = dial->peer;
	log_line(&peer->loop->settings, LOG_WARN, "no link to peer %s comes up on %s",
		 peer->address, dial->rails->transports[dial->next_transport - 1].offer.provider);
	abort_step(dial);
	liveness_close_control(peer);
	paths_destroy(peer);
	channel_discard_received(peer->channel);
	connect_next(dial, 0);
}

void dial_no_link(struct peer *peer, int status)
{
	if (peer->paths.has_fallback) {
		try_next_transport(peer->dial);
	} else if (peer->paths.start_error) {
		error_set("%s", peer->why); /* peer_drop overwrites peer->why */
		peer_drop(peer, peer->paths.start_error, "%s", error_text());
	} else {
		peer_drop_disconnected(peer, status);
	}
}

static void on_link_timeout(struct timer *timer)
{
	paths_abandon(container_of(timer, struct dial, link_timeout)->peer);
}

static void open_links(struct dial *dial, const struct welcome *welcome)
{
	struct peer *peer = dial->peer;
	struct rails *rails = dial->rails;
	const struct transport *transport = rails_find_transport(rails, &welcome->chosen);
	if (!transport || transport < &rails->transports[dial->next_transport]) {
		peer_drop_malformed(peer, "a provider that it was not offered");
		return;
	}
	dial->next_transport = (unsigned)(transport - rails->transports) + 1;
	bool has_fallback = welcome->has_fallback && dial->next_transport < rails->transport_count;
	peer->paths.has_fallback = has_fallback;
	struct rail_set *set;
	int rc = rails_get(rails, transport, &peer->control->local, &set);
	if (rc == 0)
		rc = paths_dial(peer, set, welcome);
	if (rc < 0 && has_fallback)
		try_next_transport(dial);
	else if (rc < 0)
		peer_drop(peer, rc, "%s", error_text());
	else if (has_fallback)
		loop_timer(peer->loop, &dial->link_timeout, peer_timeout(peer) / 3);
}

/* ---- The handshake ---- */

/* A proxy on this host also passes. Then no local link comes up, and the dial falls back. */
static bool is_on_this_host(const struct control *control)
{
	return ip_is_loopback(&control->remote) || ip_same_host(&control->local, &control->remote);
}

static void handle_hello(struct dial *dial, const struct handshake *message)
{
	if (!handshake_common_version(message)) {
		peer_drop(dial->peer, -EPROTONOSUPPORT,
			  "it speaks wire versions %d to %d, and this side %d to %d: upgrade the "
			  "older one",
			  message->hello.oldest, message->hello.newest, WIRE_VERSION_OLDEST,
			  WIRE_VERSION_NEWEST);
		return;
	}
	const struct rails *rails = dial->rails;
	struct handshake proof = {.type = HANDSHAKE_PROOF};
	if (!is_on_this_host(dial->control) && rails->transport_count > rails->local_count)
		dial->next_transport = (unsigned)max_u64(dial->next_transport, rails->local_count);
	for (unsigned i = dial->next_transport; i < rails->transport_count; i++)
		proof.offers.at[proof.offers.count++] = rails->transports[i].offer;
	set_state(dial, DIAL_SENT_PROOF);
	int rc = control_send(dial->control, &proof);
	if (rc < 0)
		on_control_ended(dial, rc);
}

static void handle_refusal(struct dial *dial, int status)
{
	struct peer *peer = dial->peer;
	const struct offer *best = &rails_best_transport(dial->rails)->offer;
	if (status == -EACCES && peer->loop->settings.has_secret)
		peer_drop(peer, status, "it has another secret, or none");
	else if (status == -EACCES)
		peer_drop(peer, status, "it demands a secret: set secret or secret_file");
	else if (status == -ENODEV)
		peer_drop(peer, status,
			  "it has no provider in common with this side, which prefers %s with "
			  "endpoint=%s: compare the settings",
			  best->provider, best->connectionless ? "rdm" : "msg");
	else if (status == -EBUSY)
		peer_drop(peer, status, "it has reached its max_peers");
	else
		peer_drop(peer, status, "it cannot take a peer (its log=warn says why): %s",
			  status_text(status));
}

static void handle_welcome(struct dial *dial, const struct handshake *message)
{
	if (!control_verify(dial->control, PROVE_LISTENER, message->proof)) {
		peer_drop(dial->peer, -EACCES, "it has not proved the secret");
		return;
	}
	liveness_adopt_control(dial->peer, dial->control);
	set_state(dial, DIAL_LINKING);
	open_links(dial, &message->welcome);
}

static void on_message(void *owner, const struct handshake *message)
{
	struct dial *dial = owner;
	if (peer_is_dropped(dial->peer))
		return;
	if (message->type == HANDSHAKE_REFUSAL)
		handle_refusal(dial, message->refusal);
	else if (message->type == HANDSHAKE_HELLO && dial->state == DIAL_SENT_HELLO)
		handle_hello(dial, message);
	else if (message->type == HANDSHAKE_WELCOME && dial->state == DIAL_SENT_PROOF)
		handle_welcome(dial, message);
	else
		on_control_ended(dial, -EPROTO);
}

static void on_connected(struct watch *watch, short events)
{
	static const struct control_events control_events = {.message = on_message,
							     .ended = on_control_ended};
	(void)events;
	struct dial *dial = container_of(watch, struct dial, connecting);
	int rc = socket_connected(watch->fd);
	if (rc < 0 && rc != -ECONNRESET) {
		abort_step(dial);
		dial->ip_index++;
		connect_next(dial, rc == -ETIMEDOUT ? -EHOSTDOWN : rc);
		return;
	}
	loop_unwatch(dial->peer->loop, watch);
	rc = control_open(dial->peer->loop, watch->fd, &control_events, dial, &dial->control);
	set_state(dial, rc == 0 ? DIAL_SENT_HELLO : DIAL_IDLE);
	if (rc == 0)
		rc = control_send_hello(dial->control);
	if (rc < 0)
		on_control_ended(dial, rc);
}

static void on_resolved(void *arg, int status, const struct ips *ips)
{
	struct dial *dial = arg;
	set_state(dial, DIAL_IDLE);
	dial->ips = *ips;
	if (status < 0)
		peer_drop(dial->peer, status, "%s", error_text());
	else
		connect_next(dial, 0);
}

/* ---- The operation ---- */

static void cancel_connect(struct op *op, int status)
{
	peer_drop(container_of(op, struct connect, op)->peer, status, "the connect %s",
		  status == -ETIMEDOUT ? "has timed out" : "has been cancelled");
}

int dial_new(struct rails *rails, const char *text, struct dial **made)
{
	static const struct op_type type = {"connect", cancel_connect};
	struct address address;
	int rc = address_parse(text, &address);
	if (rc < 0)
		return rc;
	if (!address.host[0] || address.port == 0)
		return fail(-EINVAL, "'%.100s' needs a host, and a port above 0, to connect to",
			    text);
	struct dial *dial = heap_alloc(sizeof *dial);
	struct op *op = dial ? op_new(rails->loop, &type, NULL) : NULL;
	if (!op) {
		heap_free(dial);
		return fail(-ENOMEM, "no memory to connect");
	}
	*dial = (struct dial){.rails = rails,
			      .connect = container_of(op, struct connect, op),
			      .address = address,
			      .connecting = {.events = POLLOUT, .ready = on_connected}};
	timer_init(&dial->link_timeout, on_link_timeout);
	*made = dial;
	return 0;
}

void dial_free(struct dial *dial)
{
	op_free(&dial->connect->op);
	heap_free(dial);
}

void dial_start(struct dial *dial, struct peer *peer, const fabrt_op_t *options)
{
	dial->peer = dial->connect->peer = peer;
	peer->dial = dial;
	address_format(&dial->address, peer->address);
	op_accept(&dial->connect->op, options);
	if (resolve_number(&dial->address, &dial->ips)) {
		connect_next(dial, 0);
		return;
	}
	int rc = lookup_start(peer->loop, &dial->address, on_resolved, dial, &dial->lookup);
	if (rc < 0)
		peer_drop(peer, rc, "%s", error_text());
	else
		set_state(dial, DIAL_RESOLVING);
}

void dial_stop(struct peer *peer)
{
	struct dial *dial = peer->dial;
	if (!dial)
		return;
	dial->connect->op.ended = true;
	loop_timer_stop(peer->loop, &dial->connect->op.timeout);
	abort_step(dial);
	set_state(dial, DIAL_STOPPED);
}

void dial_report(struct peer *peer)
{
	if (!peer->dial)
		return;
	struct callback callback = op_callback(&peer->dial->connect->op);
	dial_free(peer->dial);
	peer->dial = NULL;

	char detail[DETAIL_SIZE];
	fabrt_result_t result = {0};
	if (!peer->was_up) {
		struct failure failure = {.what = "connect", .why = peer->why};
		result.status = peer->status;
		result.detail = peer_format_failure(peer, &failure, detail);
	}
	peer_fill_result(peer, &result);
	callback_run(peer->loop, callback, &result);
}
