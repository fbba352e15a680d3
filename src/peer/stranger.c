#include "peer/stranger.h"

#include "peer/socket.h"
#include "runtime/heap.h"
#include "runtime/log.h"

/* Time to answer the hello across a continent. A real peer that takes longer dials again. */
#define GRACE (100 * MILLISECOND)

struct stranger {
	struct list node;
	struct strangers *strangers;
	struct control *control;
	uint64_t since;
	bool greeted;
};

static void forget(struct stranger *stranger)
{
	list_remove(&stranger->node);
	stranger->strangers->count--;
	heap_free(stranger);
}

static void dismiss(struct stranger *stranger, enum log_level level, const char *why)
{
	const struct settings *settings = &stranger->control->loop->settings;
	if (settings->log >= level) {
		char address[ADDRESS_TEXT_SIZE];
		ip_format(&stranger->control->remote, address);
		log_line(settings, level, "turning %s away: %s", address, why);
	}
	control_close(stranger->control);
	forget(stranger);
}

static void refuse(struct stranger *stranger, int status, const char *why)
{
	struct handshake refusal = {.type = HANDSHAKE_REFUSAL, .refusal = status};
	control_say(stranger->control, &refusal);
	dismiss(stranger, LOG_WARN, why);
}

static void on_ended(void *owner, int status)
{
	dismiss(owner, LOG_DEBUG, status_text(status));
}

/* The hello goes back even to one that it cannot serve, who learns from it what versions would do.
 */
static void take_hello(struct stranger *stranger, const struct handshake *message)
{
	stranger->greeted = true;
	int rc = control_say_hello(stranger->control);
	if (rc < 0)
		on_ended(stranger, rc);
	else if (!handshake_common_version(message))
		dismiss(stranger, LOG_WARN, "it has no wire version in common with this side");
}

/* The best kind that both have and that opens here. */
static int choose_rails(struct rails *rails, const struct control *control,
			const struct offers *offers, struct rail_set **set, bool *has_fallback)
{
	int rc = fail(-ENODEV, "it has none of this side's providers, or other endpoints");
	for (unsigned i = 0; i < rails->transport_count; i++) {
		if (!offers_include(offers, &rails->transports[i].offer))
			continue;
		*has_fallback = rc == 0;
		if (rc == 0)
			break;
		rc = rails_get(rails, &rails->transports[i], &control->local, set);
		if (rc == 0)
			rc = rails_listen(rails, *set);
		if (rc == -ENODEV || rc == -EACCES) /* to the dialler, these mean other things */
			rc = -EIO;
	}
	return rc;
}

static void welcome(struct peer *peer, bool has_fallback)
{
	const struct rail_set *set = peer->paths.rails;
	struct handshake message = {
		.type = HANDSHAKE_WELCOME,
		.welcome = {.peer = table_id(peer),
			    .chosen = set->transport->offer,
			    .has_fallback = has_fallback,
			    .uses_control_host = set->transport->nics == 0,
			    .max_frame = (uint32_t)rail_set_max_frame(set),
			    .rails = set->count},
	};
	for (unsigned i = 0; i < set->count; i++)
		message.welcome.names[i] = set->at[i]->name;
	int rc = control_say(peer->control, &message);
	if (rc < 0)
		peer_drop(peer, rc, "the handshake was cut short: %s", status_text(rc));
}

static void take_proof(struct stranger *stranger, const struct handshake *message)
{
	struct peers *peers = stranger->strangers->peers;
	struct control *control = stranger->control;
	if (!control_verify(control, PROVE_DIALLER, message->proof)) {
		refuse(stranger, -EACCES, "it has another secret, or none");
		return;
	}
	struct rail_set *set = NULL;
	struct peer *peer = NULL;
	bool has_fallback = false;
	int rc = choose_rails(peers->rails, control, &message->offers, &set, &has_fallback);
	if (rc == 0)
		rc = peer_new(peers, PEER_EXPECTED, &peer);
	if (!peer) {
		refuse(stranger, rc, error_text());
		return;
	}
	forget(stranger);
	ip_format(&control->remote, peer->address);
	peer_adopt_control(peer, control);
	peer->paths.rails = set;
	welcome(peer, has_fallback);
}

static void on_heard(void *owner, const struct handshake *message)
{
	struct stranger *stranger = owner;
	if (message->type == HANDSHAKE_HELLO && !stranger->greeted)
		take_hello(stranger, message);
	else if (message->type == HANDSHAKE_PROOF && stranger->greeted)
		take_proof(stranger, message);
	else
		on_ended(stranger, -EPROTO);
}

static void on_expiry(struct timer *timer)
{
	struct strangers *strangers = container_of(timer, struct strangers, expiry);
	struct loop *loop = strangers->peers->loop;
	list_each (node, &strangers->waiting) {
		struct stranger *stranger = container_of(node, struct stranger, node);
		uint64_t deadline = stranger->since + loop->settings.peer_timeout_ms * MILLISECOND;
		if (deadline > loop->now) {
			loop_timer(loop, timer, deadline - loop->now);
			return;
		}
		dismiss(stranger, LOG_DEBUG, "it has not finished the handshake in time");
	}
}

void strangers_init(struct strangers *strangers, struct peers *peers)
{
	*strangers = (struct strangers){.peers = peers};
	list_init(&strangers->waiting);
	timer_init(&strangers->expiry, on_expiry);
}

void strangers_dismiss_all(struct strangers *strangers)
{
	loop_timer_stop(strangers->peers->loop, &strangers->expiry);
	list_each (node, &strangers->waiting)
		dismiss(container_of(node, struct stranger, node), LOG_DEBUG,
			"the runtime is closing");
}

void strangers_admit(struct strangers *strangers, int fd)
{
	static const struct control_events events = {.heard = on_heard, .ended = on_ended};
	struct loop *loop = strangers->peers->loop;
	struct stranger *stranger = heap_alloc(sizeof *stranger);
	if (!stranger) {
		socket_close(fd);
		return;
	}
	*stranger = (struct stranger){.strangers = strangers, .since = loop->now};
	if (control_open(loop, fd, &events, stranger, &stranger->control) < 0) {
		heap_free(stranger);
		return;
	}
	list_append(&strangers->waiting, &stranger->node);
	strangers->count++;
	if (!timer_running(&strangers->expiry))
		loop_timer(loop, &strangers->expiry, loop->settings.peer_timeout_ms * MILLISECOND);
	control_read(stranger->control);
}

/* A connection is accepted once it has spoken, so a real peer's hello is there from the start. */
static struct stranger *least_promising(struct strangers *strangers)
{
	list_each (node, &strangers->waiting) {
		struct stranger *stranger = container_of(node, struct stranger, node);
		if (!stranger->greeted)
			return stranger;
	}
	if (list_empty(&strangers->waiting))
		return NULL;
	struct stranger *oldest = list_first(&strangers->waiting, struct stranger, node);
	return oldest->since + GRACE <= strangers->peers->loop->now ? oldest : NULL;
}

bool strangers_evict(struct strangers *strangers)
{
	struct stranger *stranger = least_promising(strangers);
	if (stranger)
		dismiss(stranger, LOG_DEBUG, "others need its place");
	return stranger != NULL;
}
