#include "rail/rails.h"

#include <stdio.h>
#include <string.h>

#include "runtime/error.h"
#include "runtime/heap.h"
#include "runtime/log.h"

enum {
	/* The loop polls each rail in every turn. */
	MAX_RAILS_IN_ALL_SETS = 4 * MAX_RAILS,
	/* Counted from rail_port. Other rails, of any runtime, may have taken the first few. */
	PORTS_TO_TRY = 64,
};

static unsigned width_of(const struct rails *rails, const struct transport *transport)
{
	uint64_t wanted = rails->loop->settings.rails;
	return transport->is_local || transport->uses_control
		       ? 1
		       : (unsigned)(wanted ? wanted : max_u64(transport->nics, 1));
}

const struct transport *rails_best_transport(const struct rails *rails)
{
	return &rails->transports[min_u64(rails->local_count, rails->transport_count - 1)];
}

unsigned rails_width(const struct rails *rails)
{
	return rails->best ? rails->best->count : width_of(rails, rails_best_transport(rails));
}

size_t rail_set_max_frame(const struct rail_set *set)
{
	struct rail_range range = rail_range_for(set, set->count, TRAFFIC_HOST);
	size_t max_frame = SIZE_MAX;
	for (unsigned i = 0; i < range.count; i++)
		max_frame = min_u64(max_frame, set->at[range.first + i]->caps->max_frame);
	return max_frame;
}

uint64_t rail_set_on_nic(const struct rail_set *set, unsigned nic)
{
	uint64_t indexes = 0;
	for (unsigned i = 0; i < set->count; i++)
		if (set->at[i]->nic == nic)
			indexes |= UINT64_C(1) << i;
	return indexes;
}

static int listen_on_free_port(struct rail *rail, uint64_t first)
{
	uint64_t last = first ? min_u64(first + PORTS_TO_TRY - 1, UINT16_MAX) : 0;
	int rc = -EADDRINUSE;
	for (uint64_t port = first; port <= last && rc == -EADDRINUSE; port++)
		rc = rail->ops->listen(rail, (uint16_t)port);
	return rc;
}

int rails_listen(struct rails *rails, struct rail_set *set)
{
	int rc = 0;
	for (unsigned i = 0; i < set->count && rc == 0; i++)
		if (set->at[i]->name.len == 0)
			rc = listen_on_free_port(set->at[i], rails->loop->settings.rail_port);
	return rc;
}

static void close_set(struct rail_set *set)
{
	while (set->count > 0) {
		struct rail *rail = set->at[--set->count];
		rail->ops->close(rail);
	}
	heap_free(set);
}

static int add_rail(struct rails *rails, struct rail_set *set, unsigned nic)
{
	struct rail *rail;
	int rc = set->transport->open(set->transport, rails->loop, nic, &set->host, &rail);
	if (rc < 0)
		return rc;
	rail->events = rails->events;
	rail->owner = rails->owner;
	rail->index = rails->count + set->count;
	rail->nic = nic;
	if (set->transport->offer.connectionless)
		rc = listen_on_free_port(rail, rails->loop->settings.rail_port);
	if (rc < 0)
		rail->ops->close(rail);
	else
		set->at[set->count++] = rail;
	return rc;
}

/* A NIC that does not open is skipped, unless `nics` or `rails` asks for exactly these rails. */
static int fill_set(struct rails *rails, struct rail_set *set, unsigned width)
{
	const struct settings *settings = &rails->loop->settings;
	int rc = 0;
	for (unsigned i = 0; i < width; i++) {
		rc = add_rail(rails, set, set->transport->nics ? i % set->transport->nics : 0);
		if (rc < 0 &&
		    (settings->nics[0] || settings->rails || rc == -ENOMEM || rc == -EMFILE))
			return rc;
		if (rc < 0)
			log_line(settings, LOG_WARN, "passing over NIC %u of %s: %s", i,
				 set->transport->offer.provider, error_text());
	}
	return set->count > 0 ? 0 : rc;
}

static int add_set(struct rails *rails, const struct transport *transport, const union ip *host,
		   struct rail_set **added)
{
	unsigned width = width_of(rails, transport);
	if (rails->count + width > MAX_RAILS_IN_ALL_SETS)
		return fail(-EBUSY, "this runtime already has %u rails", rails->count);
	struct rail_set *set = heap_alloc_zeroed(sizeof *set + width * sizeof(struct rail *));
	if (!set)
		return fail(-ENOMEM, "no memory for a rail");
	set->transport = transport;
	if (transport->nics == 0) {
		set->host = *host;
		ip_set_port(&set->host, 0);
	}
	int rc = fill_set(rails, set, width);
	if (rc < 0) {
		close_set(set);
		return rc;
	}
	for (unsigned i = 0; i < set->count; i++)
		log_line(&rails->loop->settings, LOG_INFO, "rail %u is on %s", rails->count++,
			 transport->offer.provider);
	list_append(&rails->sets, &set->node);
	*added = set;
	return 0;
}

static int find_or_add_set(struct rails *rails, const struct transport *transport,
			   const union ip *host, struct rail_set **set)
{
	list_each (node, &rails->sets) {
		*set = container_of(node, struct rail_set, node);
		if ((*set)->transport == transport &&
		    (transport->nics || ip_same_host(&(*set)->host, host)))
			return 0;
	}
	return add_set(rails, transport, host, set);
}

