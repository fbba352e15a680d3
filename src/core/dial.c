#include "core/dial.h"

#include <assert.h>
#include <inttypes.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>

#include "channel/channel.h"
#include "core/resolver.h"
#include "peer/pairing.h"
#include "peer/socket.h"
#include "runtime/backoff.h"
#include "runtime/heap.h"
#include "runtime/log.h"

/* The time between two addresses' connects, as RFC 8305 recommends. */
#define ATTEMPT_DELAY (250 * MILLISECOND)
/* How long all of libfabric's transports together may stay silent. TCP repeats a lost SYN after one
 * second, which is just within this time. */
#define FALLBACK_TIME (1100 * MILLISECOND)
/* With FABRT_WAIT_FOR_READY, the limits of the time between two rounds. */
#define FIRST_BACKOFF (20 * MILLISECOND)
#define MAX_BACKOFF SECOND

enum {
	/* A listener with many pending connections evicts the slowest, which may be a real peer's.
	 */
	MAX_RETRIES = 4,
	/* More round trips than any provider needs to open a link. */
	KEEPALIVES_BEFORE_FALLBACK = 4,
};

enum dial_state {
	DIAL_IDLE,	 /* between two steps; the dial holds no resource */
	DIAL_RESOLVING,	 /* holds `lookup` */
	DIAL_CONNECTING, /* holds the sockets of `attempts`, and `timer` */
	DIAL_SENT_HELLO, /* holds `control` */
	DIAL_SENT_PROOF, /* holds `control` */
	DIAL_LINKING,	 /* the peer has the control connection, and is opening its first links */
	DIAL_CONFIRMING, /* the same, but the links are overdue; see on_keepalive */
	DIAL_WAITING,	 /* holds `timer`, which starts the next round */
	DIAL_STOPPED,
};

/* A TCP connect to one address. It is in progress while its fd is watched. */
struct attempt {
	struct watch watch;
	struct dial *dial;
};

/* A round is one try at the whole connect: the lookup, every address and every transport. Only
 * FABRT_WAIT_FOR_READY allows more than one round. */
struct dial {
	enum dial_state state;
	struct peer *peer;
	struct rails *rails;
	struct connect *connect;
	struct address address;
	struct ips ips;
	unsigned first_ip;	 /* where connecting starts: the last address that has answered */
	unsigned next_ip;	 /* the next address to connect to */
	int connect_status;	 /* the best reason so far why no address has answered */
	unsigned retries;	 /* after a reset during the handshake */
	unsigned next_transport; /* the transports before this one have been tried */

	struct lookup *lookup;
	struct attempt attempts[MAX_IPS]; /* by index in `ips` */
	struct control *control;
	/* In DIAL_CONNECTING, starts the next attempt. In DIAL_LINKING, runs if there is a
	 * transport to fall back to. */
	struct timer timer;

	uint64_t hello_sent_at;
	uint64_t fallback_time_left; /* of FALLBACK_TIME */
	unsigned keepalives;	     /* that the listener has answered in DIAL_CONFIRMING */
	int remote_shortage;	     /* what the listener has reported on this connection; or 0 */
	char why_fallback[ERROR_TEXT_SIZE]; /* why better transports are not used */

	bool waits_for_ready;
	unsigned failed_rounds;
	struct timer round_timeout;	  /* replaces the peer's own limit on silence */
	char why_failed[ERROR_TEXT_SIZE]; /* of the latest round that has failed */
};

/* The operation of fabrt_connect. */
struct connect {
	struct op op;
	struct peer *peer;
};

static void set_state(struct dial *dial, enum dial_state next)
{
	static const unsigned may_become[] = {
		[DIAL_IDLE] = BIT(DIAL_RESOLVING) | BIT(DIAL_CONNECTING) | BIT(DIAL_WAITING) |
			      BIT(DIAL_STOPPED),
		[DIAL_RESOLVING] = BIT(DIAL_IDLE),
		[DIAL_CONNECTING] = BIT(DIAL_SENT_HELLO) | BIT(DIAL_IDLE),
		[DIAL_SENT_HELLO] = BIT(DIAL_SENT_PROOF) | BIT(DIAL_IDLE),
		[DIAL_SENT_PROOF] = BIT(DIAL_LINKING) | BIT(DIAL_IDLE),
		[DIAL_LINKING] = BIT(DIAL_CONFIRMING) | BIT(DIAL_IDLE),
		[DIAL_CONFIRMING] = BIT(DIAL_IDLE),
		[DIAL_WAITING] = BIT(DIAL_IDLE),
		[DIAL_STOPPED] = 0,
	};
	assert(may_become[dial->state] & BIT(next));
	dial->state = next;
}

