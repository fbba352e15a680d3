/* The interface between the protocol and a network. rail/fabric implements it with libfabric,
 * rail/local with shared memory, rail/socket with the control connection, and tests/sim with a
 * simulated network.
 *
 *   transport  one provider with one endpoint type; it opens rails
 *   rail       one NIC's domain and queues; it registers memory and creates links
 *   link       a connection from one of this side's rails to one of a peer's; it takes posts
 *   post       one send, receive, write or read
 *
 * Functions return 0 or a negative errno value. Every callback runs from a turn of the loop, never
 * from inside a call to this interface. */
#ifndef FABRT_RAIL_RAIL_H
#define FABRT_RAIL_RAIL_H

#include <fabrt/memory.h>
#include <poll.h>
#include <stdalign.h>
#include <string.h>

#include "runtime/loop.h"
#include "runtime/reassembly.h"
#include "runtime/tcp.h"
#include "topology/pci.h"
#include "wire/address.h"
#include "wire/handshake.h"

struct rail;
struct link;

/* ---- Memory ---- */

/* The rights of an MR. */
enum {
	MR_REMOTE_READ = FABRT_REMOTE_READ,
	MR_REMOTE_WRITE = FABRT_REMOTE_WRITE,
	MR_LOCAL_SOURCE = 1 << 8, /* this side's writes may read the memory */
	MR_LOCAL_SINK = 1 << 9,	  /* this side's reads may fill the memory */
};

/* A memory registration (MR) with one rail. */
struct mr {
	struct rail *rail;
	void *registration; /* private to the rail */
	uint64_t key;	    /* the rkey */
	uint64_t address;   /* what a peer's RMA request calls the first byte */
	bool needs_flush;   /* the device sees the NIC's writes only after rail_ops.flush */
};

/* Device memory to be registered. The CPU may be unable to access it. */
struct device_range {
	uint32_t kind; /* FABRT_MEM_* */
	int device;    /* the driver's number for the device */
	uint8_t *addr;
	size_t len;
	int dmabuf_fd;		 /* -1 if there is none */
	uint64_t dmabuf_offset;	 /* of the first byte */
	bool dmabuf_needs_flush; /* see mr.needs_flush */
	bool by_address;	 /* a provider can register the range without a dmabuf */
	bool spans_mappings;	 /* the driver has mapped the range in several parts */
};

/* ---- Posts ---- */

enum {
	POST_CONTEXT_SIZE = 8 * sizeof(void *), /* that of libfabric's struct fi_context2 */
	TRAILER_SIZE = 8,			/* see fabric/tcp_faults.h */
	LINK_SENT = 1,				/* see rail_ops.send */
};

/* The caller sets `done`, and keeps the post valid until `done` runs or the link has closed. */
struct post {
	alignas(uint64_t) unsigned char context[POST_CONTEXT_SIZE]; /* private to the rail */
	struct link *link;
	/* Runs only on success. A post that fails breaks its link and gets no callback. */
	void (*done)(struct post *post, size_t received);
	uint8_t role; /* private to the rail */
};

/* An RMA write or read. */
struct rma_request {
	struct post post;
	struct list node; /* the caller's, for queueing the request before it is posted */
	void *local;
	size_t len;
	const struct mr *mr;   /* covers `local`; needed only if caps->pins */
	uint64_t key, address; /* of the remote memory */
	bool is_write;
	bool high_pps;	 /* FABRT_HIGH_PPS */
	bool batches;	 /* the request may share the doorbell of the next one */
	bool is_checked; /* the peer has wire version 2, so the rail may check a read's trailer */
	/* If caps->abandons_reads: once this is true, the rail discards the read's further data.
	 * The request still completes. */
	const bool *is_abandoned;
	/* Set by the rail: the link has broken because this request's memory, on either side, is
	 * gone. Posting the request again would break the next link too. */
	bool has_faulted;
	struct {
		bool is_read;
		uint16_t offset;
		uint8_t bytes[TRAILER_SIZE];
	} trailer; /* private to the rail */
};

