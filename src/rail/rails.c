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
	/* A peer that reconnects finds its rails still open. */
	MAX_IDLE_SETS = 4,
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

void rail_set_list_candidates(const struct rail_set *set, struct rail_addresses *list)
{
	const struct rail_addresses *all = set->transport->addresses;
	for (unsigned i = 0; all && i < all->count && list->count < MAX_RAIL_ADDRESSES; i++) {
		uint64_t rails = rail_set_on_nic(set, (unsigned)__builtin_ctzll(all->at[i].rails));
		if (rails)
			list->at[list->count++] =
				(struct rail_address){.rails = rails, .at = all->at[i].at};
	}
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

/* ---- Closing sets ---- */

static struct rail_set *set_at(struct list *node)
{
	return container_of(node, struct rail_set, node);
}

/* The set is in no list. */
static void close_set(struct rail_set *set)
{
	while (set->count > 0) {
		struct rail *rail = set->at[--set->count];
		if (--rail->sets > 0)
			continue;
		list_remove(&rail->node);
		set->rails->count--;
		rail->ops->close(rail);
	}
	heap_free(set);
}

static void close_idle_sets(struct rails *rails, size_t kept)
{
	size_t count = 0;
	list_each (node, &rails->idle_sets)
		count++;
	for (struct list *node; count > kept && (node = list_pop(&rails->idle_sets)); count--) {
		struct rail_set *set = set_at(node);
		for (unsigned i = 0; i < set->count; i++) {
			if (set->at[i]->sets > 1)
				continue;
			log_line(&rails->loop->settings, LOG_INFO,
				 "rail %u closes, since no peer uses it", set->at[i]->index);
			rails->events->closing(rails->owner, set->at[i]);
		}
		close_set(set);
	}
}

static void run_close_idle(struct task *task)
{
	close_idle_sets(container_of(task, struct rails, close_idle), MAX_IDLE_SETS);
}

static void make_idle(struct rail_set *set)
{
	list_move(&set->rails->idle_sets, &set->node);
	loop_defer(set->rails->loop, &set->rails->close_idle);
}

void rail_set_hold(struct rail_set *set)
{
	if (set->users++ == 0)
		list_move(&set->rails->sets, &set->node);
}

void rail_set_release(struct rail_set *set)
{
	if (--set->users == 0)
		make_idle(set);
}

/* ---- Opening sets ---- */

/* What a set consists of. An address whose family is 0 means that the NIC has none. */
struct set_plan {
	const struct transport *transport;
	unsigned count;
	struct rail_plan {
		unsigned nic;
		struct subnet_ip address;
	} at[MAX_RAILS];
};

static bool has_planned_rail(const struct rail_set *set, const struct set_plan *plan,
			     unsigned index)
{
	return set->transport == plan->transport && index < set->count &&
	       set->at[index]->nic == plan->at[index].nic &&
	       ip_same_host(&set->at[index]->address.ip, &plan->at[index].address.ip);
}

/* Finds a set that has the planned rails from index @first up to @end. */
static struct rail_set *find_set(struct rails *rails, const struct set_plan *plan, unsigned first,
				 unsigned end)
{
	struct list *lists[] = {&rails->sets, &rails->idle_sets};
	for (size_t i = 0; i < COUNT_OF(lists); i++)
		list_each (node, lists[i]) {
			unsigned index = first;
			while (index < end && has_planned_rail(set_at(node), plan, index))
				index++;
			if (index == end)
				return set_at(node);
		}
	return NULL;
}

static int open_rail(struct rails *rails, const struct transport *transport,
		     const struct rail_plan *plan, struct rail **opened)
{
	if (rails->count >= MAX_RAILS_IN_ALL_SETS)
		return fail(-ENOBUFS,
			    "peers use %u rails on this host's addresses, and a runtime can have "
			    "no more",
			    rails->count);
	struct rail *rail;
	int rc = transport->open(transport, rails->loop, plan->nic, &plan->address.ip, &rail);
	if (rc < 0)
		return rc;
	rail->events = rails->events;
	rail->owner = rails->owner;
	rail->sets = 0;
	rail->address = plan->address;
	rail->index = rails->next_index;
	rail->nic = plan->nic;
	if (transport->offer.connectionless)
		rc = listen_on_free_port(rail, rails->loop->settings.rail_port);
	if (rc < 0) {
		rail->ops->close(rail);
		return rc;
	}
	list_append(&rails->all, &rail->node);
	rails->count++;
	rails->next_index++;
	*opened = rail;
	return 0;
}

/* A transport's first set skips a NIC that does not open, unless `nics` or `rails` asks for exactly
 * these rails. */
static int fill_set(struct rail_set *set, const struct set_plan *plan, bool is_first)
{
	const struct settings *settings = &set->rails->loop->settings;
	bool may_skip = is_first && !settings->nics[0] && !settings->rails;
	int rc = 0;
	for (unsigned i = 0; i < plan->count; i++) {
		const struct rail_set *other = find_set(set->rails, plan, i, i + 1);
		struct rail *rail = other ? other->at[i] : NULL;
		rc = rail ? 0 : open_rail(set->rails, set->transport, &plan->at[i], &rail);
		if (rail) {
			rail->sets++;
			set->at[set->count++] = rail;
		} else if (!may_skip || status_is_shortage(rc)) {
			return rc;
		} else {
			log_line(settings, LOG_WARN, "passing over NIC %u of %s: %s", i,
				 set->transport->offer.provider, error_text());
		}
	}
	return set->count > 0 ? 0 : rc;
}

static struct rail_set *new_set(struct rails *rails, const struct transport *transport,
				unsigned width)
{
	struct rail_set *set = heap_alloc_zeroed(sizeof *set + width * sizeof(struct rail *));
	if (!set)
		return NULL;
	list_init(&set->node);
	set->rails = rails;
	set->transport = transport;
	return set;
}

static int add_set(struct rails *rails, const struct set_plan *plan, bool is_first,
		   struct rail_set **added)
{
	if (rails->count + plan->count > MAX_RAILS_IN_ALL_SETS)
		close_idle_sets(rails, 0);
	struct rail_set *set = new_set(rails, plan->transport, plan->count);
	if (!set)
		return fail(-ENOMEM, "no memory for a rail");
	unsigned first_index = rails->next_index;
	int rc = fill_set(set, plan, is_first);
	if (rc < 0) {
		close_set(set);
		rails->next_index = first_index;
		return rc;
	}
	for (unsigned index = first_index; index < rails->next_index; index++)
		log_line(&rails->loop->settings, LOG_INFO, "rail %u is on %s", index,
			 plan->transport->offer.provider);
	if (is_first)
		rail_set_hold(set);
	else
		make_idle(set);
	*added = set;
	return 0;
}

static int find_or_add_set(struct rails *rails, const struct set_plan *plan, struct rail_set **set)
{
	*set = find_set(rails, plan, 0, plan->count);
	return *set ? 0 : add_set(rails, plan, false, set);
}

/* A transport's first set is always in use, so it stays ahead of the transport's other sets. */
static int get_first_set(struct rails *rails, const struct transport *transport,
			 struct rail_set **set)
{
	list_each (node, &rails->sets) {
		if (set_at(node)->transport == transport) {
			*set = set_at(node);
			return 0;
		}
	}
	struct set_plan plan = {transport, .count = width_of(rails, transport)};
	for (unsigned i = 0; i < plan.count; i++) {
		plan.at[i].nic = transport->nics ? i % transport->nics : 0;
		if (transport->addresses)
			plan.at[i].address = transport->addresses->at[plan.at[i].nic].at;
	}
	return add_set(rails, &plan, true, set);
}

static int get_set_at_host(struct rails *rails, const struct transport *transport,
			   const union ip *host, struct rail_set **set)
{
	struct set_plan plan = {transport, .count = width_of(rails, transport)};
	for (unsigned i = 0; i < plan.count; i++) {
		plan.at[i].address = ip_alone(host);
		ip_set_port(&plan.at[i].address.ip, 0);
	}
	return find_or_add_set(rails, &plan, set);
}

/* Finds or opens a set on the NICs of @first, at those of their addresses that suit @remote. */
static int get_set_for_addresses(const struct rail_set *first, const union ip *host,
				 const struct rail_addresses *remote, struct rail_set **set)
{
	struct rail_addresses chosen = {0};
	rail_set_list_candidates(first, &chosen);
	reach_choose_addresses(&chosen, remote, host);
	struct set_plan plan = {first->transport, .count = first->count};
	for (unsigned i = 0; i < plan.count; i++) {
		plan.at[i].nic = first->at[i]->nic;
		for (unsigned n = 0; n < chosen.count; n++)
			if (chosen.at[n].rails & rail_bit(i))
				plan.at[i].address = chosen.at[n].at;
	}
	return find_or_add_set(first->rails, &plan, set);
}

static int add_set_with_local(struct rails *rails)
{
	const struct rail_set *best = rails->best;
	struct rail_set *local = NULL;
	int rc = get_first_set(rails, &rails->transports[1], &local);
	if (!local)
		return rc;
	struct rail_set *set = new_set(rails, &rails->transports[0], best->count + 1);
	if (!set)
		return fail(-ENOMEM, "no memory for a rail");
	set->users = 1;
	set->has_local = true;
	set->count = best->count + 1;
	memcpy(set->at, best->at, best->count * sizeof(struct rail *));
	set->at[best->count] = local->at[0];
	rails->with_local = set;
	return 0;
}

int rails_get(struct rails *rails, const struct transport *transport, const union ip *host,
	      const struct rail_addresses *remote, struct rail_set **set)
{
	if (transport_follows_control(transport))
		return get_set_at_host(rails, transport, host, set);
	if (rails->local_count == 2 && transport == &rails->transports[0]) {
		int rc = rails->with_local ? 0 : add_set_with_local(rails);
		*set = rails->with_local;
		return rc;
	}
	int rc = get_first_set(rails, transport, set);
	return rc == 0 && transport->addresses ? get_set_for_addresses(*set, host, remote, set)
					       : rc;
}

/* ---- Transports ---- */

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
		int rc = get_first_set(rails, &rails->transports[0], &rails->best);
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
	bool no_nic_opens = rc < 0 && rails->transport_count > 0;
	if ((rc == -ENODEV || no_nic_opens) && has_socket && !settings->nics[0]) {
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
	list_init(&rails->idle_sets);
	list_init(&rails->all);
	task_init(&rails->close_idle, run_close_idle);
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
	task_cancel(&rails->close_idle);
	while ((node = list_pop(&rails->idle_sets)) || (node = list_pop(&rails->sets)))
		close_set(set_at(node));
	while (rails->transport_count > 0)
		forget_first_transport(rails);
	heap_free(rails->with_local);
}
