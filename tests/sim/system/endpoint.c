#include "system/endpoint.h"

#include "core/arena.h"
#include "core/report.h"
#include "core/rng.h"
#include "runtime/error.h"
#include "runtime/heap.h"
#include "system/outages.h"
#include "system/posts.h"
#include "system/process.h"
#include "system/sockets.h"

#define MAX_CLOSE_DELAY (5 * MILLISECOND)

struct sim_link {
	struct link link;
	struct endpoint *ep;
};

struct request {
	struct nic_event entry; /* entry.ep is the requester */
	struct conn_request request;
	struct packet packet;
};

struct link_error {
	struct nic_event entry;
	struct packet packet;
	int status;
};

struct list all_endpoints;
static const struct provider *coming_up;

void endpoints_reset(void)
{
	list_init(&all_endpoints);
}

const struct provider *endpoint_coming_up(void)
{
	return coming_up;
}

struct endpoint *endpoint_of(struct link *link)
{
	struct endpoint *ep = container_of(link, struct sim_link, link)->ep;
	CHECK(ep->link == link && !ep->closing, "a link is used after close_link");
	return ep;
}

static void enqueue(struct endpoint *ep, void (*deliver)(struct nic_event *entry))
{
	struct nic_event *entry = arena_new(sizeof *entry);
	*entry = (struct nic_event){.ep = ep, .deliver = deliver};
	nic_enqueue(ep->nic, entry);
}

/* ---- Breaking ---- */

static void deliver_broken(struct nic_event *entry)
{
	struct endpoint *ep = entry->ep;
	if (ep->closing)
		return;
	TRACE(LINK_FORMAT " is broken", LINK_ARGS(ep));
	ep->link->events->broken(ep->link->owner,
				 container_of(entry, struct link_error, entry)->status);
}

static void on_link_error(struct timer *event)
{
	struct link_error *link_error = container_of(event, struct link_error, packet.timer);
	struct endpoint *ep = link_error->entry.ep;
	if (ep->broken || ep->closing)
		return;
	/* As with a TCP stream, the end is reported only after all earlier data has been
	 * received. */
	if (!ep->error_pending && !ep->is_cut && !list_empty(&ep->waiting)) {
		schedule_work(event, max_u64(choose_arrival(), ep->nic->process->stalled_until),
			      on_link_error);
		return;
	}
	ep->broken = true;
	nic_enqueue(ep->nic, &link_error->entry);
}

static struct packet *new_link_error(struct endpoint *ep, int status)
{
	struct link_error *link_error = arena_new(sizeof *link_error);
	*link_error = (struct link_error){
		.entry = {.ep = ep, .deliver = deliver_broken}, .packet.ep = ep, .status = status};
	return &link_error->packet;
}

void endpoint_break(struct endpoint *ep, int status)
{
	ep->error_pending = true;
	schedule_work(&new_link_error(ep, status)->timer, choose_arrival(), on_link_error);
}

static void on_reset_arrived(struct timer *event)
{
	if (outages_let_pass(container_of(event, struct packet, timer), INBOUND))
		on_link_error(event);
}

/* Reports that the other endpoint has gone. A connectionless link gets no such report. */
static void send_reset(struct endpoint *to, uint64_t not_before, int status)
{
	if (!endpoint_is_connectionless(to))
		schedule_work(&new_link_error(to, status)->timer,
			      max_u64(choose_arrival(), not_before), on_reset_arrived);
}

void endpoint_cut(struct endpoint *ep)
{
	ep->is_cut = true;
	if (ep->other)
		ep->other->is_cut = true;
}

/* ---- Closing ---- */

/* The reset usually arrives after the last send, but sometimes overtakes sends. */
static void detach(struct endpoint *ep)
{
	ep->link = NULL;
	ep->closing = true;
	list_remove(&ep->in_nic);
	list_remove(&ep->in_awaiting_doorbell);
	schedule_timer(&ep->retry_timer, NEVER, NULL);
	uint64_t behind = rng_percent(80) ? ep->last_arrival : 0;
	if (ep->other)
		send_reset(ep->other, behind, -ECONNRESET);
}