/* ---- Links ---- */

struct link_events {
	/* The link is ready for posts. The connecting side gets the accepting side's token. */
	void (*up)(void *owner, const uint8_t *token, size_t len);
	/* Runs at most once. The owner must then call close_link. */
	void (*broken)(void *owner, int status);
	/* Follows close_link. The link has been freed, and its posts no longer touch local memory.
	 * On a connected link, the peer's posts no longer touch local memory either. On a
	 * connectionless link they may, but this side's posts no longer reach remote memory. */
	void (*closed)(void *owner);
};

/* The words through which the two sides of a link share memory. peer/sharing.h says how. Each side
 * can write only its own. */
enum {
	SHARING_UNKNOWN, /* the peer's release has no mapped memory */
	SHARING_OPEN,
	SHARING_ENDED,
};

struct sharing_activity {
	_Atomic uint64_t is_busy;	/* accessing the other side's memory */
	_Atomic uint64_t written, read; /* bytes, so far */
};

struct link_sharing {
	struct sharing_activity *own; /* NULL if the link cannot share memory */
	const struct sharing_activity *remote;
	const _Atomic uint64_t *remote_state;
};

/* Each implementation's link begins with this struct. */
struct link {
	struct rail *rail;
	const struct link_events *events;
	void *owner;
	/* The peer has closed its end. The link breaks once the data that the peer sent has been
	 * received. Only the local rail can detect this. */
	bool has_ended;
	/* If the transport uses the control connection: its socket, set before start. The link may
	 * use the socket until close_link, and does not close it. */
	int control_fd;
	/* On a rail that copies frames: the one posted receive, or NULL, and its buffer. */
	struct post *receive;
	struct reassembly received;
	struct link_sharing sharing; /* set before the link is up */
};

/* A peer's request for a link, valid only during rail_events.requested. It is refused unless that
 * callback passes it to new_link. The peer may never learn of a refusal. */
struct conn_request {
	struct rail *rail;
	const uint8_t *token;
	size_t len;
};

/* ---- Rails ---- */

/* The event which confirms that a write's data is visible at the target. */
enum delivery {
	CONFIRMED_BY_COMPLETION,	    /* the write's own completion */
	CONFIRMED_BY_SEND_AFTER_POST,	    /* the arrival of a later send on the same link */
	CONFIRMED_BY_SEND_AFTER_COMPLETION, /* the same, but sent after the write has completed */
};

/* A rail's capabilities and limits. */
struct rail_caps {
	size_t max_frame; /* at least FRAME_SMALL */
	size_t receives;  /* how many to keep posted on a link; further sends wait for a receive */
	/* The most requests in one frame; 0: no limit. Where a send is almost free, short frames
	 * let the peer start on a batch while this side is still submitting the rest. */
	uint32_t max_frame_requests;
	bool reorders; /* a link's sends may overtake each other */

	size_t max_piece;   /* the longest RMA request; 0 if the rail has no RMA */
	size_t min_native;  /* a shorter segment is faster in a frame than by RMA */
	size_t base_window; /* the send window for a link's RMA requests, on a short round trip */
	size_t max_posts_in_flight; /* the most RMA requests on one link */
	/* While a link's socket is full, the target sends the data of reads ahead of all frames. */
	bool reads_delay_frames;
	bool abandons_reads; /* this side's CPU stores a read's data, and can discard it instead */
	enum delivery delivery;
	/* Registration pins pages, so it is costly, and RMA needs an MR for local memory too. */
	bool pins;
	bool reaches_devices;	/* the rail can register device memory */
	bool is_polled;		/* the rail has no fd that signals work */
	const char *why_staged; /* why a rail that pins does not reach devices, or NULL */
};

struct rail_ops {
	void (*close)(struct rail *rail);
	/* Starts accepting links and sets rail->name. A connectionless rail needs this first. */
	int (*listen)(struct rail *rail, uint16_t port);