static int add_set_with_local(struct rails *rails)
{
	const struct rail_set *best = rails->best;
	struct rail_set *local;
	int rc = find_or_add_set(rails, &rails->transports[1], NULL, &local);
	if (rc < 0)
		return rc;
	struct rail_set *set =
		heap_alloc_zeroed(sizeof *set + (best->count + 1) * sizeof(struct rail *));
	if (!set)
		return fail(-ENOMEM, "no memory for a rail");
	set->transport = &rails->transports[0];
	set->has_local = true;
	set->count = best->count + 1;
	memcpy(set->at, best->at, best->count * sizeof(struct rail *));
	set->at[best->count] = local->at[0];
	rails->with_local = set;
	return 0;
}

int rails_get(struct rails *rails, const struct transport *transport, const union ip *host,
	      struct rail_set **set)
{
	if (rails->local_count < 2 || transport != &rails->transports[0])
		return find_or_add_set(rails, transport, host, set);
	int rc = rails->with_local ? 0 : add_set_with_local(rails);
	*set = rails->with_local;
	return rc;
}

const struct transport *rails_find_transport(const struct rails *rails, const struct offer *offer)
{
	for (unsigned i = 0; i < rails->transport_count; i++)
		if (offer_equal(&rails->transports[i].offer, offer))
			return &rails->transports[i];
	return NULL;
}

static void forget_first_transport(struct rails *rails)
{
	rails->transports[0].forget(&rails->transports[0]);
	memmove(rails->transports, rails->transports + 1,
		--rails->transport_count * sizeof rails->transports[0]);
}

/* The best set opens at once, so that its rails get the first indexes and fabrt_register can pin.
 */
static int open_best(struct rails *rails)
{
	while (rails->transports[0].nics > 0) {
		int rc = add_set(rails, &rails->transports[0], NULL, &rails->best);
		if (rc == 0 || rails->transport_count == 1)
			return rc;
		log_line(&rails->loop->settings, LOG_WARN, "passing over %s: %s",
			 rails->transports[0].offer.provider, error_text());
		forget_first_transport(rails);
	}
	return 0;
}

static void put_first(struct rails *rails, const struct transport *local)
{
	memmove(rails->transports + 1, rails->transports,
		rails->transport_count++ * sizeof rails->transports[0]);
	rails->transports[0] = *local;
	rails->local_count++;
	if (rails->best)
		rails->best->transport++;
}

static bool best_carries_devices(const struct rails *rails)
{
	const struct rail_set *best = rails->best;
	if (!best || best->count == MAX_RAILS || rails->loop->settings.rma == RMA_EMULATED)
		return false;
	for (unsigned i = 0; i < best->count; i++)
		if (best->at[i]->caps->max_piece == 0)
			return false;
	return best->at[0]->caps->reaches_devices;
}

/* Adds "local" and, ahead of it, "local+efa" or the like if the NICs can reach device memory. */
static void add_local_transports(struct rails *rails)
{
	struct transport local;
	if (!local_discover(&local))
		return;
	put_first(rails, &local);
	if (!best_carries_devices(rails))
		return;
	const struct offer *nics = &rails->best->transport->offer;
	snprintf(local.offer.provider, sizeof local.offer.provider, LOCAL_PROVIDER "+%.24s",
		 nics->provider);
	local.offer.connectionless = nics->connectionless;
	put_first(rails, &local);
}

static int add_fabric_transports(struct rails *rails)
{
	int rc = fabric_discover(&rails->loop->settings, rails->transports);
	if (rc < 0)
		return rc;
	rails->transport_count = (unsigned)rc;
	return open_best(rails);
}

/* Adds the transports that reach other hosts: libfabric's, and then the socket transport. A runtime
 * can do without libfabric, unless the settings name its providers or NICs. */
static int add_network_transports(struct rails *rails)
{
	const struct settings *settings = &rails->loop->settings;
	struct transport last_resort;
	bool has_socket = allows_socket(settings) && socket_discover(&last_resort);
	int rc = allows_fabric(settings) ? add_fabric_transports(rails) : 0;
	if (rc == -ENODEV && has_socket && !settings->nics[0]) {
		snprintf(rails->why_no_fabric, sizeof rails->why_no_fabric, "%s", error_text());
		log_line(settings, LOG_WARN, "peers on other hosts will use provider=socket: %s",
			 error_text());
		while (rails->transport_count > 0)
			forget_first_transport(rails);
		rc = 0;
	}
	if (rc == 0 && has_socket)
		rails->transports[rails->transport_count++] = last_resort;
	return rc;
}

int rails_open(struct rails *rails, struct loop *loop, const struct rail_events *events,
	       void *owner)
{
	*rails = (struct rails){.loop = loop, .events = events, .owner = owner};
	list_init(&rails->sets);
	int rc = add_network_transports(rails);
	if (rc < 0)
		rails_close(rails);
	else if (allows_local(&loop->settings))
		add_local_transports(rails);
	return rc;
}

void rails_close(struct rails *rails)
{
	struct list *node;
	while ((node = list_pop(&rails->sets)))
		close_set(container_of(node, struct rail_set, node));
	while (rails->transport_count > 0)
		forget_first_transport(rails);
	heap_free(rails->with_local);
}
