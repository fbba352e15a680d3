/* The rail over libfabric, as the files of this folder share it. */
#ifndef FABRT_RAIL_FABRIC_FABRIC_H
#define FABRT_RAIL_FABRIC_FABRIC_H

#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>

#include "rail/fabric/addresses.h"
#include "rail/fabric/gaps.h"
#include "rail/fabric/gate.h"
#include "rail/fabric/neighbours.h"
#include "rail/fabric/query.h"
#include "runtime/ranges.h"

struct fabric;
struct fabric_link;
struct packet;

enum role {
	ROLE_RECEIVE,
	ROLE_SEND,
	ROLE_RMA,
	ROLE_PACKET_IN,
	ROLE_PACKET_OUT
};

/* An endpoint's transmit queue. */
struct queue {
	size_t posts, size;
	bool needs_doorbell;   /* a post waits in it for the doorbell */
	bool last_post_failed; /* the last one was refused */
};

/* How connected.c and connectionless.c differ. */
struct endpoint_ops {
	int (*open)(struct fabric *fabric);
	void (*close)(struct fabric *fabric); /* also after a failed open */
	/* At @info's source address. */
	int (*listen)(struct fabric *fabric, struct fi_info *info);
	bool (*poll)(struct fabric *fabric); /* as in struct source, for all but completions */
	bool (*arm)(struct fabric *fabric);

	int (*make_link)(struct fabric_link *link, struct conn_request *request);
	int (*start)(struct fabric_link *link, const struct rail_name *to, const uint8_t *token,
		     size_t len);
	/* Has the link let go of lent memory. Called on each turn, until it returns that it has. */
	bool (*shut)(struct fabric_link *link);
	/* Frees the link, now or once the provider has returned its packets. */
	void (*release)(struct fabric_link *link);

	/* Puts as much of the rest of a frame as fits into a packet, and returns how much. */
	size_t (*wrap)(struct fabric_link *link, struct packet *packet, const void *rest,
		       size_t len);
	/* A packet has arrived; @link is NULL if the endpoint is shared. */
	void (*unwrap)(struct fabric *fabric, struct fabric_link *link, const uint8_t *bytes,
		       size_t len);
};

extern const struct endpoint_ops connected_ops, connectionless_ops;

struct fabric {
	struct rail rail;
	struct rail_caps caps;
	struct loop *loop;
	const struct provider *provider;
	const struct endpoint_ops *endpoint_ops;
	struct fi_info *info;
	struct fid_fabric *fabric;
	struct fid_domain *domain;
	struct fid_cq *cq;
	size_t cq_size, cq_claimed; /* nothing but this count keeps a NIC from overrunning it */
	uint64_t write_flags, high_pps_flag;
	struct list registrations;
	struct tcp_guard tcp_guard;

	struct poller source;
	struct watch cq_watch;
	uint64_t poll_interval; /* how long to sleep while no fd would tell of work */
	/* Links on their way out: to be told of, to be shut, and shut. */
	struct list broken, closing, closed;

	struct {
		size_t size;
		struct list slabs, free;
		struct list unposted;	/* receives that the provider has refused */
		struct list backlogged; /* links that have sends which it has refused */
	} packets;

	struct { /* connected */
		struct fid_eq *eq;
		struct fid_pep *listener;
		struct watch eq_watch;
		uint64_t eq_due;       /* when the event queue is next read, even unasked */
		bool eq_armed;	       /* it has not been read since fi_trywait cleared its fd */
		struct timer eq_pause; /* runs while it is left alone, for want of fds */
	};

	struct { /* connectionless */
		struct fid_ep *ep;
		struct fid_av *av;
		struct queue queue;
		struct ranges links;
		struct addresses addresses;
		struct neighbour neighbour;
		struct list released; /* links that wait for their packets */
		uint64_t paused_until;
	};
};

enum link_state {
	LINK_OPEN,
	LINK_LINGERING, /* closed, but its last frames may still leave */
	LINK_SHUTTING,
	LINK_RELEASED
};

struct fabric_link {
	struct link link;
	enum link_state state;
	struct list ending; /* in one of the rail's lists */
	int failure;
	uint64_t linger_until;
	struct conn_request *request; /* until it is started */

	struct fid_ep *ep;
	struct queue *queue;
	fi_addr_t to;
	unsigned rma_posts, reads; /* under way */
	unsigned injected;	   /* since a send last completed */
	bool may_batch;

	/* If frames go through packets: */
	struct list packets, backlog; /* with the provider, and refused by it */
	struct list backlogged;
	unsigned sends; /* of both */
	uint64_t retry_at, retry_delay;
	struct post *receive;
	void *receive_to;
	size_t receive_size, received;

	struct { /* connected */
		struct queue own_queue;
		size_t receives;
	};

	struct { /* connectionless */
		struct range id;
		uint64_t remote_id;
		uint32_t numbered; /* datagrams sent */
		struct gaps gaps;
		uint64_t waited, looked_at; /* for its moves, once it is closing */
		struct address_entry *address;
		bool listed;
	};
};

static inline struct fabric *fabric_of(const struct rail *rail)
{
	return container_of(rail, struct fabric, rail);
}

static inline struct fabric_link *fabric_link_of(const struct link *link)
{
	return container_of(link, struct fabric_link, link);
}

#define CLOSE_IF_OPEN(object) ((object) ? fi_close(&(object)->fid) : 0, (object) = NULL)

/* Gives the rail a copy of @info. */
int fabric_open(struct loop *loop, const struct query *query, const struct fi_info *info,
		struct rail **rail);
/* Lowers the facts to what an endpoint can do, and sizes the packets. */
int fabric_learn_limits(struct fabric *fabric, size_t max_send, size_t max_rma);
/* Sets the rail's name to that of @endpoint. */
int fabric_read_name(struct fabric *fabric, struct fid *endpoint);
/* Whether @name is one that the provider can be given. */
int fabric_check_name(const struct fabric *fabric, const struct rail_name *name);

#endif