static void close_attempt(struct attempt *attempt)
{
	if (!attempt->watch.slot)
		return;
	loop_unwatch(attempt->dial->peer->loop, &attempt->watch);
	socket_close(attempt->watch.fd);
}

static void stop_connecting(struct dial *dial)
{
	loop_timer_stop(dial->peer->loop, &dial->timer);
	for (unsigned i = 0; i < dial->next_ip; i++)
		close_attempt(&dial->attempts[i]);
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
		stop_connecting(dial);
		break;
	case DIAL_SENT_HELLO:
	case DIAL_SENT_PROOF:
		control_close(dial->control);
		break;
	case DIAL_LINKING:
	case DIAL_CONFIRMING:
		loop_timer_stop(loop, &dial->timer);
		dial->control->link_events = NULL;
		break;
	case DIAL_WAITING:
		loop_timer_stop(loop, &dial->timer);
		break;
	default:
		return;
	}
	set_state(dial, DIAL_IDLE);
}

/* Like abort_step, and also undoes the handshake. The peer has no links. */
static void abort_handshake(struct dial *dial)
{
	abort_step(dial);
	liveness_close_control(dial->peer);
	paths_destroy(dial->peer);
	channel_discard_received(dial->peer->channel);
}

/* ---- Failure ---- */

/* Whether the failure may pass without a change to either side's settings. */
static bool is_transient(int status)
{
	switch (status) {
	case -ECONNREFUSED:
	case -ECONNRESET:
	case -EHOSTDOWN:
	case -EHOSTUNREACH:
	case -ENETDOWN:
	case -ENETUNREACH:
	case -EADDRNOTAVAIL:
	case -EBUSY:
		return true;
	default:
		return status_is_shortage(status);
	}
}

/* The jitter keeps the clients of a server that restarts from returning all at once. */
static uint64_t next_backoff(struct dial *dial)
{
	uint64_t most = backoff(FIRST_BACKOFF, MAX_BACKOFF, dial->failed_rounds++), random;
	entropy_take(&dial->peer->loop->entropy, &random, sizeof random);
	return most - random % (most / 2);
}

/* Drops the peer, or waits for the next round. The peer has no links. */
PRINTF_LIKE(3) static void fail_round(struct dial *dial, int status, const char *format, ...)
{
	struct peer *peer = dial->peer;
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(dial->why_failed, sizeof dial->why_failed, format, arguments);
	va_end(arguments);
	if (!dial->waits_for_ready || !is_transient(status) || peer_is_dropped(peer)) {
		peer_drop(peer, status, "%s", dial->why_failed);
		return;
	}
	log_line(&peer->loop->settings, dial->failed_rounds ? LOG_DEBUG : LOG_INFO,
		 "waiting for peer %s: %s", peer->address, dial->why_failed);
	abort_handshake(dial);
	set_state(dial, DIAL_WAITING);
	loop_timer_stop(peer->loop, &dial->round_timeout);
	loop_timer(peer->loop, &dial->timer, next_backoff(dial));
}

static void on_round_timeout(struct timer *timer)
{
	struct dial *dial = container_of(timer, struct dial, round_timeout);
	struct peer *peer = dial->peer;
	peer->paths.has_fallback = false;
	if (peer->paths.links > 0)
		paths_abandon(peer);
	else
		fail_round(dial, -EHOSTDOWN, "it has not come up within %" PRIu64 " ms",
			   peer->loop->settings.peer_timeout_ms);
}

/* ---- The control connection ---- */

static int start_attempt(struct dial *dial, unsigned index)
{
	struct loop *loop = dial->peer->loop;
	struct watch *watch = &dial->attempts[index].watch;
	watch->fd = socket_connect(&dial->ips.at[index], loop->settings.peer_timeout_ms);
	if (watch->fd < 0)
		return watch->fd;
	int rc = loop_watch(loop, watch);
	if (rc < 0)
		socket_close(watch->fd);
	return rc;
}

/* A shortage may have kept the right address from being tried. And "nobody listens on IPv4" helps
 * the user more than "this host has no IPv6". */
static void note_connect_failure(struct dial *dial, int status)
{
	if (status_is_shortage(status) ||
	    (!status_is_shortage(dial->connect_status) && dial->connect_status != -ECONNREFUSED))
		dial->connect_status = status;
}

