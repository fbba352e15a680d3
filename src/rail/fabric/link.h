/* The part of a link that both endpoint types have, and the operations that are posted on it. */
#ifndef FABRT_RAIL_FABRIC_LINK_H
#define FABRT_RAIL_FABRIC_LINK_H

#include "rail/fabric/fabric.h"

/* The values of post->role. */
enum role {
	ROLE_RECEIVE, /* of a frame, in place */
	ROLE_SEND,    /* likewise */
	ROLE_RMA,
	ROLE_PACKET_IN,
	ROLE_PACKET_OUT
};

/* An endpoint's transmit queue. */
struct tx_queue {
	size_t posts, size;
	bool needs_doorbell; /* the last post had FI_MORE */
	bool last_post_failed;
};

/* The rkey of the table of trailers. Every other rkey has its top bit clear. */
#define TRAILER_RKEY (UINT64_C(1) << 63)

/* The state of tcp_faults.c. */
struct link_faults {
	struct timer timer; /* runs while reads with trailers are outstanding */
	unsigned next_offset;
	bool has_read;	 /* a read has completed since the timer last fired */
	bool is_testing; /* @test, the read of a trailer alone, is outstanding */
	bool is_suspect; /* bytes have arrived since @test was posted, but no read has completed */
	uint64_t received; /* by the socket, when @test was posted */
	struct rma_request test;
};

/* A link passes through these states in order. */
enum fabric_link_state {
	LINK_OPEN,
	LINK_LINGERING, /* its owner has closed it, but its last frames may still be sent */
	LINK_SHUTTING,	/* until it no longer uses its owner's memory, and has said so */
	LINK_RELEASED	/* it has no owner, and only waits for its packets */
};

struct fabric_link {
	struct link link;
	enum fabric_link_state state;
	struct list node; /* in one of the rail's lists of links that are ending */
	int failure;	  /* the first error, or 0 */
	bool is_corrupt;  /* later completions may come from a damaged stream, and are dropped */
	uint64_t linger_until;

	struct resolution *resolution; /* while rdma_cm.c resolves the destination; or NULL */
	struct fid_ep *ep;
	struct tx_queue *queue;
	fi_addr_t to;
	unsigned rma_posts, reads; /* outstanding; the first count includes the second */
	unsigned injected;	   /* since the last completion of a send */
	bool may_batch;		   /* allows FI_MORE, and several RMA posts at once */
	struct link_faults faults;

	/* Only if frames are copied through packets: */
	struct list packets;	/* posted on the endpoint */
	struct list backlog;	/* sends that the provider has not yet taken */
	struct list backlogged; /* node in the rail's packets.backlogged */
	unsigned receives;	/* posted on the link's own endpoint; each reserves a CQ entry */
	unsigned wanted_receives;
	unsigned sends;	   /* posted, or in the backlog */
	uint64_t refusals; /* in a row, of the first send in the backlog */
	uint64_t retry_at;
};

static inline struct fabric_link *fabric_link_of(const struct link *link)
{
	return container_of(link, struct fabric_link, link);
}

/* @link must be zeroed. */
void fabric_link_init(struct fabric_link *link, struct rail *rail, struct tx_queue *queue);
/* Records the link's first failure. Its owner is told after the frames that have arrived. */
void fabric_link_break(struct fabric_link *link, int status);

/* The caller sets post->role. */
int post_receive(struct fid_ep *ep, struct post *post, struct iovec to, void *descriptor);
int post_send(struct fabric_link *link, struct post *post, struct iovec from, void *descriptor);
/* Accounts for a send or RMA post that has completed, with or without success. */
void post_completed(struct fabric *fabric, struct fabric_link *link, const struct post *post);

/* As in struct rail_ops. */
int post_receive_in_place(struct link *link, struct post *post, void *to, size_t size);
int post_send_in_place(struct link *link, struct post *post, const void *from, size_t len);
int post_rma(struct link *link, struct rma_request *request, bool more);

#endif
