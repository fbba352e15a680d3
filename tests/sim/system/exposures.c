#include "system/exposures.h"

#include "core/arena.h"
#include "core/dice.h"
#include "core/report.h"
#include "runtime/error.h"

struct registration {
	struct list node;
	const struct nic *nic;
	uint8_t *bytes;
	size_t len;
	uint32_t rights;
	uint64_t key, address;
};

struct confinement {
	struct list node;
	const uint8_t *bytes;
	size_t len;
	unsigned places;
};

static struct list confinements;

void exposures_reset(void)
{
	list_init(&confinements);
}

void exposures_confine(const uint8_t *bytes, size_t len, unsigned places)
{
	struct confinement *made = arena_new(sizeof *made);
	*made = (struct confinement){.bytes = bytes, .len = len, .places = places};
	list_append(&confinements, &made->node);
}

static void check_confinement(const struct nic *nic, const uint8_t *bytes)
{
	if (nic->provider != gear_best(nic->spot.host))
		return;
	list_each (node, &confinements) {
		const struct confinement *found = container_of(node, struct confinement, node);
		CHECK((uintptr_t)bytes - (uintptr_t)found->bytes >= found->len ||
			      found->places & 1U << nic->spot.place,
		      "host %u uses rail %u for a region whose list lacks it", nic->spot.host,
		      nic->spot.place);
	}
}

int exposures_add(struct rail *rail, void *addr, size_t len, uint32_t rights, struct mr *mr)
{
	struct nic *nic = nic_of(rail);
	CHECK(rail->caps->max_piece > 0, "memory is exposed on a rail without RMA");
	check_confinement(nic, addr);
	if (process_is_denied("exposure"))
		return fail(-ENOMEM, "cannot register memory");
	struct registration *made = arena_new(sizeof *made);
	*made = (struct registration){.nic = nic, .bytes = addr, .len = len, .rights = rights};
	made->key = dice_throw();
	made->address = dice_percent(50) ? 0 : dice_throw() / 2;
	list_append(&nic->exposures, &made->node);
	*mr = (struct mr){rail, made, made->key, made->address};
	return 0;
}

void exposures_remove(struct mr *mr)
{
	struct registration *registration = mr->registration;
	CHECK(list_linked(&registration->node), "an exposure is concealed twice");
	list_remove(&registration->node);
}

uint8_t *exposures_resolve(struct nic *nic, const struct rma_request *move)
{
	list_each (node, &nic->exposures) {
		struct registration *found = container_of(node, struct registration, node);
		if (found->key != move->key)
			continue;
		CHECK(found->rights & (move->is_write ? MR_REMOTE_WRITE : MR_REMOTE_READ),
		      "a move lacks the right to its exposure");
		CHECK(range_fits(move->address - found->address, move->len, found->len),
		      "a move reaches outside its exposure");
		return found->bytes + (move->address - found->address);
	}
	return NULL;
}

void exposures_check_local(const struct nic *nic, const struct rma_request *move)
{
	check_confinement(nic, move->local);
	if (!nic->rail.caps->pins)
		return;
	const struct registration *pin = move->mr ? move->mr->registration : NULL;
	CHECK(pin && list_linked(&pin->node) && pin->nic == nic,
	      "a move on host %u has no live exposure of its rail", nic->spot.host);
	CHECK(range_fits((uintptr_t)move->local - (uintptr_t)pin->bytes, move->len, pin->len) &&
		      pin->rights & (move->is_write ? MR_LOCAL_SOURCE : MR_LOCAL_SINK),
	      "a move on host %u has an exposure of other memory, or for another use",
	      nic->spot.host);
}
