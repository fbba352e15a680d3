#include "peer/pairing.h"

#include "runtime/heap.h"

static void add_address(struct rail_addresses *list, uint64_t rails, struct subnet_ip at)
{
	if (list->count < MAX_RAIL_ADDRESSES)
		list->at[list->count++] = (struct rail_address){.rails = rails, .at = at};
}

/* ---- This side's addresses ---- */

/* Lists the address that each rail has. Rails that follow the control connection have its address,
 * even if they listen on every address. */
static void list_own(const struct rail_set *set, const struct control *control,
		     struct rail_addresses *list)
{
	list->count = 0;
	if (transport_follows_control(set->transport))
		add_address(list, UINT64_MAX, ip_alone(&control->local));
	for (unsigned nic = 0; set->transport->addresses && nic < set->transport->nics; nic++) {
		uint64_t rails = rail_set_on_nic(set, nic);
		if (rails)
			add_address(list, rails, set->at[__builtin_ctzll(rails)]->address);
	}
}

void pairing_fill_proof(const struct rails *rails, const struct control *control,
			struct handshake *proof)
{
	struct rail_addresses *list = &proof->extensions.addresses;
	for (unsigned offer = 0; control->version > 1 && offer < proof->offers.count; offer++) {
		const struct transport *transport =
			rails_find_transport(rails, &proof->offers.at[offer]);
		unsigned first = list->count;
		if (transport_follows_control(transport))
			add_address(list, UINT64_MAX, ip_alone(&control->local));
		else if (rails->best && rails->best->transport == transport)
			rail_set_list_candidates(rails->best, list);
		for (unsigned i = first; i < list->count; i++)
			list->at[i].offer = (uint8_t)offer;
	}
}

void pairing_fill_welcome(const struct rail_set *set, const struct control *control,
			  struct handshake *welcome)
{
	welcome->welcome.chosen = set->transport->offer;
	welcome->welcome.uses_control_host = set->transport->nics == 0;
	welcome->welcome.max_frame = (uint32_t)rail_set_max_frame(set);
	welcome->welcome.rails = set->count;
	for (unsigned i = 0; i < set->count; i++)
		welcome->welcome.names[i] = set->at[i]->name;
	if (control->version > 1 && set->transport->addresses)
		list_own(set, control, &welcome->extensions.addresses);
}

/* ---- The peer's addresses ---- */

static void list_from_proof(const struct handshake *proof, const struct offer *chosen,
			    struct rail_addresses *list)
{
	const struct rail_addresses *all = &proof->extensions.addresses;
	for (const struct rail_address *each = all->at; each < all->at + all->count; each++)
		if (each->offer < proof->offers.count &&
		    offer_equal(&proof->offers.at[each->offer], chosen))
			add_address(list, each->rails, each->at);
}

/* A version 1 listener sends only its rails' names, which give no subnets. */
static void list_from_names(const struct welcome *welcome, struct rail_addresses *list)
{
	for (unsigned i = 0; i < welcome->rails; i++) {
		union ip ip = ip_from_bytes(welcome->names[i].bytes, welcome->names[i].len);
		if (ip.any.sa_family == AF_INET || ip.any.sa_family == AF_INET6)
			add_address(list, rail_bit(i), ip_alone(&ip));
	}
}

/* The list stays empty if the transport does not use IP addresses, or the peer has sent none. */
static void list_remote(const struct transport *transport, const struct control *control,
			const struct handshake *message, struct rail_addresses *list)
{
	list->count = 0;
	if (!transport->addresses && !transport_follows_control(transport))
		return;
	if (message->type == HANDSHAKE_PROOF)
		list_from_proof(message, &transport->offer, list);
	else if (message->welcome.uses_control_host)
		add_address(list, UINT64_MAX, ip_alone(&control->remote));
	else if (message->extensions.addresses.count > 0)
		*list = message->extensions.addresses;
	else
		list_from_names(&message->welcome, list);
}

int pairing_get_rails(struct rails *rails, const struct transport *transport,
		      const struct control *control, const struct handshake *message,
		      const union ip *bound, struct rail_set **set)
{
	struct rail_addresses remote;
	list_remote(transport, control, message, &remote);
	bool shares = bound && ip_is_wildcard(bound) && transport->listens_on_wildcard;
	return rails_get(rails, transport, shares ? bound : &control->local, &remote, set);
}

int pairing_get_reach(const struct rail_set *set, const struct control *control,
		      const struct handshake *message, struct reach **reach)
{
	struct rail_addresses own, remote;
	struct reach rows[MAX_RAILS];
	list_own(set, control, &own);
	list_remote(set->transport, control, message, &remote);
	if (message->type == HANDSHAKE_PROOF) /* the dialler will make the same choice */
		reach_choose_addresses(&remote, &own, &control->remote);
	*reach = NULL;
	if (!reach_compute(rows, set->count, &own, &remote))
		return 0;
	*reach = heap_alloc(set->count * sizeof rows[0]);
	if (!*reach)
		return fail(-ENOMEM, "there is no memory for a link");
	memcpy(*reach, rows, set->count * sizeof rows[0]);
	return 0;
}
