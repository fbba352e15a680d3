#include "rail/local/exposures.h"

#include "runtime/error.h"
#include "runtime/heap.h"

struct local_exposure {
	struct range key;
	uint8_t *addr;
	size_t len;
	uint32_t rights;
};

int local_expose(struct rail *rail, void *addr, size_t len, uint32_t rights, struct mr *mr)
{
	struct local *local = local_of(rail);
	struct local_exposure *made = heap_alloc(sizeof *made);
	if (!made)
		return fail(-ENOMEM, "no memory to register a region with the local rail");
	*made = (struct local_exposure){.addr = addr, .len = len, .rights = rights};
	uint64_t key;
	do
		entropy_take(&local->loop->entropy, &key, sizeof key);
	while (ranges_find(&local->exposed, key, key));
	ranges_add(&local->exposed, &made->key, key, key);
	*mr = (struct mr){.rail = rail, .registration = made, .key = key};
	return 0;
}

void local_conceal(struct mr *mr)
{
	struct local *local = local_of(mr->rail);
	struct local_exposure *made = mr->registration;
	local->recent = NULL;
	ranges_remove(&local->exposed, &made->key);
	heap_free(made);
}

uint8_t *local_reach(struct local *local, uint64_t key, uint32_t right, uint64_t address,
		     uint64_t len)
{
	if (!local->recent || local->recent->key.first != key) {
		struct range *found = ranges_find(&local->exposed, key, key);
		if (!found)
			return NULL;
		local->recent = container_of(found, struct local_exposure, key);
	}
	const struct local_exposure *mr = local->recent;
	return mr->rights & right && range_fits(address, len, mr->len) ? mr->addr + address : NULL;
}
