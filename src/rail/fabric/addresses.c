#include "rail/fabric/addresses.h"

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
	if (!neighbours_meet(fabric, name))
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