/* Adds a connect to the next address. Drops the peer once every address has failed. */
static void connect_next(struct dial *dial)
{
	if (peer_is_dropped(dial->peer))
		return;
	while (dial->next_ip < dial->ips.count) {
		int rc = start_attempt(dial, dial->next_ip++);
		if (rc < 0) {
			note_connect_failure(dial, rc);
			continue;
		}
		if (dial->next_ip < dial->ips.count)
			loop_timer(dial->peer->loop, &dial->timer, ATTEMPT_DELAY);
		return;
	}
	for (unsigned i = 0; i < dial->next_ip; i++)
		if (dial->attempts[i].watch.slot)
			return;
	int status = dial->connect_status;
	fail_round(dial, status == -EAGAIN ? -EADDRNOTAVAIL : status, "%s",
		   status == -ECONNREFUSED ? "nobody listens there" : status_text(status));
}

static void start_connecting(struct dial *dial)
{
	set_state(dial, DIAL_CONNECTING);
	if (dial->waits_for_ready && !timer_running(&dial->round_timeout))
		loop_timer(dial->peer->loop, &dial->round_timeout, peer_timeout(dial->peer));
	dial->next_ip = dial->first_ip;
	dial->connect_status = dial->remote_shortage = 0;
	connect_next(dial);
}

static void on_control_ended(void *owner, int status)
{
	struct dial *dial = owner;
	abort_step(dial);
	if (status == -ECONNRESET && dial->retries++ < MAX_RETRIES)
		start_connecting(dial);
	else if (status == -EPROTO)
		peer_drop(dial->peer, status, "what listens there does not speak fabrt's protocol");
	else
		fail_round(dial, status == -ETIMEDOUT ? -EHOSTDOWN : status,
			   "the handshake was cut short: %s", status_text(status));
}

static void on_resolved(void *arg, int status, const struct ips *ips)
{
	struct dial *dial = arg;
	set_state(dial, DIAL_IDLE);
	dial->ips = *ips;
	if (status < 0)
		fail_round(dial, status, "%s", error_text());
	else
		start_connecting(dial);
}

/* Each round looks the name up again, since a server may return at another address. */
static void start_round(struct dial *dial)
{
	abort_step(dial);
	if (peer_is_dropped(dial->peer))
		return;
	dial->first_ip = dial->retries = dial->next_transport = 0;
	dial->fallback_time_left = FALLBACK_TIME;
	dial->why_fallback[0] = '\0';
	if (resolve_number(&dial->address, &dial->ips)) {
		start_connecting(dial);
		return;
	}
	int rc = lookup_start(dial->peer->loop, &dial->address, on_resolved, dial, &dial->lookup);
	if (rc < 0)
		fail_round(dial, rc, "%s", error_text());
	else
		set_state(dial, DIAL_RESOLVING);
}

/* ---- The first links ---- */

static const char *remote_shortage_text(int status)
{
	return status == -EMFILE || status == -ENFILE ? "the listener is out of file descriptors"
						      : "the listener is out of memory";
}

static const struct transport *current_transport(const struct dial *dial)
{
	return &dial->rails->transports[dial->next_transport - 1];
}

/* Logs why @provider is not used, and adds that to the text for fabrt_peer_describe. */
static void note_fallback(struct dial *dial, const char *provider, const char *why)
{
	log_line(&dial->peer->loop->settings, LOG_WARN, "no link to peer %s comes up on %s: %s",
		 dial->peer->address, provider, why);
	size_t used = strlen(dial->why_fallback);
	snprintf(dial->why_fallback + used, sizeof dial->why_fallback - used, "%s%s: %s",
		 used ? "; " : "", provider, why);
}

/* Repeats the handshake on a new control connection, and offers only the remaining transports. */
static void try_next_transport(struct dial *dial, const char *why)
{
	note_fallback(dial, current_transport(dial)->offer.provider, why);
	abort_handshake(dial);
	start_connecting(dial);
}

static const char *why_no_link(const struct dial *dial, int status)
{
	if (dial->remote_shortage)
		return remote_shortage_text(dial->remote_shortage);
	if (dial->peer->paths.start_error)
		return dial->peer->why;
	if (status == -ECONNREFUSED)
		return "the listener's rail cannot be reached (connection refused)";
	return status == -ETIMEDOUT ? "the listener's rail does not answer" : status_text(status);
}

