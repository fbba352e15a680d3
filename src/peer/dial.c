#include "peer/dial.h"

#include <poll.h>

#include "peer/paths.h"
#include "peer/resolver.h"
#include "peer/socket.h"
#include "runtime/heap.h"
#include "runtime/log.h"

/* A listener that is crowded by strangers hangs up on the slowest, who may be real. */
enum {
	MAX_RETRIES = 4
};

struct dial {
	struct dialler dialler;
	struct peer *peer;
	struct connect *connect;
	struct lookup *lookup;
	struct ips ips;
	unsigned ip_index;
	unsigned retries;
	struct watch connecting;
	struct control *control; /* until the peer adopts it */
	bool has_proved;
	unsigned first_kind;   /* those before it have been tried */
	struct timer patience; /* for a link, if there is another kind */
};

struct connect {
	struct op op;
	struct peer *peer;
};

static struct dial *dial_of(struct dialler *dialler)
{
	return container_of(dialler, struct dial, dialler);
}

static void hang_up(struct dial *dial)
{
	if (dial->connecting.slot) {
		loop_unwatch(dial->peer->loop, &dial->connecting);
		socket_close(dial->connecting.fd);
	}
	control_close(dial->control);
	dial->control = NULL;
	dial->has_proved = false;
}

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
	return rc;
}

/* Tries each address that is left. @status is why the one before failed. */
static void connect_next(struct dial *dial, int status)
{
	if (dial->peer->state == PEER_DROPPED)
		return;
	for (; dial->ip_index < dial->ips.count; dial->ip_index++) {
		int rc = start_connecting(dial);
		if (rc == 0)
			return;
		/* That nobody listens on IPv4 says more than that this host lacks IPv6. */
		if (status != -ECONNREFUSED)
			status = rc;
	}
	peer_drop(dial->peer, status == -EAGAIN ? -EADDRNOTAVAIL : status, "%s",
		  status == -ECONNREFUSED ? "nobody listens there" : status_text(status));
}

static void on_ended(void *owner, int status)
{
	struct dial *dial = owner;
	hang_up(dial);
	if (status == -ECONNRESET && dial->retries++ < MAX_RETRIES)
		connect_next(dial, status);
	else if (status == -EPROTO)
		peer_drop(dial->peer, status, "what listens there does not speak fabrt's protocol");
	else
		peer_drop(dial->peer, status == -ETIMEDOUT ? -EHOSTDOWN : status,
			  "the handshake was cut short: %s", status_text(status));
}

/* It may yet be behind a proxy. Then no local link comes up, and the next kind is tried. */
static bool is_on_this_host(const struct control *control)
{
	return ip_is_loopback(&control->remote) || ip_same_host(&control->local, &control->remote);
}

static void take_hello(struct dial *dial, const struct handshake *message)
{
	if (!handshake_common_version(message)) {
		peer_drop(dial->peer, -EPROTONOSUPPORT,
			  "it speaks wire versions %d to %d, and this side %d to %d: upgrade the "
			  "older one",
			  message->hello.oldest, message->hello.newest, WIRE_VERSION_OLDEST,
			  WIRE_VERSION_NEWEST);
		return;
	}
	dial->has_proved = true;
	const struct rails *rails = dial->peer->peers->rails;
	struct handshake proof = {.type = HANDSHAKE_PROOF};
	if (!is_on_this_host(dial->control) && rails->transport_count > rails->local_count)
		dial->first_kind = (unsigned)max_u64(dial->first_kind, rails->local_count);
	for (unsigned i = dial->first_kind; i < rails->transport_count; i++)
		proof.offers.at[proof.offers.count++] = rails->transports[i].offer;
	int rc = control_say(dial->control, &proof);
	if (rc < 0)
		on_ended(dial, rc);
}

