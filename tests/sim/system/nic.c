#include "system/nic.h"

#include <poll.h>
#include <string.h>

#include "core/arena.h"
#include "core/dice.h"
#include "core/plan.h"
#include "core/report.h"
#include "runtime/error.h"

enum {
	RAIL_PORT = 7000
};

struct registration {
	struct list node;
	uint8_t *bytes;
	size_t len;
	uint32_t rights;
	uint64_t key, address;
};

/* A host's next process gets the same port, so that a late request can reach the wrong one. */
static struct nic *listening[MOST_HOSTS];

void nics_reset(void)
{
	memset(listening, 0, sizeof listening);
}

static struct nic *nic_of(struct rail *rail)
{
	struct nic *nic = container_of(rail, struct nic, rail);
	CHECK(nic->descriptor.owner == running, "a rail is used after its close");
	return nic;
}

struct nic *nic_at(const union ip *address)
{
	return ip_port(address) == RAIL_PORT ? listening[host_at(address)] : NULL;
}

static int listen_on(struct rail *rail, uint16_t port)
{
	(void)port;
	if (process_is_denied("fd"))
		return fail(-EMFILE, "cannot listen for links");
	listening[running->host] = nic_of(rail);
	union ip at = host_address(running->host, RAIL_PORT);
	rail->name.len = (uint8_t)ip_size(&at);
	memcpy(rail->name.bytes, &at, rail->name.len);
	return 0;
}

/* ---- Exposures ---- */

static int expose(struct rail *rail, void *addr, size_t len, uint32_t rights,
		  struct exposure *exposure)
{
	if (process_is_denied("exposure"))
		return fail(-ENOMEM, "cannot register memory");
	struct registration *made = arena_new(sizeof *made);
	*made = (struct registration){.bytes = addr, .len = len, .rights = rights};
	made->key = dice_throw();
	made->address = dice_percent(50) ? 0 : dice_throw() / 2;
	list_append(&nic_of(rail)->exposures, &made->node);
	*exposure = (struct exposure){rail, made, made->key, made->address};
	return 0;
}

static void conceal(struct exposure *exposure)
{
	struct registration *registration = exposure->registration;
	CHECK(list_linked(&registration->node), "an exposure is concealed twice");
	list_remove(&registration->node);
}

uint8_t *nic_resolve(struct nic *nic, uint64_t key, uint64_t address, size_t len, uint32_t right)
{
	list_each (node, &nic->exposures) {
		struct registration *found = container_of(node, struct registration, node);
		if (found->key != key)
			continue;
		CHECK(found->rights & right, "a piece lacks the right to its exposure");
		CHECK(range_fits(address - found->address, len, found->len),
		      "a piece reaches outside its exposure");
		return found->bytes + (address - found->address);
	}
	report_failure("a piece reaches host %u under a key that is not exposed",
		       nic->process->host);
}

/* ---- The queue ---- */

void nic_announce(struct nic *nic, struct news *news)
{
	list_append(&nic->news, &news->node);
	descriptor_signal(&nic->descriptor);
}

static bool poll_news(struct source *source)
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

static bool arm(struct source *source)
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
	if (listening[nic->process->host] == nic)
		listening[nic->process->host] = NULL;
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
	.expose = expose,
	.conceal = conceal,
	.new_link = cable_new_link,
	.start = cable_start,
	.close_link = cable_close_link,
	.receive = traffic_receive,
	.send = traffic_send,
	.move = traffic_move,
};

static int open_rail(const struct rail_kind *kind, struct loop *loop, unsigned index,
		     const union ip *host, struct rail **rail)
{
	(void)kind;
	(void)index;
	static const struct descriptor_type type = {nic_events, release_nic};
	CHECK(host_at(host) == running->host, "a rail is opened on another host's address");
	struct nic *nic = arena_new(sizeof *nic);
	nic->rail = (struct rail){.ops = &nic_ops, .facts = &plan.facts};
	nic->loop = loop;
	nic->process = running;
	nic->source = (struct source){.poll = poll_news, .arm = arm};
	nic->watch = (struct watch){.events = POLLIN, .kind = WATCH_ASLEEP, .ready = on_readable};
	nic->watch.fd = descriptor_open(&nic->descriptor, &type);
	list_init(&nic->news);
	list_init(&nic->plugs);
	list_init(&nic->exposures);
	list_append(&loop->sources, &nic->source.node);
	int rc = loop_watch(loop, &nic->watch);
	if (rc < 0)
		close_rail(&nic->rail);
	else
		*rail = &nic->rail;
	return rc;
}

static void forget(struct rail_kind *kind)
{
	(void)kind;
}

int fabric_discover(const struct settings *settings, struct rail_kind kinds[MOST_OFFERS])
{
	(void)settings;
	kinds[0] = (struct rail_kind){.offer.provider = "sim", .open = open_rail, .forget = forget};
	return process_is_denied("memory") ? fail(-ENOMEM, "cannot list the providers") : 1;
}
