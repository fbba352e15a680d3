#include "rail/fabric/addresses.h"

#include <sodium.h>
#include <string.h>

#include "runtime/error.h"
#include "runtime/heap.h"

struct address_entry {
	struct range by_name;
	fi_addr_t addr;
	unsigned holds;
};

/* Only a peer that has proved the secret gets here, so nobody looks for collisions. */
static uint64_t hash_of(const struct rail_name *name)
{
	uint64_t hash[2];
	crypto_generichash((unsigned char *)hash, sizeof hash, name->bytes, name->len, NULL, 0);
	return hash[0];
}

static int insert(struct fabric *fabric, const struct rail_name *name, struct address_entry **made)
{
	struct address_entry *entry = heap_alloc_zeroed(sizeof *entry);
	if (!entry)
		return fail(-ENOMEM, "no memory for a rail's address");
	struct sockaddr_storage aligned = {0};
	memcpy(&aligned, name->bytes, name->len);
	int rc = fi_av_insert(fabric->av, &aligned, 1, &entry->addr, 0, NULL);
	if (rc == 1) {
		*made = entry;
		return 0;
	}
	heap_free(entry);
	return rc < 0 ? fabric_fail(rc, "take the address of its rail")
		      : fail(-EHOSTUNREACH,
			     "libfabric cannot reach its rail, or has too many peers");
}

int address_hold(struct fabric *fabric, struct fabric_link *link, const struct rail_name *name)
{
	uint64_t hash = hash_of(name);
	struct range *found = ranges_find(&fabric->addresses, hash, hash);
	struct address_entry *entry =
		found ? container_of(found, struct address_entry, by_name) : NULL;
	if (!entry) {
		int rc = insert(fabric, name, &entry);
		if (!entry)
			return rc;
		ranges_add(&fabric->addresses, &entry->by_name, hash, hash);
	}
	entry->holds++;
	link->address = entry;
	link->to = entry->addr;
	return 0;
}

void address_release(struct fabric *fabric, struct fabric_link *link)
{
	struct address_entry *entry = link->address;
	if (!entry || --entry->holds > 0)
		return;
	if (fabric->ep)
		fi_av_remove(fabric->av, &entry->addr, 1, 0);
	ranges_remove(&fabric->addresses, &entry->by_name);
	heap_free(entry);
}