static void take_refusal(struct dial *dial, int status)
{
	struct peer *peer = dial->peer;
	const struct offer *best = &rails_best_transport(peer->peers->rails)->offer;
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

static void try_next_kind(struct dial *dial)
{
	struct peer *peer = dial->peer;
	log_line(&peer->loop->settings, LOG_WARN, "no link to peer %s comes up on %s",
		 peer->address,
		 peer->peers->rails->transports[dial->first_kind - 1].offer.provider);
	loop_timer_stop(peer->loop, &dial->patience);
	peer_start_over(peer);
	connect_next(dial, 0);
}

static void no_link(struct dialler *dialler, int status)
{
	struct dial *dial = dial_of(dialler);
	struct peer *peer = dial->peer;
	if (dial->dialler.has_fallback) {
		try_next_kind(dial);
	} else if (peer->paths.local_error) {
		error_set("%s", peer->why);
		peer_drop(peer, peer->paths.local_error, "%s", error_text());
	} else {
		peer_lose(peer, status);
	}
}

static void lose_patience(struct timer *timer)
{
	paths_abandon(container_of(timer, struct dial, patience)->peer);
}

static void open_links(struct dial *dial, const struct welcome *welcome)
{
	struct peer *peer = dial->peer;
	struct rails *rails = peer->peers->rails;
	const struct transport *kind = rails_find_transport(rails, &welcome->chosen);
	if (!kind || kind < &rails->transports[dial->first_kind]) {
		peer_drop_malformed(peer, "a provider that it was not offered");
		return;
	}
	dial->first_kind = (unsigned)(kind - rails->transports) + 1;
	dial->dialler.has_fallback =
		welcome->has_fallback && dial->first_kind < rails->transport_count;
	struct rail_set *set;
	int rc = rails_get(rails, kind, &peer->control->local, &set);
	if (rc == 0)
		rc = paths_dial(peer, set, welcome);
	if (rc < 0 && dial->dialler.has_fallback)
		try_next_kind(dial);
	else if (rc < 0)
		peer_drop(peer, rc, "%s", error_text());
	else if (dial->dialler.has_fallback)
		loop_timer(peer->loop, &dial->patience,
			   peer->loop->settings.peer_timeout_ms * MILLISECOND / 3);
}

static void take_welcome(struct dial *dial, const struct handshake *message)
{
	if (!control_verify(dial->control, PROVE_LISTENER, message->proof)) {
		peer_drop(dial->peer, -EACCES, "it has not proved the secret");
		return;
	}
	peer_adopt_control(dial->peer, dial->control);
	dial->control = NULL;
	dial->has_proved = false;
	open_links(dial, &message->welcome);
}

static void on_heard(void *owner, const struct handshake *message)
{
	struct dial *dial = owner;
	if (dial->peer->state == PEER_DROPPED)
		return;
	if (message->type == HANDSHAKE_REFUSAL)
		take_refusal(dial, message->refusal);
	else if (message->type == HANDSHAKE_HELLO && !dial->has_proved)
		take_hello(dial, message);
	else if (message->type == HANDSHAKE_WELCOME && dial->has_proved)
		take_welcome(dial, message);
	else
		on_ended(dial, -EPROTO);
}

static void on_connected(struct watch *watch, short events)
{
	static const struct control_events control_events = {.heard = on_heard, .ended = on_ended};
	(void)events;
	struct dial *dial = container_of(watch, struct dial, connecting);
	int rc = socket_connected(watch->fd);
	if (rc < 0 && rc != -ECONNRESET) {
		hang_up(dial);
		dial->ip_index++;
		connect_next(dial, rc == -ETIMEDOUT ? -EHOSTDOWN : rc);
		return;
	}
	loop_unwatch(dial->peer->loop, watch);
	rc = control_open(dial->peer->loop, watch->fd, &control_events, dial, &dial->control);
	if (rc == 0)
		rc = control_say_hello(dial->control);
	if (rc < 0)
		on_ended(dial, rc);
}

static void on_resolved(void *arg, int status, const struct ips *ips)
{
	struct dial *dial = arg;
	dial->lookup = NULL;
	dial->ips = *ips;
	if (status < 0)
		peer_drop(dial->peer, status, "%s", error_text());
	else
		connect_next(dial, 0);
}

static void halt(struct dialler *dialler)
{
	struct dial *dial = dial_of(dialler);
	dial->connect->op.ended = true;
	loop_timer_stop(dial->peer->loop, &dial->connect->op.timeout);
	loop_timer_stop(dial->peer->loop, &dial->patience);
	if (dial->lookup)
		lookup_abandon(dial->lookup);
	dial->lookup = NULL;
	hang_up(dial);
}

static void report(struct dialler *dialler)
{
	struct dial *dial = dial_of(dialler);
	struct peer *peer = dial->peer;
	struct callback callback = op_callback(&dial->connect->op);
	op_free(&dial->connect->op);
	heap_free(dial);

	char detail[DETAIL_SIZE];
	fabrt_result_t result = {0};
	if (!peer->was_up) {
		struct failure failure = {.what = "connect", .why = peer->why};
		result.status = peer->status;
		result.detail = peer_explain(peer, &failure, detail);
	}
	peer_fill_result(peer, &result);
	callback_run(peer->loop, callback, &result);
}

static void cancel_connect(struct op *op, int status)
{
	peer_drop(container_of(op, struct connect, op)->peer, status, "the connect %s",
		  status == -ETIMEDOUT ? "has timed out" : "has been cancelled");
}

static void begin(struct dial *dial, const struct address *address)
{
	if (resolve_number(address, &dial->ips)) {
		connect_next(dial, 0);
		return;
	}
	int rc = lookup_start(dial->peer->loop, address, on_resolved, dial, &dial->lookup);
	if (rc < 0)
		peer_drop(dial->peer, rc, "%s", error_text());
}

static int new_dial(struct peers *peers, struct dial **made)
{
	static const struct op_type type = {"connect", cancel_connect};
	struct dial *dial = heap_alloc_zeroed(sizeof *dial);
	struct op *op = dial ? op_new(peers->loop, &type, NULL) : NULL;
	int rc = op ? peer_new(peers, PEER_DIALLING, &dial->peer)
		    : fail(-ENOMEM, "no memory to connect");
	if (rc < 0) {
		if (op)
			op_free(op);
		heap_free(dial);
		return rc;
	}
	dial->dialler = (struct dialler){.no_link = no_link, .halt = halt, .report = report};
	timer_init(&dial->patience, lose_patience);
	dial->connecting = (struct watch){.events = POLLOUT, .ready = on_connected};
	dial->connect = container_of(op, struct connect, op);
	dial->connect->peer = dial->peer;
	dial->peer->dialler = &dial->dialler;
	*made = dial;
	return 0;
}

int peer_dial(struct peers *peers, const char *text, const fabrt_op_t *options, struct peer **made)
{
	struct address address;
	int rc = address_parse(text, &address);
	if (rc < 0)
		return rc;
	if (!address.host[0] || address.port == 0)
		return fail(-EINVAL, "'%.100s' needs a host, and a port above 0, to connect to",
			    text);
	struct dial *dial;
	rc = new_dial(peers, &dial);
	if (rc < 0)
		return rc;
	address_format(&address, dial->peer->address);
	op_accept(&dial->connect->op, options);
	begin(dial, &address);
	*made = dial->peer;
	return 0;
}
