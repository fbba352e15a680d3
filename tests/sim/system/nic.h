/* The rail behind rail/rail.h. nic.c has its queue and exposures, cable.c the life of its links,
 * and traffic.c what is posted on them. */
#ifndef SIM_SYSTEM_NIC_H
#define SIM_SYSTEM_NIC_H

#include "rail/rail.h"
#include "system/descriptor.h"

struct nic {
	struct rail rail;
	struct loop *loop;
	struct process *process;
	struct descriptor descriptor;
	struct watch watch;
	struct source source;
	struct list news; /* for the next poll */
	bool armed;	  /* only then does news make the fd readable */
	struct list plugs, exposures;
};

struct token {
	const uint8_t *bytes;
	size_t len;
};

/* One end of a link. It outlives the library's struct link, which is on the heap. */
struct plug {
	struct nic *nic;
	struct link *link; /* NULL once closed: then no memory is touched through it */
	struct list in_nic, in_all;
	struct plug *asker; /* on the side that accepts: the end whose request it answers */
	struct plug *other; /* NULL until the request has been accepted */
	unsigned other_host;
	struct token token;
	struct timer setup, close;
	bool up, broken, closing;
	bool severed; /* nothing reaches it any more */

	struct list receives;
	struct list waiting; /* sends that have arrived, if the facts let them wait for a receive */
	uint64_t last_departure, last_arrival; /* of its sends */
	size_t piece_count, piece_bytes;
	struct timer refusal;
};

/* An entry in a NIC's queue. */
struct news {
	struct list node;
	struct plug *plug;
	void (*tell)(struct news *news);
};

/* ---- For the model ---- */

void nics_reset(void);
void cables_reset(void);
/* The links between two hosts carry nothing more. Each end hears so with a chance of @percent. */
void cables_sever(unsigned host, unsigned other_host, unsigned percent);

/* ---- Among the three ---- */

/* The NIC that listens at @address, or NULL. */
struct nic *nic_at(const union ip *address);
void nic_announce(struct nic *nic, struct news *news);
/* Where a peer's access lands. Fails the run unless a live exposure allows it. */
uint8_t *nic_resolve(struct nic *nic, uint64_t key, uint64_t address, size_t len, uint32_t right);

struct plug *plug_of(struct link *link);
int cable_new_link(struct rail *rail, struct link_request *request, struct link **link);
int cable_start(struct link *link, const struct rail_name *to, const uint8_t *token, size_t len);
void cable_close_link(struct link *link);
/* The runtime is closing, and time does not pass while it waits: ends the slow closes now. */
void cables_hurry(struct nic *nic);
/* The NIC is gone, with whatever links and requests it still had. */
void cables_abandon(struct nic *nic);

int traffic_receive(struct link *link, struct post *post, void *to, size_t size);
int traffic_send(struct link *link, struct post *post, const void *from, size_t len);
int traffic_move(struct link *link, struct move *move, bool more);

#endif
