#include "am/staged.h"

static void on_copied(struct copy *copy, int status, const uint8_t *fetched)
{
	struct staged *staged = container_of(copy, struct staged, copy);
	struct am *am = staged->session->am;
	struct peer *peer = &staged->session->peer;
	staged->done(staged, status, fetched);
	mem_release(am->regions, staged->mem);
	table_remove(&am->copies, staged);
	peer_schedule_send(peer);
	peer_release(peer);
}

RARE int staged_start(struct session *session, struct mem *mem, const uint8_t *addr, size_t len,
		      const void *data, struct staged **started)
{
	struct staged *staged = table_add(&session->am->copies);
	if (!staged)
		return -ENOMEM;
	*staged = (struct staged){.copy = {.region = mem->region,
					   .addr = (uintptr_t)addr,
					   .len = len,
					   .done = on_copied},
				  .session = session,
				  .mem = mem};
	int rc = data ? staging_store(mem->device, &staged->copy, data)
		      : staging_fetch(mem->device, &staged->copy);
	if (rc < 0) {
		table_remove(&session->am->copies, staged);
		return rc;
	}
	mem_hold(mem);
	session->peer.holds++;
	session->am->staged_bytes += len;
	*started = staged;
	return 0;
}