static void deliver_closed(struct nic_event *entry)
{
	struct endpoint *ep = entry->ep;
	struct link *link = ep->link;
	if (!link)
		return;
	TRACE(LINK_FORMAT " has closed", LINK_ARGS(ep));
	if (endpoint_is_connectionless(ep))
		posts_drop_rmas(ep);
	else if (ep->other && rng_percent(50))
		posts_land_last(ep->other);
	detach(ep);
	link->events->closed(link->owner);
	heap_free(container_of(link, struct sim_link, link));
}

static void on_closed(struct timer *event)
{
	struct endpoint *ep = container_of(event, struct endpoint, close);
	enqueue(ep, deliver_closed);
}

static void finish_closing(struct endpoint *ep)
{
	if (ep->nic->provider->closes_slowly)
		schedule_work(&ep->close,
			      clock_now() + rng_between(1, rng_percent(50) ? config.latency
									   : MAX_CLOSE_DELAY),
			      on_closed);
	else
		enqueue(ep, deliver_closed);
}

void endpoint_drained(struct endpoint *ep)
{
	if (ep->closing && ep->link && endpoint_is_connectionless(ep))
		finish_closing(ep);
}

void endpoint_close_link(struct link *link)
{
	struct endpoint *ep = endpoint_of(link);
	TRACE(LINK_FORMAT " is closing", LINK_ARGS(ep));
	ep->closing = true;
	posts_ring_doorbell(ep);
	if (!endpoint_is_connectionless(ep) || list_empty(&ep->rmas))
		finish_closing(ep);
	else
		ep->closes_late = ep->is_cut;
}

void endpoints_close_now(struct nic *nic)
{
	list_each (node, &nic->endpoints) {
		struct endpoint *ep = container_of(node, struct endpoint, in_nic);
		if (ep->closing && list_empty(&nic->queue))
			enqueue(ep, deliver_closed);
	}
}

/* ---- Coming up ---- */

static void on_established(struct timer *event);

static void establish(struct endpoint *ep)
{
	schedule_work(&ep->setup.timer, choose_arrival(), on_established);
}

static void deliver_up(struct nic_event *entry)
{
	struct endpoint *ep = entry->ep;
	if (ep->closing)
		return;
	TRACE(LINK_FORMAT " is up", LINK_ARGS(ep));
	ep->up = true;
	if (!ep->requester && ep->nic->provider->requester_is_up_first)
		establish(ep->other);
	struct token token = ep->requester ? (struct token){0} : ep->other->token;
	coming_up = ep->chosen;
	ep->link->events->up(ep->link->owner, token.bytes, token.len);
	coming_up = NULL;
}

static void on_established(struct timer *event)
{
	struct endpoint *ep = container_of(event, struct endpoint, setup.timer);
	bool needs_packet = !ep->requester || ep->nic->provider->requester_is_up_first;
	if (!ep->broken && (!needs_packet || outages_let_pass(&ep->setup, INBOUND)))
		enqueue(ep, deliver_up);
}

static void refuse_unless_accepted(struct endpoint *requester)
{
	if (!requester->other)
		send_reset(requester, 0, -ECONNREFUSED);
}

static void deliver_request(struct nic_event *entry)
{
	struct conn_request *request = &container_of(entry, struct request, entry)->request;
	struct rail *rail = request->rail;
	if (process_is_denied("connection request"))
		rail->events->out_of_fds(rail->owner);
	rail->events->requested(rail->owner, request);
	refuse_unless_accepted(entry->ep);
}

static void on_request_arrived(struct timer *event)
{
	struct request *request = container_of(event, struct request, packet.timer);
	struct endpoint *requester = request->entry.ep;
	const struct provider *provider = requester->nic->provider;
	if (provider->defect == DEFECT_DROPS || !outages_let_pass(&request->packet, OUTBOUND))
		return;
	struct nic *nic = nic_at(provider, requester->remote);
	if (!nic || provider->defect == DEFECT_REFUSES) {
		refuse_unless_accepted(requester);
		return;
	}
	request->request =
		(struct conn_request){&nic->rail, requester->token.bytes, requester->token.len};
	nic_enqueue(nic, &request->entry);
}

