#include "system/cable.h"

#include "core/arena.h"
#include "core/dice.h"
#include "core/report.h"
#include "peer/peer.h"
#include "system/heap.h"
#include "system/moves.h"
#include "system/outages.h"

#define SLOWEST_CLOSE (5 * MILLISECOND)

struct cable_link {
	struct link link;
	struct plug *plug;
};

struct request {
	struct news news; /* its plug is the one that asks */
	struct conn_request request;
	struct trip trip;
};

struct breakage {
	struct news news;
	struct trip trip;
	int status;
};

struct list all_plugs;
static const struct provider *coming_up;

void cables_reset(void)
{
	list_init(&all_plugs);
}

const struct provider *cable_coming_up(void)
{
	return coming_up;
}

struct plug *plug_of(struct link *link)
{
	struct plug *plug = container_of(link, struct cable_link, link)->plug;
	CHECK(plug->link == link && !plug->closing, "a link is used after close_link");
	return plug;
}

static void announce(struct plug *plug, void (*tell)(struct news *news))
{
	struct news *news = arena_new(sizeof *news);
	*news = (struct news){.plug = plug, .tell = tell};
	nic_announce(plug->nic, news);
}

/* ---- Breaking ---- */

static void tell_broken(struct news *news)
{
	struct plug *plug = news->plug;
	if (plug->closing)
		return;
	TRACE(PLUG " is broken", PLUG_OF(plug));
	plug->link->events->broken(plug->link->owner,
				   container_of(news, struct breakage, news)->status);
}

static void on_breakage(struct timer *event)
{
	struct breakage *breakage = container_of(event, struct breakage, trip.timer);
	struct plug *plug = breakage->news.plug;
	if (plug->broken || plug->closing)
		return;
	/* As on a stream, whose end shows only once all before it has been read. */
	if (!plug->will_be_told && !plug->severed && !list_empty(&plug->waiting)) {
		agenda_traffic(event, max_u64(plan_arrival(), plug->nic->process->stalled_until),
			       on_breakage);
		return;
	}
	plug->broken = true;
	nic_announce(plug->nic, &breakage->news);
}

static struct trip *new_breakage(struct plug *plug, int status)
{
	struct breakage *breakage = arena_new(sizeof *breakage);
	*breakage = (struct breakage){
		.news = {.plug = plug, .tell = tell_broken}, .trip.plug = plug, .status = status};
	return &breakage->trip;
}

void plug_break(struct plug *plug, int status)
{
	plug->will_be_told = true;
	agenda_traffic(&new_breakage(plug, status)->timer, plan_arrival(), on_breakage);
}

static void on_reset_arrived(struct timer *event)
{
	if (outages_let_pass(container_of(event, struct trip, timer), WAY_IN))
		on_breakage(event);
}

/* Word from the other end, which a connectionless link never gets. */
static void send_reset(struct plug *to, uint64_t not_before, int status)
{
	if (!plug_is_connectionless(to))
		agenda_traffic(&new_breakage(to, status)->timer,
			       max_u64(plan_arrival(), not_before), on_reset_arrived);
}

void plug_sever(struct plug *plug)
{
	plug->severed = true;
	if (plug->other)
		plug->other->severed = true;
}

/* ---- Closing ---- */

/* The end mostly comes behind the last send, but a reset may overtake some. */
static void unplug(struct plug *plug)
{
	plug->link = NULL;
	plug->closing = true;
	list_remove(&plug->in_nic);
	list_remove(&plug->in_unrung);
	agenda_alarm(&plug->give_up, NEVER, NULL);
	uint64_t behind = dice_percent(80) ? plug->last_arrival : 0;
	if (plug->other)
		send_reset(plug->other, behind, -ECONNRESET);
}

static void tell_closed(struct news *news)
{
	struct plug *plug = news->plug;
	struct link *link = plug->link;
	if (!link)
		return;
	TRACE(PLUG " has closed", PLUG_OF(plug));
	if (plug_is_connectionless(plug))
		moves_drop_all(plug);
	else if (plug->other && dice_percent(50))
		moves_land_last(plug->other);
	unplug(plug);
	link->events->closed(link->owner);
	heap_free(container_of(link, struct cable_link, link));
}

static void on_closed(struct timer *event)
{
	struct plug *plug = container_of(event, struct plug, close);
	announce(plug, tell_closed);
}

static void finish_closing(struct plug *plug)
{
	if (plug->nic->provider->closes_slowly)
		agenda_traffic(&plug->close,
			       clock_now() + dice_between(1, dice_percent(50) ? plan.latency
									      : SLOWEST_CLOSE),
			       on_closed);
	else
		announce(plug, tell_closed);
}

void plug_drained(struct plug *plug)
{
	if (plug->closing && plug->link && plug_is_connectionless(plug))
		finish_closing(plug);
}

void cable_close_link(struct link *link)
{
	struct plug *plug = plug_of(link);
	TRACE(PLUG " is closing", PLUG_OF(plug));
	plug->closing = true;
	moves_ring(plug);
	if (!plug_is_connectionless(plug) || list_empty(&plug->moves))
		finish_closing(plug);
	else
		plug->closes_late = plug->severed;
}

void cables_hurry(struct nic *nic)
{
	list_each (node, &nic->plugs) {
		struct plug *plug = container_of(node, struct plug, in_nic);
		if (plug->closing && list_empty(&nic->news))
			announce(plug, tell_closed);
	}
}

