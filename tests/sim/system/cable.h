/* How a simulated link comes up, breaks and closes. */
#ifndef SIM_SYSTEM_CABLE_H
#define SIM_SYSTEM_CABLE_H

#include "system/nic.h"

struct token {
	const uint8_t *bytes;
	size_t len;
};

/* Something on its way along a link, which an outage can hold up. */
struct trip {
	struct timer timer;
	struct list stuck;
	struct plug *plug; /* that has set it off, or waits for it */
};

/* One end of a link. It outlives the library's struct link, which is on the heap. */
struct plug {
	struct nic *nic;
	struct link *link; /* NULL once closed: then no local memory is touched through it */
	struct list in_nic, in_all;
	struct plug *asker; /* on the side that accepts: the end whose request it answers */
	struct plug *other; /* NULL until the request has been accepted */
	struct spot far;
	uint16_t port; /* of its peer's control connection */
	struct token token;
	struct trip setup;
	struct timer close, give_up;
	bool up, broken, closing;

	bool severed;	   /* nothing crosses it any more */
	bool closes_late;  /* only once the NIC has given up on its moves */
	bool will_be_told; /* that it is broken */
	unsigned fails_at; /* the post, from now, that an error refuses; or 0 */
	uint64_t hit_at;   /* when a fault has last held it up; or 0 */

	uint64_t posts; /* that it has taken */
	struct timer refusal;
	struct list receives;
	struct list outbound; /* its sends, until they are handed to the other end */
	struct list waiting;  /* the other end's, for a receive */
	uint64_t last_arrival;

	struct list moves;	       /* until the NIC has ended them */
	size_t move_count, move_bytes; /* as the library has to count them */
	unsigned unrung;
	struct list in_unrung;
};

/* Every end that has been started in this run. */
extern struct list all_plugs;

void cables_reset(void);
/* Within the callback that says that a link is up: its provider. */
const struct provider *cable_coming_up(void);

int cable_new_link(struct rail *rail, struct conn_request *request, struct link **link);
int cable_start(struct link *link, const struct rail_name *to, const uint8_t *token, size_t len);
void cable_close_link(struct link *link);

struct plug *plug_of(struct link *link);
/* Has it hear before long that its link is broken. */
void plug_break(struct plug *plug, int status);
void plug_sever(struct plug *plug);
/* The NIC has no more moves of it. */
void plug_drained(struct plug *plug);

/* The runtime is closing, and time does not pass while it waits: ends the slow closes now. */
void cables_hurry(struct nic *nic);
/* The NIC is gone, with whatever links and requests it still had. */
void cables_abandon(struct nic *nic);

static inline struct plug *plug_at(struct list *node)
{
	return container_of(node, struct plug, in_all);
}

static inline bool plug_is_connectionless(const struct plug *plug)
{
	return plug->nic->provider->offer.connectionless;
}

/* Names a link in a message. */
#define PLUG "link %u.%u-%u.%u of port %u"
#define PLUG_OF(plug)                                                                              \
	(plug)->nic->spot.host, (plug)->nic->spot.place, (plug)->far.host, (plug)->far.place,      \
		(plug)->port

#endif
