/* A rail over libfabric. The files of this folder call only downward, in this order:
 *
 *   discovery.c                    chooses providers, and opens rails
 *   nics.c                         chooses a provider's NICs
 *   connected.c, connectionless.c  implement struct rail_ops for FI_EP_MSG and for FI_EP_RDM
 *   progress.c                     reads completions, and ends links
 *   fabric.c                       opens the domain and the completion queue
 *   packets.c, tcp_faults.c        copy frames through registered buffers; check reads on tcp
 *   loopback.c                     flushes the NIC's writes to a device
 *   rdma_cm.c                      resolves the address of a peer's NIC
 *   link.c, memory.c               post on an endpoint; register memory
 *   av.c, tcp_guard.c, location.c  the address vector; the tcp provider's port; a NIC's PCI address
 *   provider.c, tcp_sockets.c      the table of providers; finding the tcp provider's sockets
 *   interfaces.c                   the kernel's subnets and routes
 *
 * The shared code reaches the two endpoint types through struct endpoint_ops. */
#ifndef FABRT_RAIL_FABRIC_FABRIC_H
#define FABRT_RAIL_FABRIC_FABRIC_H

#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>

#include "rail/fabric/provider.h"

struct fabric;
struct fabric_link;
struct loopback;
struct packet;

enum {
	LINK_RECEIVES = 16,    /* of a connected link, unless expect_frames asks for more */
	SHARED_RECEIVES = 128, /* further sends wait in the provider, or in the sender's NIC */
};

struct endpoint_ops {
	/* Makes a closing link stop using its owner's memory. Called on each turn until it returns
	 * true, which means that it has. */
	bool (*shut)(struct fabric_link *link);
	/* Frees the link. If the provider still has some of its packets, this may keep the link
	 * instead, and is called again after each of their completions. */
	void (*release)(struct fabric_link *link);
	/* Optional. Called before broken links are reported, to find out why they have broken. */
	void (*explain_breaks)(struct fabric *fabric);
	/* Copies as much of the @rest of a frame as fits into @packet, and returns that length. */
	size_t (*fill_packet)(struct fabric_link *link, struct packet *packet, const void *rest,
			      size_t len);
	/* Handles a received packet. @link is NULL if it came from the shared endpoint. */
	void (*handle_packet)(struct fabric *fabric, struct fabric_link *link, const uint8_t *bytes,
			      size_t len);
};

/* The part of a rail that both endpoint types have. It is the first member of their structs. */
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
	struct fid_eq *eq; /* a connectionless rail has one only if its provider needs it */
	/* Unless NULL, the links report to this queue and only the listener to `eq`, and cq_watch
	 * has this queue's fd. A completion queue with an fd of its own would cost two system calls
	 * for each wake-up. And if links shared `eq`, each of their frames would signal both fds.
	 */
	struct fid_eq *link_eq;
	/* The FI_EP_RDM endpoint that all links use, while it is open. NULL on a connected rail. */
	struct fid_ep *shared_ep;
	/* Each post reserves an entry, since nothing else stops a NIC from overrunning the queue.
	 */
	size_t cq_size, cq_reserved;
	uint64_t write_flags, high_pps_flag;
	bool has_hmem; /* the domain has FI_HMEM */
	struct list registrations;
	struct loopback *loopback; /* NULL until device memory needs a flush */
	struct fid_mr *trailer_mr; /* only on a connected tcp rail: see tcp_faults.h */

	struct poller poller;
	struct watch cq_watch;
	unsigned open_links; /* that their owners have not closed */
	uint64_t idle_polls; /* timed polls since the rail was last busy */
	struct list broken;  /* links whose owners await the broken event */
	struct list closing; /* links that may still use their owners' memory */
	struct list closed;  /* links whose owners await the closed event */

	struct {
		size_t size;
		struct list slabs, free;
		struct list unposted;	/* shared receives that the provider has refused */
		struct list backlogged; /* links with sends that the provider has refused */
	} packets;
};

static inline struct fabric *fabric_of(const struct rail *rail)
{
	return container_of(rail, struct fabric, rail);
}

#define CLOSE_IF_OPEN(object) ((object) ? fi_close(&(object)->fid) : 0, (object) = NULL)

/* These open a rail on a copy of @info. */
int connected_rail_open(struct loop *loop, const struct query *query, const struct fi_info *info,
			struct rail **opened);
int connectionless_rail_open(struct loop *loop, const struct query *query,
			     const struct fi_info *info, struct rail **opened);

/* Opens the domain and completion queue of a zeroed @fabric. Call fabric_close even on failure. */
int fabric_open(struct fabric *fabric, struct loop *loop, const struct query *query,
		const struct fi_info *info);
/* Opens the completion queue. fabric_open does that too. */
int fabric_open_cq(struct fabric *fabric);
/* Call after closing every endpoint. Does not use the loop, which may be gone. */
void fabric_close(struct fabric *fabric);

/* Lowers the rail's capabilities to an endpoint's limits, and sets the size of packets. */
int fabric_set_limits(struct fabric *fabric, size_t max_send, size_t max_rma);
/* Calls @open_endpoint with an fi_info whose source address has @port. */
int fabric_listen(struct fabric *fabric, uint16_t port,
		  int (*open_endpoint)(struct fabric *fabric, struct fi_info *info));
/* The fd that the provider's next socket will probably get, or -1. See tcp_sockets.h. */
int fabric_next_fd(const struct fabric *fabric);
/* Sets the rail's name to the address of @endpoint. */
int fabric_read_name(struct fabric *fabric, struct fid *endpoint);
/* Fails unless @name, which comes from a peer, has the format of this rail's addresses. */
int fabric_check_name(const struct fabric *fabric, const struct rail_name *name);

#endif