/* ---- Coming up ---- */

static void on_established(struct timer *event);

static void establish(struct plug *plug)
{
	agenda_traffic(&plug->setup.timer, plan_arrival(), on_established);
}

static void tell_up(struct news *news)
{
	struct plug *plug = news->plug;
	if (plug->closing)
		return;
	TRACE(PLUG " is up", PLUG_OF(plug));
	plug->up = true;
	if (!plug->asker && plug->nic->provider->asker_is_up_first)
		establish(plug->other);
	struct token token = plug->asker ? (struct token){0} : plug->other->token;
	coming_up = plug->nic->provider;
	plug->link->events->up(plug->link->owner, token.bytes, token.len);
	coming_up = NULL;
}

static void on_established(struct timer *event)
{
	struct plug *plug = container_of(event, struct plug, setup.timer);
	bool needs_word = !plug->asker || plug->nic->provider->asker_is_up_first;
	if (!plug->broken && (!needs_word || outages_let_pass(&plug->setup, WAY_IN)))
		announce(plug, tell_up);
}

static void refuse_unless_accepted(struct plug *asker)
{
	if (!asker->other)
		send_reset(asker, 0, -ECONNREFUSED);
}

static void tell_request(struct news *news)
{
	struct conn_request *request = &container_of(news, struct request, news)->request;
	struct rail *rail = request->rail;
	if (process_is_denied("link request"))
		rail->events->out_of_fds(rail->owner);
	rail->events->requested(rail->owner, request);
	refuse_unless_accepted(news->plug);
}

static void on_request_arrived(struct timer *event)
{
	struct request *request = container_of(event, struct request, trip.timer);
	struct plug *asker = request->news.plug;
	const struct provider *provider = asker->nic->provider;
	if (provider->defect == DEFECT_SWALLOWS || !outages_let_pass(&request->trip, WAY_OUT))
		return;
	struct nic *nic = nic_at(provider, asker->far);
	if (!nic || provider->defect == DEFECT_REFUSES) {
		refuse_unless_accepted(asker);
		return;
	}
	request->request = (struct conn_request){&nic->rail, asker->token.bytes, asker->token.len};
	nic_announce(nic, &request->news);
}

static void ask(struct plug *plug, const struct rail_name *to)
{
	struct request *request = arena_new(sizeof *request);
	*request =
		(struct request){.news = {.plug = plug, .tell = tell_request}, .trip.plug = plug};
	plug->far = nic_spot_named(plug->nic->provider, to);
	agenda_traffic(&request->trip.timer, plan_arrival(), on_request_arrived);
}

/* Each end hears of it in its own time, so the other's first frames may come before that. */
static void accept_request(struct plug *plug)
{
	const struct provider *provider = plug->nic->provider;
	struct plug *asker = plug->asker;
	plug->other = asker;
	plug->far = asker->nic->spot;
	plug->severed = asker->severed;
	asker->other = plug;
	if (!provider->asker_is_up_first)
		establish(plug);
	if (provider->defect != DEFECT_ONE_WAY)
		establish(asker);
	if (!asker->link)
		send_reset(plug, 0, -ECONNRESET);
}

int cable_new_link(struct rail *rail, struct conn_request *request, struct link **link)
{
	struct cable_link *made = heap_alloc(sizeof *made);
	if (!made)
		return fail(-ENOMEM, "no memory for a link");
	struct plug *plug = arena_new(sizeof *plug);
	*made = (struct cable_link){.link.rail = rail, .plug = plug};
	plug->nic = nic_of(rail);
	plug->link = &made->link;
	plug->asker = request ? container_of(request, struct request, request)->news.plug : NULL;
	plug->setup.plug = plug;
	struct list *lists[] = {&plug->receives, &plug->outbound, &plug->waiting, &plug->moves,
				&plug->in_unrung};
	for (size_t i = 0; i < COUNT_OF(lists); i++)
		list_init(lists[i]);
	list_append(&plug->nic->plugs, &plug->in_nic);
	*link = plug->link;
	return 0;
}

/* The one look behind rail.h: nothing else tells the model whose link it is. */
static uint16_t port_of(const struct link *link)
{
	const struct path *path = link->owner;
	return ip_port(&path->peer->control->remote);
}

int cable_start(struct link *link, const struct rail_name *to, const uint8_t *token, size_t len)
{
	struct plug *plug = plug_of(link);
	CHECK(!plug_is_connectionless(plug) || link->rail->name.len > 0,
	      "a connectionless rail starts a link before it listens");
	if (process_is_denied("fd"))
		return fail(-EMFILE, "cannot start a link");
	plug->token = (struct token){arena_copy(token, len), len};
	plug->port = port_of(link);
	list_append(&all_plugs, &plug->in_all);
	if (plug->asker)
		accept_request(plug);
	else
		ask(plug, to);
	TRACE(PLUG " %s on %s", PLUG_OF(plug), plug->asker ? "accepts" : "asks",
	      plug->nic->provider->offer.provider);
	return 0;
}

void cables_abandon(struct nic *nic)
{
	list_each (node, &nic->plugs)
		unplug(container_of(node, struct plug, in_nic));
	list_each (node, &nic->news) {
		struct news *news = container_of(node, struct news, node);
		if (news->tell == tell_request)
			refuse_unless_accepted(news->plug);
	}
}
