#include "system/nic.h"

#include <poll.h>
#include <string.h>

#include "core/arena.h"
#include "core/report.h"
#include "core/rng.h"
#include "runtime/error.h"
#include "system/bandwidth.h"
#include "system/endpoint.h"
#include "system/mr.h"
#include "system/posts.h"

enum {
	FIRST_RAIL_PORT = 7000
};

/* A host's next process gets the same rail names, so a late connection request can reach the wrong
 * process. */
static struct nic *nics[MAX_HOSTS][PROVIDERS][MAX_HOST_RAILS];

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
	return FIRST_RAIL_PORT + provider->index * MAX_HOST_RAILS;
}

struct rail_id rail_id_from_name(const struct provider *provider, const struct rail_name *name)
{
	union ip at = ip_from_bytes(name->bytes, name->len);
	struct rail_id id = {host_at(&at), port_at(&at) - first_port(provider)};
	CHECK(id.index < rail_count(id.host, provider), "a link is opened to no rail's name");
	return id;
}

struct nic *nic_at(const struct provider *provider, struct rail_id id)
{
	struct nic *nic = nics[id.host][provider->index][id.index];
	return nic && nic->rail.name.len > 0 ? nic : NULL;
}

unsigned nic_index_of(unsigned host, uint64_t runtime_index)
{
	for (unsigned provider = PROVIDER_FIRST; provider < PROVIDERS; provider++)
		for (unsigned index = 0; index < MAX_HOST_RAILS; index++)
			if (nics[host][provider][index] &&
			    nics[host][provider][index]->rail.index == runtime_index)
				return index;
	report_failure("host %u has no NIC rail %zu", host, (size_t)runtime_index);
}

static int listen_on(struct rail *rail, uint16_t port)
{
	(void)port;
	const struct nic *nic = nic_of(rail);
	if (process_is_denied("fd"))
		return fail(-EMFILE, "cannot listen for links");
	union ip at =
		host_address(nic->id.host, (uint16_t)(first_port(nic->provider) + nic->id.index));
	if (nic->provider->follows_control) /* as behind a NAT */
		at.v4.sin_addr.s_addr = 0;
	rail->name.len = (uint8_t)ip_size(&at);
	memcpy(rail->name.bytes, &at, rail->name.len);
	return 0;
}

/* ---- The queue ---- */

void nic_enqueue(struct nic *nic, struct nic_event *entry)
{
	list_append(&nic->queue, &entry->node);
	descriptor_signal(&nic->descriptor);
}

static bool poll_queue(struct poller *poller)
{
	struct nic *nic = container_of(poller, struct nic, poller);
	nic->armed = false;
	if (nic->loop->closing)
		endpoints_close_now(nic);
	bool worked = !list_empty(&nic->queue);
	for (uint64_t burst = 1 + rng_scaled(63); burst > 0 && !list_empty(&nic->queue); burst--) {
		struct nic_event *entry =
			container_of(list_pop(&nic->queue), struct nic_event, node);
		entry->deliver(entry);
	}
	return worked;
}

static bool arm(struct poller *poller)
{
	struct nic *nic = container_of(poller, struct nic, poller);
	nic->armed = list_empty(&nic->queue);
	return nic->armed;
}

static void on_readable(struct watch *watch, short events)
{
	(void)watch; /* every turn polls the queue anyway */
	(void)events;
}

static short nic_events(const struct descriptor *descriptor)
{
	const struct nic *nic = container_of(descriptor, const struct nic, descriptor);
	return nic->armed && !list_empty(&nic->queue) ? POLLIN : 0;
}

/* ---- Opening and closing ---- */

static void release_nic(struct descriptor *descriptor)
{
	struct nic *nic = container_of(descriptor, struct nic, descriptor);
	nics[nic->id.host][nic->provider->index][nic->id.index] = NULL;
	endpoints_abandon(nic);
}

static void close_rail(struct rail *rail)
{
	struct nic *nic = nic_of(rail);
	CHECK(list_empty(&nic->endpoints), "host %u has leaked a link", running->host);
	CHECK(list_empty(&nic->mrs), "host %u has leaked an MR", running->host);
	loop_unwatch(nic->loop, &nic->watch);
	list_remove(&nic->poller.node);
	descriptor_close(&nic->descriptor);
}

static const struct rail_ops nic_ops = {
	.close = close_rail,
	.listen = listen_on,
	.register_host = mrs_register_host,
	.register_device = mrs_register_device,
	.deregister = mrs_deregister,
	.new_link = endpoint_new_link,
	.start = endpoint_start,
	.close_link = endpoint_close_link,
	.receive = post_receive,
	.send = post_send,
	.post_rma = post_rma_request,
};

static struct nic *new_nic(const struct provider *provider)
{
	struct nic *nic = arena_new(sizeof *nic), **set = nics[running->host][provider->index];
	const struct host_provider *installed = &hardware.installed[running->host][provider->index];
	nic->ops = nic_ops;
	nic->ops.progress = provider->counts_bytes ? bandwidth_progress : NULL;
	nic->rail = (struct rail){.ops = &nic->ops, .caps = &installed->caps};
	nic->provider = provider;
	nic->process = running;
	nic->id.host = running->host;
	while (nic->id.index < installed->width && set[nic->id.index])
		nic->id.index++;
	CHECK(nic->id.index < installed->width, "host %u opens too many rails", running->host);
	set[nic->id.index] = nic;
	list_init(&nic->queue);
	list_init(&nic->endpoints);
	list_init(&nic->mrs);
	return nic;
}

static int open_rail(const struct transport *transport, struct loop *loop, unsigned nic_number,
		     const union ip *host, struct rail **rail)
{
	static const struct descriptor_type type = {nic_events, release_nic};
	struct nic *nic = new_nic(transport->found);
	union ip own = host_address(running->host, 0);
	CHECK(transport->nics ? nic_number == nic->id.index % transport->nics
			      : ip_same_host(host, &own),
	      "a rail is opened on the wrong NIC, or on another machine's address");
	nic->loop = loop;
	nic->poller = (struct poller){.poll = poll_queue, .arm = arm};
	nic->watch = (struct watch){.events = POLLIN, .kind = WATCH_ASLEEP, .ready = on_readable};
	nic->watch.fd = descriptor_open(&nic->descriptor, &type);
	list_append(&loop->pollers, &nic->poller.node);
	int rc = loop_watch(loop, &nic->watch);
	if (rc < 0)
		close_rail(&nic->rail);
	else
		*rail = &nic->rail;
	return rc;
}

static void forget(struct transport *transport)
{
	transport->found = NULL;
}

/* Returns false if the running host lacks the provider. */
static bool discover(enum provider_index index, struct transport *transport)
{
	const struct host_provider *installed = &hardware.installed[running->host][index];
	struct provider *provider = &hardware.providers[index];
	if (installed->is_present)
		*transport = (struct transport){.offer = provider->offer,
						.is_local = provider->is_local,
						.nics = installed->nics,
						.open = open_rail,
						.forget = forget,
						.found = provider};
	return installed->is_present;
}

int fabric_discover(const struct settings *settings, struct transport transports[MAX_OFFERS])
{
	(void)settings;
	if (process_is_denied("memory"))
		return fail(-ENOMEM, "cannot list the providers");
	int count = 0;
	for (enum provider_index index = PROVIDER_FIRST; index < PROVIDERS; index++)
		count += discover(index, &transports[count]);
	return count;
}

bool local_discover(struct transport *transport)
{
	return discover(PROVIDER_LOCAL, transport);
}

bool socket_discover(struct transport *transport)
{
	(void)transport;
	return false;
}
