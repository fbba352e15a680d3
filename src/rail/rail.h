/* A rail is one NIC's domain and queues; a link joins a local rail to one of a peer's.
 *
 * This is all that the folders above know of a fabric, and a seam that the simulation replaces.
 * Every callback comes from a turn of the loop, never from within a call made here. */
#ifndef FABRT_RAIL_RAIL_H
#define FABRT_RAIL_RAIL_H

#include <fabrt/memory.h>
#include <string.h>

#include "runtime/loop.h"
#include "runtime/reassembly.h"
#include "topology/pci.h"
#include "wire/address.h"
#include "wire/handshake.h"

struct rail;
struct link;

/* What the local rail keeps in a post that it holds. */
struct queued {
	struct list node;
	const uint8_t *from;
	size_t len, moved;
	uint64_t done_at; /* once the other side has taken this much of the ring */
};

/* One send, receive, write or read. It stays put until it is done or its link has closed. */
struct post {
	union {
		void *context[8]; /* the provider's */
		struct queued queued;
	};
	struct link *link;
	/* Only on success. A post that fails breaks its link, and never comes back by itself. */
	void (*done)(struct post *post, size_t received);
	uint8_t role; /* the rail's */
};

/* What an exposure allows. */
enum {
	MR_REMOTE_READ = FABRT_REMOTE_READ,
	MR_REMOTE_WRITE = FABRT_REMOTE_WRITE,
	MR_LOCAL_SOURCE = 1 << 8, /* of this side's writes */
	MR_LOCAL_SINK = 1 << 9,	  /* of this side's reads */
};

/* Memory that is registered with a rail. */
struct mr {
	struct rail *rail;
	void *registration;
	uint64_t key;
	uint64_t address; /* by which a peer names the first byte */
};

/* Memory that the CPU cannot be assumed to reach. */
struct device_range {
	uint32_t kind; /* FABRT_MEM_* */
	int device;    /* as its driver knows it */
	uint8_t *addr;
	size_t len;
	int dmabuf_fd;		/* or -1 */
	uint64_t dmabuf_offset; /* of the first byte */
	bool by_address;	/* a provider can find it without a dmabuf */
};

/* A write or read. */
struct rma_request {
	struct post post;
	struct list node;
	void *local;
	size_t len;
	const struct mr *mr; /* of the local memory, if the rail pins */
	uint64_t key, address;
	bool is_write, high_pps;
	bool batches; /* it may wait for the doorbell of the next */
};

struct link_events {
	void (*up)(void *owner, const uint8_t *token, size_t len); /* with the acceptor's token */
	void (*broken)(void *owner, int status);		   /* at most once; now close it */
	/* After close_link: the link is freed, and none of its posts touches local memory. A peer's
	 * posts touch none either, unless the link was connectionless. If it was, none of this
	 * side's can still reach the peer's memory. */
	void (*closed)(void *owner);
};

struct link {
	struct rail *rail;
	const struct link_events *events;
	void *owner;
	/* The other side has gone, and it will break once what that has left is received. Only the
	 * local rail can tell. */
	bool has_ended;
	/* On a rail that copies frames: the one posted receive, or NULL, and its buffer. */
	struct post *receive;
	struct reassembly received;
};

/* The receive operation of a rail that copies frames. Such a link has one receive at a time. */
static inline int link_post_receive(struct link *link, struct post *post, void *to, size_t size)
{
	post->link = link;
	link->receive = post;
	link->received = (struct reassembly){.buffer = to, .size = size};
	return 0;
}

/* Copies the next part of a frame into the posted receive, and completes the receive after the last
 * part. Without a receive, the link's owner is closing it and the part is discarded. Returns false
 * if the frame is too large for the receive. */
static inline bool link_deliver(struct link *link, const void *part, size_t len, bool is_last)
{
	struct post *post = link->receive;
	if (!post)
		return true;
	if (!reassembly_add(&link->received, part, len))
		return false;
	if (is_last) {
		link->receive = NULL;
		post->done(post, link->received.len);
	}
	return true;
}

/* A peer's wish for a link. Valid during the callback; refused unless accepted there. The other
 * side may never hear of a refusal. */
struct conn_request {
	struct rail *rail;
	const uint8_t *token;
	size_t len;
};