	/* @rights are MR_* bits. register_device needs caps->reaches_devices. */
	int (*register_host)(struct rail *rail, void *addr, size_t len, uint32_t rights,
			     struct mr *mr);
	int (*register_device)(struct rail *rail, const struct device_range *range, uint32_t rights,
			       struct mr *mr);
	void (*deregister)(struct mr *mr);
	/* Optional, if caps->pins: how many bytes the process may pin in all, or SIZE_MAX. */
	size_t (*pin_limit)(void);
	/* Only if mr->needs_flush: makes the NIC read the memory, and waits up to @timeout for
	 * that. */
	int (*flush)(const struct mr *mr, uint64_t timeout);

	/* To open a link: call new_link, set the link's events and owner, post its first receives,
	 * and call start. With a @request the link accepts, and all four steps must happen inside
	 * rail_events.requested. Without a request, start connects to @to. */
	int (*new_link)(struct rail *rail, struct conn_request *request, struct link **link);
	int (*start)(struct link *link, const struct rail_name *to, const uint8_t *token,
		     size_t len);
	/* Begins to close the link. link_events.closed reports the end. */
	void (*close_link)(struct link *link);

	/* The three kinds of post. Each may return -EAGAIN, and can then be retried later. */

	/* The `done` callback of a receive must post the receive that replaces it. */
	int (*receive)(struct link *link, struct post *post, void *to, size_t size);
	/* May return LINK_SENT: the send has already completed, and `done` will not run. */
	int (*send)(struct link *link, struct post *post, const void *from, size_t len);
	/* @more is FI_MORE: the rail may delay the request until the link gets a post without
	 * @more, or is closed. */
	int (*post_rma)(struct link *link, struct rma_request *request, bool more);
	/* Optional. Returns false if the local memory of @request is gone, as after the truncation
	 * of a mapped file. The caller must then not post the request. */
	bool (*is_mapped)(const struct rma_request *request);

	/* Optional, for a link that is up: what the kernel knows about its bytes, including those
	 * of posts that have not completed. May cost a system call. Returns false if it cannot
	 * tell. */
	bool (*progress)(struct link *link, struct link_progress *progress);
	/* Optional, for a link that is up: from now on the peer may have about @bytes of frames in
	 * flight on the link. A rail whose receives are its own posts more of them, or fewer. */
	void (*expect_frames)(struct link *link, size_t bytes);

	/* For a link that can share memory. A memfd and an offset reach the peer before any frame
	 * that is sent later. pass_memory may return -EAGAIN. take_memory returns the oldest memfd,
	 * -EPROTO if there is none, or another error if it is lost. */
	int (*pass_memory)(struct link *link, int fd, uint64_t offset);
	int (*take_memory)(struct link *link, uint64_t *offset);
	/* Call just before close_link. Returns -1 if the peer will start no further access to this
	 * side's memory and is in none. Otherwise gives the caller a socket, for socket_has_ended.
	 */
	int (*end_sharing)(struct link *link);
};

struct rail_events {
	void (*requested)(void *owner, struct conn_request *request);
	/* A connection request is waiting, but the process has no fd to accept it with. */
	void (*out_of_fds)(void *owner);
	/* No peer uses the rail, and it is about to close: deregister its MRs. */
	void (*closing)(void *owner, struct rail *rail);
};

/* Each implementation's rail begins with this struct. */
struct rail {
	const struct rail_ops *ops;
	const struct rail_caps *caps;
	const struct rail_events *events;
	void *owner;
	struct list node; /* in the runtime's list of rails */
	unsigned sets;	  /* how many rail sets have the rail */
	struct subnet_ip
		address;	 /* that the rail was opened at; its family is 0 if there is none */
	unsigned index;		 /* among all of the runtime's rails */
	unsigned nic;		 /* index among the transport's NICs */
	struct rail_name name;	 /* the address that peers connect to; empty before listen */
	bool is_disabled;	 /* the rail has failed for good, and takes no links or MRs */
	struct pci_id pci;	 /* of the NIC */
	unsigned failed_flushes; /* in a row */
	size_t bytes_in_flight;	 /* of RMA requests on all of its links; maintained by src/rma */
	/* On a rail that can flush, grows whenever the NIC may have written to a device: before the
	 * callbacks for completions, errors and closed links. */
	uint64_t completions;
	uint64_t next_flush_at; /* maintained by src/mem, like failed_flushes */
	/* Statistics. The rail counts what it posts, and the layers above add the other bytes. */
	uint64_t tx_bytes, rx_bytes, posts, doorbells;
};

