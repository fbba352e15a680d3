/* How a simulated link comes up, breaks and closes. */
#ifndef SIM_SYSTEM_ENDPOINT_H
#define SIM_SYSTEM_ENDPOINT_H

#include "system/nic.h"

struct token {
	const uint8_t *bytes;
	size_t len;
};

/* Something on its way along a link, which an outage can hold up. */
struct packet {
	struct timer timer;
	struct list blocked;
	struct endpoint *ep; /* that has set it off, or waits for it */
};

/* One end of a link. It outlives the library's struct link, which is on the heap. */
struct endpoint {
	struct nic *nic;
	struct link *link; /* NULL once closed: then no local memory is touched through it */
	struct list in_nic, in_all;
	struct endpoint *requester; /* on the side that accepts: the end whose request it answers */
	struct endpoint *other;	    /* NULL until the request has been accepted */
	struct rail_id remote;
	uint16_t port;		       /* of its peer's control connection */
	const struct provider *chosen; /* by its peer's handshake */
	struct token token;
	struct packet setup;
	struct timer close, retry_timer;
	bool up, broken, closing;

	bool is_cut;	     /* nothing crosses it any more */
	bool closes_late;    /* only once the NIC has given up on its moves */
	bool error_pending;  /* that it is broken */
	unsigned fails_at;   /* the post, from now, that an error refuses; or 0 */
	uint64_t faulted_at; /* when a fault has last held it up; or 0 */

	uint64_t posts; /* that it has taken */
	struct timer refusal;
	struct list receives;
	struct list outbound; /* its sends, until they are handed to the other end */
	struct list waiting;  /* the other end's, for a receive */
	uint64_t last_arrival;

	struct list rmas;	     /* until the NIC has ended them */
	size_t rma_count, rma_bytes; /* as the library has to count them */
	unsigned batched;
	struct list in_awaiting_doorbell;
};

/* Every end that has been started in this run. */
extern struct list all_endpoints;

void endpoints_reset(void);
/* Within the callback that says that a link is up: its provider. */
const struct provider *endpoint_coming_up(void);

int endpoint_new_link(struct rail *rail, struct conn_request *request, struct link **link);
int endpoint_start(struct link *link, const struct rail_name *to, const uint8_t *token, size_t len);
void endpoint_close_link(struct link *link);

struct endpoint *endpoint_of(struct link *link);
/* Has it hear before long that its link is broken. */
void endpoint_break(struct endpoint *ep, int status);
void endpoint_cut(struct endpoint *ep);
/* The NIC has no more moves of it. */
void endpoint_drained(struct endpoint *ep);

/* The runtime is closing, and time does not pass while it waits: ends the slow closes now. */
void endpoints_close_now(struct nic *nic);
/* The NIC is gone, with whatever links and requests it still had. */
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

/* Names a link in a message. */
#define LINK_FORMAT "%s link %u.%u-%u.%u of port %u"
#define LINK_ARGS(ep)                                                                              \
	(ep)->nic->provider->offer.provider, (ep)->nic->id.host, (ep)->nic->id.index,              \
		(ep)->remote.host, (ep)->remote.index, (ep)->port

#endif
