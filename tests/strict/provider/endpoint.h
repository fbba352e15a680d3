/* An endpoint, connected or not. */
#pragma once

#include <rdma/fi_endpoint.h>
#include <rdma/fi_rma.h>

#include "domain.h"
#include "post.h"

struct queue {
	struct list held; /* posts that wait for the doorbell */
	size_t held_count;
	size_t used; /* posts whose completion has not been read */
	size_t size;
};

enum link_state {
	LINK_NEW,
	LINK_REQUESTED, /* opened for a connection request, and not accepted yet */
	LINK_DIALING,
	LINK_UP,
	LINK_DOWN,
};

struct endpoint {
	struct fid_ep fid;
	struct list node;
	struct domain *domain;
	struct cq *cq;
	uint64_t caps, order;
	size_t inline_size;
	int p2p; /* FI_OPT_FI_HMEM_P2P */
	bool enabled;
	unsigned regions; /* MRs that are bound to the endpoint */
	struct queue tx, rx;
	size_t cq_credits; /* that the endpoint takes, if its CQ has as many left */
	struct list receives;
	bool starved; /* a message has waited for a receive */
	struct list connections;

	/* Connectionless only. */
	struct av *av;
	struct address address;
	struct watch listener;

	/* Connected only. */
	struct eq *eq;
	enum link_state state;
	int requester; /* the socket, in LINK_REQUESTED */
	struct stream dial;
};

int endpoint_open(struct fid_domain *fid, struct fi_info *info, struct fid_ep **made,
		  void *context);
/* Implements fi_getname. */
int give_name(void *to, size_t *room, const void *name, size_t size);
/* Implements fi_getopt, also for a passive endpoint. */
int give_option(const struct fabric *fabric, int level, int name, void *value, size_t *size);

/* The calls that post. */
extern struct fi_ops_msg *const message_calls;
extern struct fi_ops_rma *const rma_calls;

static inline struct endpoint *endpoint_of(struct fid *fid)
{
	return container_of(fid, struct endpoint, fid.fid);
}