static inline const struct rail_ops *link_ops(const struct link *link)
{
	return link->rail->ops;
}

/* Whether the peer has closed its end of the socket, or has died. */
static inline bool socket_has_ended(int fd)
{
	return poll(&(struct pollfd){.fd = fd, .events = POLLRDHUP}, 1, 0) > 0;
}

/* A link-local address is valid only with the number of one of this host's interfaces. Replaces the
 * number in @name, which comes from a peer, with that of @rail's interface. */
static inline void rail_scope_name(const struct rail *rail, struct rail_name *name)
{
	if (!ip_is_link_local(&rail->address.ip))
		return;
	union ip ip = ip_from_bytes(name->bytes, name->len);
	ip.v6.sin6_scope_id = rail->address.ip.v6.sin6_scope_id;
	if (ip_is_link_local(&ip))
		memcpy(name->bytes, &ip, min_u64(name->len, sizeof ip));
}

/* ---- Transports ---- */

struct transport {
	struct offer offer;
	bool is_local;	   /* the transport reaches only this host, and has one rail */
	bool uses_control; /* a peer's only link is its control connection; there is one rail */
	/* One rail on a wildcard address can serve all peers of a socket that listens there. */
	bool listens_on_wildcard;
	unsigned nics; /* 0: a peer's rails use the interface of its control connection */
	/* The IP addresses of the NICs, or NULL. In place of rails, each entry has the bit of its
	 * NIC. Entry number N is the default address of NIC number N. */
	const struct rail_addresses *addresses;
	/* Opens a rail on NIC number @nic or, if `nics` is 0, at the address @host. A NIC uses
	 * @host if that is one of its addresses, and otherwise its default. Sets the rail's ops and
	 * caps. */
	int (*open)(const struct transport *transport, struct loop *loop, unsigned nic,
		    const union ip *host, struct rail **rail);
	void (*forget)(struct transport *transport); /* frees `found` */
	void *found;				     /* the results of discovery; private */
};

static inline bool transport_follows_control(const struct transport *transport)
{
	return transport->nics == 0 && !transport->uses_control;
}

/* Finds the libfabric transports that the settings allow, best first. Returns their number, which
 * is at least 1, or an error. */
int fabric_discover(const struct settings *settings, struct transport transports[MAX_OFFERS]);

#define LOCAL_PROVIDER "local"
/* Describes the local transport. Returns false if there is none, as in some simulations. */
bool local_discover(struct transport *transport);

#define SOCKET_PROVIDER "socket"
/* Describes the socket transport. Returns false if there is none, as in the simulation. */
bool socket_discover(struct transport *transport);

static inline bool wants_only_socket(const struct settings *settings)
{
	return strcmp(settings->provider, SOCKET_PROVIDER) == 0;
}

static inline bool allows_socket(const struct settings *settings)
{
	return wants_only_socket(settings) || strcmp(settings->provider, "auto") == 0;
}

static inline bool wants_only_local(const struct settings *settings)
{
	return strcmp(settings->provider, LOCAL_PROVIDER) == 0;
}

static inline bool allows_local(const struct settings *settings)
{
	return wants_only_local(settings) || strcmp(settings->provider, "auto") == 0;
}

static inline bool allows_fabric(const struct settings *settings)
{
	return !wants_only_local(settings) && !wants_only_socket(settings);
}

/* ---- Helpers for a rail that copies frames into the posted receive ---- */

/* Implements rail_ops.receive. The link has one receive at a time. */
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

#endif