void dial_no_link(struct peer *peer, int status)
{
	struct dial *dial = peer->dial;
	if (current_transport(dial)->uses_control && !peer->paths.start_error &&
	    status_is_shortage(status))
		dial->remote_shortage = status; /* the link has read the listener's report */
	if (peer->paths.has_fallback) {
		try_next_transport(dial, why_no_link(dial, status));
	} else if (dial->remote_shortage) {
		fail_round(dial, dial->remote_shortage, "%s", why_no_link(dial, status));
	} else if (peer->paths.start_error) {
		fail_round(dial, peer->paths.start_error, "%s", peer->why);
	} else if (status_is_shortage(status)) {
		fail_round(dial, status, "this process cannot set up the link: %s",
			   status_text(status));
	} else if (dial->waits_for_ready && status != -EPROTO) {
		fail_round(dial, -ECONNRESET, "%s", why_no_link(dial, status));
	} else {
		peer_drop_disconnected(peer, status);
	}
}

static void on_remote_shortage(void *owner, int status)
{
	struct peer *peer = owner;
	peer->dial->remote_shortage = status;
	if (peer->paths.has_fallback || peer->dial->waits_for_ready)
		paths_abandon(peer);
	else
		peer_drop(peer, status, "%s", remote_shortage_text(status));
}

/* A link may be overdue only because either loop is busy, or the network is slow. Keepalives are
 * delayed in the same way, so the dial falls back only after several have been answered in turn. */
static void on_keepalive(void *owner)
{
	struct peer *peer = owner;
	struct dial *dial = peer->dial;
	if (dial->state != DIAL_CONFIRMING || peer_is_dropped(peer))
		return;
	if (++dial->keepalives < KEEPALIVES_BEFORE_FALLBACK)
		control_send_keepalive(dial->control);
	else
		paths_abandon(peer);
}

/* A version 1 listener does not answer keepalives before it has a link. */
static void handle_links_overdue(struct dial *dial)
{
	if (dial->peer->version < 2 || dial->peer->liveness.control_ended) {
		paths_abandon(dial->peer);
		return;
	}
	set_state(dial, DIAL_CONFIRMING);
	dial->keepalives = 0;
	control_send_keepalive(dial->control);
}

static void on_timer(struct timer *timer)
{
	struct dial *dial = container_of(timer, struct dial, timer);
	if (dial->state == DIAL_CONNECTING)
		connect_next(dial);
	else if (dial->state == DIAL_WAITING)
		start_round(dial);
	else if (!peer_is_dropped(dial->peer))
		handle_links_overdue(dial);
}

/* The current transport gets an equal share of the fallback time, or more after a slow handshake.
 * The local rail needs no short limit, since no firewall can make it silent. */
static void start_link_timer(struct dial *dial)
{
	struct peer *peer = dial->peer;
	uint64_t limit = peer_timeout(peer) / 3;
	if (peer->version >= 2 && !current_transport(dial)->is_local) {
		uint64_t share = dial->fallback_time_left /
				 (dial->rails->transport_count - dial->next_transport);
		dial->fallback_time_left -= share;
		limit = min_u64(limit, max_u64(share, 2 * (clock_now() - dial->hello_sent_at)));
	}
	loop_timer(peer->loop, &dial->timer, limit);
}

/* Call when the listener has chosen the socket rail, before next_transport moves past it. */
static void note_fabric_unused(struct dial *dial)
{
	const struct rails *rails = dial->rails;
	if (rails->why_no_fabric[0])
		note_fallback(dial, "libfabric", rails->why_no_fabric);
	for (unsigned i = (unsigned)max_u64(dial->next_transport, rails->local_count);
	     !rails->transports[i].uses_control; i++)
		note_fallback(dial, rails->transports[i].offer.provider,
			      "the listener lacks it, or cannot open it");
}