/* What shows that the target can see a write. */
enum delivery {
	CONFIRMED_BY_COMPLETION,
	CONFIRMED_BY_SEND_AFTER_POST, /* the arrival of a later send on the same link */
	CONFIRMED_BY_SEND_AFTER_COMPLETION,
};

/* What the folders above must know of a provider. */
struct rail_caps {
	size_t max_frame; /* at least FRAME_SMALL */
	size_t receives;  /* how many a link needs; further sends wait for one */
	/* Unless 0, a frame holds no more requests than this. Where a send costs next to nothing,
	 * the peer should start on the first of a batch while this side is busy with the rest. */
	uint32_t max_frame_requests;
	bool reorders; /* a link's sends may overtake each other */

	size_t max_piece;	    /* the most that one move takes; 0 if there are none */
	size_t min_native;	    /* a smaller segment is faster in a frame */
	size_t max_bytes_in_flight; /* of moves, on one link */
	size_t max_posts_in_flight;
	enum delivery delivery;
	bool pins; /* an exposure is costly, and a move needs one for its local memory too */
	bool reaches_devices;
	bool is_polled; /* no fd tells of its work */
};

struct rail_ops {
	void (*close)(struct rail *rail);
	/* Sets the rail's name. A connectionless rail can do nothing before this. */
	int (*listen)(struct rail *rail, uint16_t port);
	int (*register_host)(struct rail *rail, void *addr, size_t len, uint32_t rights,
			     struct mr *mr);
	/* Only if the facts say that it reaches devices. */
	int (*register_device)(struct rail *rail, const struct device_range *range, uint32_t rights,
			       struct mr *mr);
	void (*deregister)(struct mr *mr);

	/* A link is made, given its events and first receives, then started. With a request it
	 * accepts that, within the callback; without, it connects to @to. */
	int (*new_link)(struct rail *rail, struct conn_request *request, struct link **link);
	int (*start)(struct link *link, const struct rail_name *to, const uint8_t *token,
		     size_t len);
	void (*close_link)(struct link *link);

	/* -EAGAIN: try again later. A send may return LINK_SENT: then it is done, without a
	 * callback. A receive that is done must be replaced within its callback. */
	int (*receive)(struct link *link, struct post *post, void *to, size_t size);
	int (*send)(struct link *link, struct post *post, const void *from, size_t len);
	/* With @more it may not start until the link takes a post without, or is closed. */
	int (*post_rma)(struct link *link, struct rma_request *move, bool more);
};

enum {
	LINK_SENT = 1
};

struct rail_events {
	void (*requested)(void *owner, struct conn_request *request);
	/* It cannot take a waiting request, for want of an fd. */
	void (*out_of_fds)(void *owner);
};

/* Each implementation's state begins with this. */
struct rail {
	const struct rail_ops *ops;
	const struct rail_caps *caps;
	const struct rail_events *events;
	void *owner;
	unsigned index;		/* among all of the runtime's */
	unsigned nic;		/* of its kind's */
	struct rail_name name;	/* empty until it listens */
	bool is_disabled;	/* for good: it takes no link and no memory */
	struct pci_id pci;	/* of its NIC */
	size_t bytes_in_flight; /* bytes, on all of its links; kept by src/rma */
	uint64_t tx_bytes, posts, doorbells;
};

/* One provider's rails, as found on this host. */
struct transport {
	struct offer offer;
	bool is_local; /* it reaches only this host, and has one rail */
	unsigned nics; /* 0 if a peer's rails are on the interface of its control connection */
	/* Opens a rail on that NIC, or else at @host, and sets its ops and facts. */
	int (*open)(const struct transport *kind, struct loop *loop, unsigned nic,
		    const union ip *host, struct rail **rail);
	void (*forget)(struct transport *kind);
	void *found;
};

/* Finds those that the settings allow, best first. Returns how many, which is at least one. */
int fabric_discover(const struct settings *settings, struct transport kinds[MAX_OFFERS]);

#define LOCAL_PROVIDER "local"
/* False if there is no such kind. */
bool local_discover(struct transport *kind);

static inline bool wants_only_local(const struct settings *settings)
{
	return strcmp(settings->provider, LOCAL_PROVIDER) == 0;
}

static inline bool allows_local(const struct settings *settings)
{
	return wants_only_local(settings) || strcmp(settings->provider, "auto") == 0;
}

static inline const struct rail_ops *link_ops(const struct link *link)
{
	return link->rail->ops;
}

#endif
