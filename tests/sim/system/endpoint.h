/* How a simulated link comes up, breaks and closes. */
#ifndef SIM_SYSTEM_ENDPOINT_H
#define SIM_SYSTEM_ENDPOINT_H

#include "system/nic.h"

struct token {
	const uint8_t *bytes;
	size_t len;
};

/* Anything in flight on a link. An outage can block it. */
struct packet {
	struct timer timer;
	struct list blocked;
	struct endpoint *ep; /* the endpoint that has sent the packet, or waits for it */
};

/* One end of a link. It outlives the library's struct link, which is on the heap. */
struct endpoint {
	struct nic *nic;
	struct link *link; /* NULL once closed; the endpoint then touches no local memory */
	struct list in_nic, in_all;
	struct endpoint *requester; /* on the accepting side: the endpoint that sent the request */
	struct endpoint *other;	    /* NULL until the request has been accepted */
	struct rail_id remote;
	uint16_t port;		       /* of its peer's control connection */
	const struct provider *chosen; /* what its peer's handshake has chosen */
	struct token token;
	struct packet setup;
	struct timer close, retry_timer;
	bool up, broken, closing;

	bool is_cut;	     /* no packet crosses the link any more */
	bool closes_late;    /* the close waits for the NIC's retry_timeout */
	bool error_pending;  /* the link is about to be reported as broken */
	unsigned fails_at;   /* counts down to the post that fails; or 0 */
	uint64_t faulted_at; /* when a fault last affected the endpoint; or 0 */

	uint64_t posts; /* how many it has accepted */
	struct timer refusal;
	struct list receives;
	struct list outbound; /* sends that are not yet handed to the other endpoint */
	struct list waiting;  /* the other endpoint's sends that wait for a receive */
	uint64_t last_arrival;
	uint64_t bytes_queued; /* for transmission, ever */
	uint64_t busy_until;   /* when the last of those bytes leaves */
	struct link_progress progress;

	struct list rmas;	     /* RMA requests that the NIC has not ended */
	size_t rma_count, rma_bytes; /* RMA requests whose completion has not been delivered */
	unsigned batched;
	struct list in_awaiting_doorbell;
};

/* Every endpoint that has been started in this run. */
extern struct list all_endpoints;

void endpoints_reset(void);
/* During a link's "up" callback, returns the provider that the link's peer has chosen. */
const struct provider *endpoint_coming_up(void);

int endpoint_new_link(struct rail *rail, struct conn_request *request, struct link **link);
int endpoint_start(struct link *link, const struct rail_name *to, const uint8_t *token, size_t len);
void endpoint_close_link(struct link *link);

struct endpoint *endpoint_of(struct link *link);
/* Reports to the library, after a delay, that the link is broken. */
void endpoint_break(struct endpoint *ep, int status);
void endpoint_cut(struct endpoint *ep);
/* Called when the last RMA request of the endpoint has ended. */
void endpoint_drained(struct endpoint *ep);

/* Ends the NIC's slow closes now, because simulated time stands still inside fabrt_close. */
void endpoints_close_now(struct nic *nic);
/* The NIC has gone. Drops its remaining links and refuses its queued connection requests. */
void endpoints_abandon(struct nic *nic);

static inline struct endpoint *endpoint_at(struct list *node)
{
	return container_of(node, struct endpoint, in_all);
}

static inline bool endpoint_is_local(const struct endpoint *ep)
{
	return ep->nic->provider->is_local;
}

/* Whether the link is on a NIC, and its peer also has a local link. */
static inline bool endpoint_is_beside_local(const struct endpoint *ep)
{
	return ep->chosen->beside == ep->nic->provider;
}

static inline bool endpoint_is_connectionless(const struct endpoint *ep)
{
	return ep->nic->provider->offer.connectionless;
}

/* The format and the arguments that name a link in a message. */
#define LINK_FORMAT "%s link %u.%u-%u.%u of port %u"
#define LINK_ARGS(ep)                                                                              \
	(ep)->nic->provider->offer.provider, (ep)->nic->id.host, (ep)->nic->id.index,              \
		(ep)->remote.host, (ep)->remote.index, (ep)->port

#endif