static void open_links(struct dial *dial, const struct handshake *message)
{
	const struct welcome *welcome = &message->welcome;
	struct peer *peer = dial->peer;
	struct rails *rails = dial->rails;
	const struct transport *transport = rails_find_transport(rails, &welcome->chosen);
	if (!transport || transport < &rails->transports[dial->next_transport]) {
		peer_drop_malformed(peer, "a provider that it was not offered");
		return;
	}
	if (transport->uses_control)
		note_fabric_unused(dial);
	dial->next_transport = (unsigned)(transport - rails->transports) + 1;
	bool has_fallback = welcome->has_fallback && dial->next_transport < rails->transport_count;
	peer->paths.has_fallback = has_fallback;
	struct rail_set *set = NULL;
	int rc = peer->control->early_shortage;
	if (rc < 0)
		error_set("%s", remote_shortage_text(rc));
	else
		rc = pairing_get_rails(rails, transport, peer->control, message, NULL, &set);
	if (rc == 0)
		rc = paths_adopt_rails(peer, set, message);
	if (rc == 0)
		rc = paths_dial(peer, welcome);
	if (rc < 0 && has_fallback)
		try_next_transport(dial, error_text());
	else if (rc < 0)
		fail_round(dial, rc, "%s", error_text());
	else if (has_fallback)
		start_link_timer(dial);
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
	pairing_fill_proof(rails, dial->control, &proof);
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
		peer_drop(peer, status, "it has another secret, or none%s",
			  peer->loop->settings.secret_hint);
	else if (status == -EACCES)
		peer_drop(peer, status, "it demands a secret: set secret or secret_file");
	else if (status == -ENODEV)
		peer_drop(peer, status,
			  "it has no provider in common with this side, which prefers %s with "
			  "endpoint=%s: compare the settings",
			  best->provider, best->connectionless ? "rdm" : "msg");
	else if (status == -EBUSY)
		fail_round(dial, status, "it has reached its max_peers");
	else if (status == -ENOBUFS)
		fail_round(dial, status,
			   "it has reached its limit of open rails, or is out of network buffers");
	else if (status_is_shortage(status))
		fail_round(dial, status, "%s", remote_shortage_text(status));
	else
		peer_drop(peer, status, "it cannot take a peer (its log=warn says why): %s",
			  status_text(status));
}

static void handle_welcome(struct dial *dial, const struct handshake *message)
{
	static const struct control_link_events link_events = {.keepalive = on_keepalive,
							       .shortage = on_remote_shortage};
	if (!control_verify(dial->control, PROVE_LISTENER, message->proof)) {
		peer_drop(dial->peer, -EACCES, "it has not proved the secret%s",
			  dial->peer->loop->settings.secret_hint);
		return;
	}
	liveness_adopt_control(dial->peer, dial->control);
	dial->control->link_events = &link_events;
	set_state(dial, DIAL_LINKING);
	open_links(dial, message);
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
	struct attempt *attempt = container_of(watch, struct attempt, watch);
	struct dial *dial = attempt->dial;
	int rc = socket_connected(watch->fd);
	if (rc < 0 && rc != -ECONNRESET) {
		close_attempt(attempt);
		note_connect_failure(dial, rc == -ETIMEDOUT ? -EHOSTDOWN : rc);
		connect_next(dial);
		return;
	}
	loop_unwatch(dial->peer->loop, watch);
	stop_connecting(dial);
	dial->first_ip = (unsigned)(attempt - dial->attempts);
	dial->hello_sent_at = clock_now();
	rc = control_open(dial->peer->loop, watch->fd, &control_events, dial, &dial->control);
	set_state(dial, rc == 0 ? DIAL_SENT_HELLO : DIAL_IDLE);
	if (rc == 0)
		rc = control_send_hello(dial->control, true);
	else
		socket_close(watch->fd);
	if (rc < 0)
		on_control_ended(dial, rc);
}

/* ---- The operation ---- */

static void cancel_connect(struct op *op, int status)
{
	struct peer *peer = container_of(op, struct connect, op)->peer;
	const char *why = peer->dial->why_failed;
	peer_drop(peer, status, "the connect %s%s%s",
		  status == -ETIMEDOUT ? "has timed out" : "has been cancelled",
		  why[0] ? "; its last try failed: " : "", why);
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
			      .address = address};
	for (unsigned i = 0; i < MAX_IPS; i++)
		dial->attempts[i] =
			(struct attempt){{.events = POLLOUT, .ready = on_connected}, dial};
	timer_init(&dial->timer, on_timer);
	timer_init(&dial->round_timeout, on_round_timeout);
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
	dial->waits_for_ready = options->flags & FABRT_WAIT_FOR_READY;
	if (dial->waits_for_ready)
		liveness_leave_to_dial(peer);
	start_round(dial);
}

void dial_stop(struct peer *peer)
{
	struct dial *dial = peer->dial;
	if (!dial || dial->state == DIAL_STOPPED)
		return;
	op_settle(&dial->connect->op, !peer_is_dropped(peer));
	dial->connect->op.ended = true;
	loop_timer_stop(peer->loop, &dial->connect->op.timeout);
	loop_timer_stop(peer->loop, &dial->round_timeout);
	abort_step(dial);
	set_state(dial, DIAL_STOPPED);
	if (!peer_is_dropped(peer))
		memcpy(peer->why, dial->why_fallback, sizeof peer->why);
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
