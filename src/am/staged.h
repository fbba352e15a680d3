/* A copy to or from a device, on a peer's behalf. It holds both the peer and the memory, so that
 * neither PEER_DOWN nor a deregister comes before its end. */
#ifndef FABRT_AM_STAGED_H
#define FABRT_AM_STAGED_H

#include "am/session.h"
#include "mem/staging.h"

struct staged {
	struct copy copy;
	struct session *session;
	struct mem *mem;
	/* Also runs if the peer has been dropped. */
	void (*done)(struct staged *staged, int status, const uint8_t *fetched);

	/* The caller's: */
	uint64_t id;
	bool has_notice;
	uint64_t notification_id, notification;
};

/* Stores @data at @addr or, if that is NULL, fetches from there. @len is not 0. */
int staged_start(struct session *session, struct mem *mem, const uint8_t *addr, size_t len,
		 const void *data, struct staged **started);

#endif
