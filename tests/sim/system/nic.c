#include "system/nic.h"

#include <poll.h>
#include <string.h>

#include "core/arena.h"
#include "core/dice.h"
#include "core/report.h"
#include "runtime/error.h"
#include "system/cable.h"
#include "system/exposures.h"
#include "system/moves.h"
#include "system/sends.h"

enum {
	FIRST_RAIL_PORT = 7000
};

/* A host's next process gets the same names, so that a late request can reach the wrong one. */
static struct nic *nics[MAX_HOSTS][PROVIDERS][MAX_PLACES];

void nics_reset(void)
{
	memset(nics, 0, sizeof nics);
}

struct nic *nic_of(struct rail *rail)
{
	struct nic *nic = container_of(rail, struct nic, rail);
	CHECK(nic->descriptor.owner == running, "a rail is used after its close");
	return nic;
}

/* ---- Names ---- */

static unsigned first_port(const struct provider *provider)
{
	return FIRST_RAIL_PORT + provider->index * MAX_PLACES;
}

struct spot nic_spot_named(const struct provider *provider, const struct rail_name *name)
{
	union ip at = ip_from_bytes(name->bytes, name->len);
	struct spot spot = {host_at(&at), ip_port(&at) - first_port(provider)};
	CHECK(spot.place < gear_width(spot.host, provider), "a link is opened to no rail's name");
	return spot;
}

struct nic *nic_at(const struct provider *provider, struct spot spot)
{
	struct nic *nic = nics[spot.host][provider->index][spot.place];
	return nic && nic->rail.name.len > 0 ? nic : NULL;
}

unsigned nic_place_of(unsigned host, uint64_t index)
{
	for (unsigned provider = 0; provider < PROVIDERS; provider++)
		for (unsigned place = 0; place < MAX_PLACES; place++)
			if (nics[host][provider][place] &&
			    nics[host][provider][place]->rail.index == index)
				return place;
	report_failure("host %u has no rail %zu", host, (size_t)index);
}

static int listen_on(struct rail *rail, uint16_t port)
{
	(void)port;
	const struct nic *nic = nic_of(rail);
	if (process_is_denied("fd"))
		return fail(-EMFILE, "cannot listen for links");
	union ip at = host_address(nic->spot.host,
				   (uint16_t)(first_port(nic->provider) + nic->spot.place));
	if (nic->provider->follows_control) /* as behind a NAT */
		at.v4.sin_addr.s_addr = 0;
	rail->name.len = (uint8_t)ip_size(&at);
	memcpy(rail->name.bytes, &at, rail->name.len);
	return 0;
}

/* ---- The queue ---- */

void nic_announce(struct nic *nic, struct news *news)
{
	list_append(&nic->news, &news->node);
	descriptor_signal(&nic->descriptor);
}

static bool poll_news(struct poller *source)
{
	struct nic *nic = container_of(source, struct nic, source);
	nic->armed = false;
	if (nic->loop->closing)
		cables_hurry(nic);
	bool worked = !list_empty(&nic->news);
	for (uint64_t burst = 1 + dice_scaled(63); burst > 0 && !list_empty(&nic->news); burst--) {
		struct news *news = container_of(list_pop(&nic->news), struct news, node);
		news->tell(news);
	}
	return worked;
}

static bool arm(struct poller *source)
{
	struct nic *nic = container_of(source, struct nic, source);
	nic->armed = list_empty(&nic->news);
	return nic->armed;
}

static void on_readable(struct watch *watch, short events)
{
	(void)watch; /* every turn polls anyway */
	(void)events;
}

static short nic_events(const struct descriptor *descriptor)
{
	const struct nic *nic = container_of(descriptor, const struct nic, descriptor);
	return nic->armed && !list_empty(&nic->news) ? POLLIN : 0;
}

/* ---- Opening and closing ---- */

static void release_nic(struct descriptor *descriptor)
{
	struct nic *nic = container_of(descriptor, struct nic, descriptor);
	nics[nic->spot.host][nic->provider->index][nic->spot.place] = NULL;
	cables_abandon(nic);
}

static void close_rail(struct rail *rail)
{
	struct nic *nic = nic_of(rail);
	CHECK(list_empty(&nic->plugs), "host %u has leaked a link", running->host);
	CHECK(list_empty(&nic->exposures), "host %u has leaked an exposure", running->host);
	loop_unwatch(nic->loop, &nic->watch);
	list_remove(&nic->source.node);
	descriptor_close(&nic->descriptor);
}

static const struct rail_ops nic_ops = {
	.close = close_rail,
	.listen = listen_on,
	.register_host = exposures_add,
	.deregister = exposures_remove,
	.new_link = cable_new_link,
	.start = cable_start,
	.close_link = cable_close_link,
	.receive = sends_receive,
	.send = sends_post,
	.post_rma = moves_post,
};

static struct nic *new_nic(const struct provider *provider)
{
	struct nic *nic = arena_new(sizeof *nic), **set = nics[running->host][provider->index];
	const struct fitting *fitting = &gear.fittings[running->host][provider->index];
	nic->rail = (struct rail){.ops = &nic_ops, .caps = &fitting->caps};
	nic->provider = provider;
	nic->process = running;
	nic->spot.host = running->host;
	while (nic->spot.place < fitting->width && set[nic->spot.place])
		nic->spot.place++;
	CHECK(nic->spot.place < fitting->width, "host %u opens too many rails", running->host);
	set[nic->spot.place] = nic;
	list_init(&nic->news);
	list_init(&nic->plugs);
	list_init(&nic->exposures);
	return nic;
}

static int open_rail(const struct transport *kind, struct loop *loop, unsigned number,
		     const union ip *host, struct rail **rail)
{
	static const struct descriptor_type type = {nic_events, release_nic};
	struct nic *nic = new_nic(kind->found);
	CHECK(kind->nics ? number == nic->spot.place % kind->nics : host_at(host) == running->host,
	      "a rail is opened on the wrong NIC, or on another host's address");
	nic->loop = loop;
	nic->source = (struct poller){.poll = poll_news, .arm = arm};
	nic->watch = (struct watch){.events = POLLIN, .kind = WATCH_ASLEEP, .ready = on_readable};
	nic->watch.fd = descriptor_open(&nic->descriptor, &type);
	list_append(&loop->pollers, &nic->source.node);
	int rc = loop_watch(loop, &nic->watch);
	if (rc < 0)
		close_rail(&nic->rail);
	else
		*rail = &nic->rail;
	return rc;
}

static void forget(struct transport *kind)
{
	kind->found = NULL;
}

int fabric_discover(const struct settings *settings, struct transport kinds[MAX_OFFERS])
{
	(void)settings;
	if (process_is_denied("memory"))
		return fail(-ENOMEM, "cannot list the providers");
	int count = 0;
	for (unsigned i = 0; i < PROVIDERS; i++) {
		const struct fitting *fitting = &gear.fittings[running->host][i];
		if (fitting->is_there)
			kinds[count++] = (struct transport){.offer = gear.providers[i].offer,
							    .nics = fitting->nics,
							    .open = open_rail,
							    .forget = forget,
							    .found = &gear.providers[i]};
	}
	return count;
}

/* The simulated hosts share no memory. */
bool local_discover(struct transport *kind)
{
	(void)kind;
	return false;
}