static void send_request(struct endpoint *ep, const struct rail_name *to)
{
	struct request *request = arena_new(sizeof *request);
	*request =
		(struct request){.entry = {.ep = ep, .deliver = deliver_request}, .packet.ep = ep};
	ep->remote = rail_id_from_name(ep->nic->provider, to);
	CHECK(!endpoint_is_local(ep) || on_one_machine(running->host, ep->remote.host),
	      "host %u opens a local link to another machine", running->host);
	schedule_work(&request->packet.timer, choose_arrival(), on_request_arrived);
}

/* Each endpoint comes up at its own time, so frames can arrive at one that is not up yet. */
static void accept_request(struct endpoint *ep)
{
	const struct provider *provider = ep->nic->provider;
	struct endpoint *requester = ep->requester;
	ep->other = requester;
	ep->remote = requester->nic->id;
	ep->is_cut = requester->is_cut;
	requester->other = ep;
	if (!provider->requester_is_up_first)
		establish(ep);
	if (provider->defect != DEFECT_ONE_WAY)
		establish(requester);
	if (!requester->link)
		send_reset(ep, 0, -ECONNRESET);
}

int endpoint_new_link(struct rail *rail, struct conn_request *request, struct link **link)
{
	struct sim_link *made = heap_alloc(sizeof *made);
	if (!made)
		return fail(-ENOMEM, "no memory for a link");
	struct endpoint *ep = arena_new(sizeof *ep);
	*made = (struct sim_link){.link.rail = rail, .ep = ep};
	ep->nic = nic_of(rail);
	ep->link = &made->link;
	ep->requester = request ? container_of(request, struct request, request)->entry.ep : NULL;
	ep->setup.ep = ep;
	struct list *lists[] = {&ep->receives, &ep->outbound, &ep->waiting, &ep->rmas,
				&ep->in_awaiting_doorbell};
	for (size_t i = 0; i < COUNT_OF(lists); i++)
		list_init(lists[i]);
	list_append(&ep->nic->endpoints, &ep->in_nic);
	*link = ep->link;
	return 0;
}

static void find_connection(struct endpoint *ep)
{
	if (ep->requester) {
		ep->port = ep->requester->port;
		ep->chosen = ep->requester->chosen;
		return;
	}
	struct link_token token;
	CHECK(link_token_decode(ep->token.bytes, ep->token.len, &token),
	      "a link request has no token");
	struct handshake_outcome outcome = sockets_find_handshake(token.peer);
	const struct provider *provider = ep->nic->provider, *chosen = outcome.provider;
	CHECK(provider == chosen || provider == chosen->beside ||
		      (chosen->beside && provider->is_local),
	      "port %u has chosen %s, but opens a link on %s", outcome.port, chosen->offer.provider,
	      provider->offer.provider);
	ep->port = outcome.port;
	ep->chosen = chosen;
}

int endpoint_start(struct link *link, const struct rail_name *to, const uint8_t *token, size_t len)
{
	struct endpoint *ep = endpoint_of(link);
	CHECK(!endpoint_is_connectionless(ep) || link->rail->name.len > 0,
	      "a connectionless rail starts a link before it listens");
	if (process_is_denied("fd"))
		return fail(-EMFILE, "cannot start a link");
	ep->token = (struct token){arena_copy(token, len), len};
	find_connection(ep);
	list_append(&all_endpoints, &ep->in_all);
	if (ep->requester)
		accept_request(ep);
	else
		send_request(ep, to);
	TRACE(LINK_FORMAT " is %s", LINK_ARGS(ep), ep->requester ? "accepted" : "requested");
	return 0;
}

void endpoints_abandon(struct nic *nic)
{
	list_each (node, &nic->endpoints)
		detach(container_of(node, struct endpoint, in_nic));
	list_each (node, &nic->queue) {
		struct nic_event *entry = container_of(node, struct nic_event, node);
		if (entry->deliver == deliver_request)
			refuse_unless_accepted(entry->ep);
	}
}
