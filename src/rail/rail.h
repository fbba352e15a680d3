/* A rail is one NIC's domain and queues; a link joins a local rail to one of a peer's.
 *
 * This is all that the folders above know of a fabric, and a seam that the simulation replaces.
 * Every callback comes from a turn of the loop, never from within a call made here. */
#ifndef FABRT_RAIL_RAIL_H
#define FABRT_RAIL_RAIL_H

#include "runtime/loop.h"
#include "wire/address.h"

struct rail;
struct link;

/* One send, receive, write or read. It stays put until it is done or its link has closed. */
struct post {
	void *context[8]; /* the provider's */
	struct link *link;
	/* Only on success. A post that fails breaks its link, and never comes back by itself. */
	void (*done)(struct post *post, size_t received);
};

/* Memory that a rail lets peers reach. */
struct exposure {
	struct rail *rail;
	void *registration;
	uint64_t key;
	uint64_t address; /* by which a peer names the first byte */
};

struct link_events {
	void (*up)(void *owner, const uint8_t *token, size_t len); /* with the acceptor's token */
	void (*broken)(void *owner, int status);		   /* at most once; now close it */
	/* After link_close: the link is freed, and neither it nor the peer touches any memory. */
	void (*closed)(void *owner);
};

struct link {
	struct rail *rail;
	const struct link_events *events;
	void *owner;
};

/* A peer's wish for a link. Valid during the callback; refused unless accepted there. */
struct link_request {
	struct rail *rail;
	const uint8_t *token;
	size_t len;
};

/* What the folders above must know of a provider. */
struct rail_facts {
	const char *provider;
	size_t native_from;	/* a smaller segment is faster in a frame */
	size_t piece_size;	/* the most that one write or read moves */
	size_t bytes_in_flight; /* of writes and reads, on one link */
	size_t posts_in_flight;
	/* Not 0 if a message waits, at no cost, for a receive: then a link needs only this many. */
	size_t enough_receives;
};

struct rail_ops {
	void (*close)(struct rail *rail);
	int (*listen)(struct rail *rail, uint16_t port); /* returns the port */
	int (*expose)(struct rail *rail, void *addr, size_t len, uint32_t rights,
		      struct exposure *exposure);
	void (*conceal)(struct exposure *exposure);

	/* A link is made, given its events and first receives, then started. With a request it
	 * accepts that, within the callback; without, it connects to @to. */
	int (*new_link)(struct rail *rail, struct link_request *request, struct link **link);
	int (*start)(struct link *link, const union ip *to, const uint8_t *token, size_t len);
	void (*close_link)(struct link *link);

	/* -EAGAIN: try again later. A link delivers its sends in order. A write is done once the
	 * target can see it. A send may return LINK_SENT: then it is done, without a callback. */
	int (*receive)(struct link *link, struct post *post, void *to, size_t size);
	int (*send)(struct link *link, struct post *post, const void *from, size_t len);
	int (*write)(struct link *link, struct post *post, const void *from, size_t len,
		     uint64_t key, uint64_t address);
	int (*read)(struct link *link, struct post *post, void *to, size_t len, uint64_t key,
		    uint64_t address);
};

enum {
	LINK_SENT = 1
};

struct rail_events {
	void (*requested)(void *owner, struct link_request *request);
	/* It cannot take a waiting request, for want of an fd. */
	void (*starved)(void *owner);
};

/* Each implementation's state begins with this. */
struct rail {
	const struct rail_ops *ops;
	const struct rail_facts *facts;
	const struct rail_events *events;
	void *owner;
	struct list node;
	union ip host;
	uint16_t port; /* 0 until it listens */
	uint64_t tx_bytes, posts, doorbells;
};

/* Whether the settings name a fabric that is here. Pays for the slow first look at it. */
int fabric_probe(const struct settings *settings);
/* Opens a rail on the interface that has the address @host, and sets its ops and facts. */
int fabric_open(struct loop *loop, const union ip *host, struct rail **rail);

static inline const struct rail_ops *link_ops(const struct link *link)
{
	return link->rail->ops;
}

#endif
