/* How a simulated link comes up, breaks and closes. */
#include "core/arena.h"
#include "core/dice.h"
#include "core/plan.h"
#include "core/report.h"
#include "runtime/error.h"
#include "system/heap.h"
#include "system/nic.h"

struct cable_link {
	struct link link;
	struct plug *plug;
};

struct request {
	struct news news; /* its plug is the one that asks */
	struct link_request request;
	struct timer journey;
	union ip to;
};

struct breakage {
	struct news news;
	struct timer journey;
	int status;
};

static struct list plugs;

void cables_reset(void)
{
	list_init(&plugs);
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
	TRACE("host %u: its link to host %u is broken", running->host, plug->other_host);
	plug->link->events->broken(plug->link->owner,
				   container_of(news, struct breakage, news)->status);
}

static void on_breakage(struct timer *event)
{
	struct breakage *breakage = container_of(event, struct breakage, journey);
	struct plug *plug = breakage->news.plug;
	if (plug->broken || plug->closing)
		return;
	/* As on a stream, whose end shows only once all before it has been read. */
	if (!plug->severed && !list_empty(&plug->waiting)) {
		agenda_traffic(event, max_u64(plan_arrival(), plug->nic->process->stalled_until),
			       on_breakage);
		return;
	}
	plug->broken = true;
	nic_announce(plug->nic, &breakage->news);
}

static void break_at(struct plug *plug, uint64_t at, int status)
{
	struct breakage *breakage = arena_new(sizeof *breakage);
	*breakage =
		(struct breakage){.news = {.plug = plug, .tell = tell_broken}, .status = status};
	agenda_traffic(&breakage->journey, at, on_breakage);
}

void cables_sever(unsigned host, unsigned other_host, unsigned percent)
{
	list_each (node, &plugs) {
		struct plug *plug = container_of(node, struct plug, in_all);
		unsigned from = plug->nic->process->host, to = plug->other_host;
		if ((from != host || to != other_host) && (to != host || from != other_host))
			continue;
		plug->severed = true;
		int status = dice_percent(70) ? -ECONNRESET : -ETIMEDOUT;
		if (dice_percent(percent))
			break_at(plug, plan_arrival(), status);
	}
}

/* ---- Closing ---- */

/* The end mostly comes behind the last send, but a reset may overtake some. */
static void unplug(struct plug *plug)
{
	plug->link = NULL;
	plug->closing = true;
	list_remove(&plug->in_nic);
	uint64_t behind = dice_percent(80) ? plug->last_arrival : 0;
	if (plug->other && !plug->other->severed)
		break_at(plug->other, max_u64(plan_arrival(), behind), -ECONNRESET);
}

static void tell_closed(struct news *news)
{
	struct link *link = news->plug->link;
	if (!link)
		return;
	TRACE("host %u: its link to host %u has closed", running->host, news->plug->other_host);
	unplug(news->plug);
	link->events->closed(link->owner);
	heap_free(container_of(link, struct cable_link, link));
}

static void on_closed(struct timer *event)
{
	struct plug *plug = container_of(event, struct plug, close);
	announce(plug, tell_closed);
}

void cable_close_link(struct link *link)
{
	struct plug *plug = plug_of(link);
	plug->closing = true;
	if (plan.closes_slowly)
		agenda_traffic(&plug->close, plan_arrival(), on_closed);
	else
		announce(plug, tell_closed);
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

static void tell_up(struct news *news)
{
	struct plug *plug = news->plug;
	if (plug->closing)
		return;
	plug->up = true;
	struct token token = plug->asker ? (struct token){0} : plug->other->token;
	plug->link->events->up(plug->link->owner, token.bytes, token.len);
}

static void on_established(struct timer *event)
{
	struct plug *plug = container_of(event, struct plug, setup);
	if (!plug->severed && !plug->broken)
		announce(plug, tell_up);
}

static void refuse_unless_accepted(struct plug *asker)
{
	if (!asker->other && !asker->severed)
		break_at(asker, plan_arrival(), -ECONNREFUSED);
}

static void tell_request(struct news *news)
{
	struct link_request *request = &container_of(news, struct request, news)->request;
	struct rail *rail = request->rail;
	if (process_is_denied("link request"))
		rail->events->starved(rail->owner);
	rail->events->requested(rail->owner, request);
	refuse_unless_accepted(news->plug);
}

static void on_request_arrived(struct timer *event)
{
	struct request *request = container_of(event, struct request, journey);
	struct plug *asker = request->news.plug;
	struct nic *nic = nic_at(&request->to);
	if (!nic || asker->severed) {
		refuse_unless_accepted(asker);
		return;
	}
	request->request = (struct link_request){&nic->rail, asker->token.bytes, asker->token.len};
	nic_announce(nic, &request->news);
}

static void ask(struct plug *plug, union ip to)
{
	struct request *request = arena_new(sizeof *request);
	*request = (struct request){.news = {.plug = plug, .tell = tell_request}, .to = to};
	plug->other_host = host_at(&to);
	agenda_traffic(&request->journey, plan_arrival(), on_request_arrived);
}

/* Each end hears of it in its own time, so the other's first frames may come before that. */
static void accept_request(struct plug *plug)
{
	struct plug *asker = plug->asker;
	plug->other = asker;
	plug->other_host = asker->nic->process->host;
	plug->severed = asker->severed;
	asker->other = plug;
	agenda_traffic(&plug->setup, plan_arrival(), on_established);
	agenda_traffic(&asker->setup, plan_arrival(), on_established);
	if (!asker->link && !plug->severed)
		break_at(plug, plan_arrival(), -ECONNRESET);
}

int cable_new_link(struct rail *rail, struct link_request *request, struct link **link)
{
	struct cable_link *made = heap_alloc(sizeof *made);
	if (!made)
		return fail(-ENOMEM, "no memory for a link");
	struct plug *plug = arena_new(sizeof *plug);
	*made = (struct cable_link){.link.rail = rail, .plug = plug};
	plug->nic = container_of(rail, struct nic, rail);
	plug->link = &made->link;
	plug->asker = request ? container_of(request, struct request, request)->news.plug : NULL;
	plug->other_host = MOST_HOSTS;
	list_init(&plug->receives);
	list_init(&plug->waiting);
	list_append(&plug->nic->plugs, &plug->in_nic);
	list_append(&plugs, &plug->in_all);
	*link = plug->link;
	return 0;
}

int cable_start(struct link *link, const struct rail_name *to, const uint8_t *token, size_t len)
{
	struct plug *plug = plug_of(link);
	if (process_is_denied("fd"))
		return fail(-EMFILE, "cannot start a link");
	plug->token = (struct token){arena_copy(token, len), len};
	if (plug->asker)
		accept_request(plug);
	else
		ask(plug, ip_from_bytes(to->bytes, to->len));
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
