#include "rail/fabric/addresses.h"

#include <pthread.h>
#include <sodium.h>
#include <string.h>

#include "rail/fabric/fabric.h"
#include "runtime/error.h"
#include "runtime/heap.h"

struct address_entry {
	struct range by_name;
	fi_addr_t addr;
	unsigned holds;
	struct list unheld;
};

/* ---- Neighbours: the rails of this process, where the provider shares mappings ----
 *
 * Two that have met are tied. Those that are tied are destroyed together, when the last closes. */

static struct {
	pthread_mutex_t lock;
	struct list rails;
	unsigned generation;
} neighbours = {PTHREAD_MUTEX_INITIALIZER, {&neighbours.rails, &neighbours.rails}, 0};

static struct fabric *neighbour_at(struct list *node)
{
	return container_of(node, struct fabric, addresses.neighbour);
}

void addresses_publish_own(struct fabric *fabric)
{
	if (!fabric->provider->shares_mappings)
		return;
	pthread_mutex_lock(&neighbours.lock);
	if (neighbours.generation != fork_generation)
		list_init(&neighbours.rails);
	neighbours.generation = fork_generation;
	list_append(&neighbours.rails, &fabric->addresses.neighbour);
	pthread_mutex_unlock(&neighbours.lock);
}

/* The names of one process differ only after their last colon. */
static bool is_of_this_process(const struct fabric *fabric, const struct rail_name *name)
{
	const struct rail_name *own = &fabric->rail.name;
	const uint8_t *colon = memrchr(own->bytes, ':', own->len);
	return colon && memcmp(own->bytes, name->bytes, (size_t)(colon - own->bytes) + 1) == 0;
}

/* False if that rail has closed. */
static bool tie(struct fabric *fabric, const struct rail_name *name)
{
	bool found = false;
	pthread_mutex_lock(&neighbours.lock);
	list_each (node, &neighbours.rails) {
		struct fabric *other = neighbour_at(node);
		if (!other->addresses.closed &&
		    strcmp((const char *)other->rail.name.bytes, (const char *)name->bytes) == 0)
			found = fabric->addresses.tied = other->addresses.tied = true;
	}
	pthread_mutex_unlock(&neighbours.lock);
	return found;
}

static void take_unneeded(struct list *unneeded)
{
	bool ties_hold = false;
	list_each (node, &neighbours.rails)
		ties_hold |=
			neighbour_at(node)->addresses.tied && !neighbour_at(node)->addresses.closed;
	list_each (node, &neighbours.rails) {
		const struct addresses *addresses = &neighbour_at(node)->addresses;
		if (addresses->closed && !(addresses->tied && ties_hold))
			list_move(unneeded, node);
	}
}

void addresses_withdraw_own(struct fabric *fabric, void (*destroy)(struct fabric *fabric))
{
	if (!fabric->provider->shares_mappings || !fabric->ep) {
		destroy(fabric);
		return;
	}
	struct list unneeded, *node;
	list_init(&unneeded);
	pthread_mutex_lock(&neighbours.lock);
	fabric->addresses.closed = true;
	take_unneeded(&unneeded);
	pthread_mutex_unlock(&neighbours.lock);
	while ((node = list_pop(&unneeded)))
		destroy(neighbour_at(node));
}

/* ---- The address vector ---- */

void addresses_init(struct fabric *fabric)
{
	list_init(&fabric->addresses.unheld);
}

/* Only a peer that has proved the secret gets here, so nobody looks for collisions. */
static uint64_t hash_of(const struct rail_name *name)
{
	uint64_t hash[2];
	crypto_generichash((unsigned char *)hash, sizeof hash, name->bytes, name->len, NULL, 0);
	return hash[0];
}

static int insert(struct fabric *fabric, const struct rail_name *name, struct address_entry **made)
{
	if (fabric->provider->shares_mappings && is_of_this_process(fabric, name) &&
	    !tie(fabric, name))
		return fail(-ECONNRESET, "its rail has closed");
	struct address_entry *entry = heap_alloc_zeroed(sizeof *entry);
	if (!entry)
		return fail(-ENOMEM, "no memory for a rail's address");
	struct sockaddr_storage aligned = {0};
	memcpy(&aligned, name->bytes, name->len);
	int rc = fi_av_insert(fabric->av, &aligned, 1, &entry->addr, 0, NULL);
	if (rc == 1) {
		list_init(&entry->unheld);
		fabric->addresses.count++;
		*made = entry;
		return 0;
	}
	heap_free(entry);
	return rc < 0 ? fabric_fail(rc, "take the address of its rail")
		      : fail(-EHOSTUNREACH,
			     "libfabric cannot reach its rail, or has too many peers");
}

/* Those that have been unheld for longest go first. */
static void trim(struct fabric *fabric, unsigned most)
{
	struct addresses *addresses = &fabric->addresses;
	struct list *node;
	while (addresses->count > most && (node = list_pop(&addresses->unheld))) {
		struct address_entry *entry = container_of(node, struct address_entry, unheld);
		if (fabric->ep)
			fi_av_remove(fabric->av, &entry->addr, 1, 0);
		ranges_remove(&addresses->by_name, &entry->by_name);
		addresses->count--;
		heap_free(entry);
	}
}

int address_hold(struct fabric *fabric, struct fabric_link *link, const struct rail_name *name)
{
	uint64_t hash = hash_of(name);
	struct range *found = ranges_find(&fabric->addresses.by_name, hash, hash);
	struct address_entry *entry =
		found ? container_of(found, struct address_entry, by_name) : NULL;
	if (!entry) {
		int rc = insert(fabric, name, &entry);
		if (!entry)
			return rc;
		ranges_add(&fabric->addresses.by_name, &entry->by_name, hash, hash);
	}
	list_remove(&entry->unheld);
	entry->holds++;
	link->address = entry;
	link->to = entry->addr;
	trim(fabric, fabric->provider->addresses_kept);
	return 0;
}

void address_release(struct fabric *fabric, struct fabric_link *link)
{
	struct address_entry *entry = link->address;
	if (!entry || --entry->holds > 0)
		return;
	list_append(&fabric->addresses.unheld, &entry->unheld);
	trim(fabric, fabric->provider->addresses_kept);
}

void addresses_destroy(struct fabric *fabric)
{
	trim(fabric, 0);
}
