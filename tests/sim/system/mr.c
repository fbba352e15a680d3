#include "system/mr.h"

#include "core/arena.h"
#include "core/report.h"
#include "core/rng.h"
#include "runtime/error.h"
#include "system/device.h"

struct registration {
	struct list node;
	const struct nic *nic;
	uint8_t *bytes;
	size_t len;
	uint32_t rights;
	uint64_t key, address;
};

struct restriction {
	struct list node;
	const uint8_t *bytes;
	size_t len;
	unsigned rail_mask;
};

static struct list restrictions;

void mrs_reset(void)
{
	list_init(&restrictions);
}

void mrs_restrict(const uint8_t *bytes, size_t len, unsigned rail_mask)
{
	struct restriction *made = arena_new(sizeof *made);
	*made = (struct restriction){.bytes = bytes, .len = len, .rail_mask = rail_mask};
	list_append(&restrictions, &made->node);
}

static void check_restriction(const struct nic *nic, const uint8_t *bytes)
{
	if (nic->provider != best_provider(nic->id.host))
		return;
	list_each (node, &restrictions) {
		const struct restriction *found = container_of(node, struct restriction, node);
		CHECK((uintptr_t)bytes - (uintptr_t)found->bytes >= found->len ||
			      found->rail_mask & 1U << nic->id.index,
		      "host %u uses rail %u for a region whose list lacks it", nic->id.host,
		      nic->id.index);
	}
}

static int add_registration(struct rail *rail, void *addr, size_t len, uint32_t rights,
			    struct mr *mr)
{
	struct nic *nic = nic_of(rail);
	CHECK(rail->caps->max_piece > 0, "memory is registered on a rail without RMA");
	check_restriction(nic, addr);
	if (process_is_denied("MR"))
		return fail(-ENOMEM, "cannot register memory");
	struct registration *made = arena_new(sizeof *made);
	*made = (struct registration){.nic = nic, .bytes = addr, .len = len, .rights = rights};
	made->key = rng_next();
	made->address = rng_percent(50) ? 0 : rng_next() / 2;
	list_append(&nic->mrs, &made->node);
	*mr = (struct mr){
		.rail = rail, .registration = made, .key = made->key, .address = made->address};
	return 0;
}

int mrs_register_host(struct rail *rail, void *addr, size_t len, uint32_t rights, struct mr *mr)
{
	CHECK(!is_device_address(addr), "device memory is registered as host memory");
	return add_registration(rail, addr, len, rights, mr);
}

int mrs_register_device(struct rail *rail, const struct device_range *range, uint32_t rights,
			struct mr *mr)
{
	CHECK(rail->caps->reaches_devices,
	      "device memory is registered with a rail that cannot reach it");
	CHECK(is_device_address(range->addr), "host memory is registered as device memory");
	return add_registration(rail, range->addr, range->len, rights, mr);
}

void mrs_deregister(struct mr *mr)
{
	struct registration *registration = mr->registration;
	CHECK(list_linked(&registration->node), "an MR is deregistered twice");
	list_remove(&registration->node);
}

uint8_t *mrs_resolve(struct nic *nic, const struct rma_request *request)
{
	list_each (node, &nic->mrs) {
		struct registration *found = container_of(node, struct registration, node);
		if (found->key != request->key)
			continue;
		CHECK(found->rights & (request->is_write ? MR_REMOTE_WRITE : MR_REMOTE_READ),
		      "an RMA request lacks the right to its MR");
		CHECK(range_fits(request->address - found->address, request->len, found->len),
		      "an RMA request reaches outside its MR");
		return found->bytes + (request->address - found->address);
	}
	return NULL;
}

void mrs_check_local(const struct nic *nic, const struct rma_request *request)
{
	check_restriction(nic, request->local);
	CHECK(!is_device_address(request->local) || nic->rail.caps->reaches_devices,
	      "host %u posts device memory on a rail that cannot reach it", nic->id.host);
	if (!nic->rail.caps->pins)
		return;
	const struct registration *pin = request->mr ? request->mr->registration : NULL;
	CHECK(pin && list_linked(&pin->node) && pin->nic == nic,
	      "an RMA request on host %u has no live MR of its rail", nic->id.host);
	CHECK(range_fits((uintptr_t)request->local - (uintptr_t)pin->bytes, request->len,
			 pin->len) &&
		      pin->rights & (request->is_write ? MR_LOCAL_SOURCE : MR_LOCAL_SINK),
	      "an RMA request on host %u has an MR of other memory, or for another use",
	      nic->id.host);
}
