/* libfabric's providers: what fi_getinfo omits or misreports about each, and how to ask for one. */
#ifndef FABRT_RAIL_FABRIC_PROVIDER_H
#define FABRT_RAIL_FABRIC_PROVIDER_H

#include <rdma/fabric.h>

#include "rail/rail.h"

/* A row of the provider table. Other code tests a field, never a provider's name. */
struct provider {
	const char *name;      /* as in the provider setting; NULL in the rows for unknown ones */
	const char *base_name; /* if @name is really a fabric, the provider that has that fabric */
	struct rail_caps caps; /* a rail lowers the sizes to what its NIC reports */
	uint64_t fi_caps;      /* to ask for, besides FI_MSG and FI_RMA */
	const char *refusal;   /* why fabrt cannot use the provider, or NULL */
	/* What to add to the message if the provider calls an endpoint invalid, or NULL. */
	const char *invalid_endpoint_advice;

	bool connectionless; /* FI_EP_RDM, not FI_EP_MSG */
	bool automatic;	     /* provider=auto may choose this row */
	/* If the provider has IP addresses, it works on any interface, and so by default uses that
	 * of a peer's control connection. */
	bool follows_control;
	/* The provider connects through librdmacm, which on Ethernet needs an IP address. */
	bool uses_rdma_cm;
	/* The provider takes a virtual network identifier in its domain's authorization key. */
	bool has_vni;
	/* The provider runs on kernel sockets and accepts any connection: see tcp_guard.h. */
	bool uses_sockets;
	/* Sends need no memory descriptor and there is no doorbell, so frames need no packets. */
	bool sends_in_place;
	/* The queues grow, so they cannot overrun. A post to a stopped peer may never complete. */
	bool queues_are_elastic;
	/* Endpoints in one process use each other's memory, even after one of them has closed. */
	bool shares_mappings;
	/* Only a blocking read clears a queue's wait fd, so the loop cannot use it. */
	bool wait_fd_stays_ready;
	/* The provider's own packets take slots of the transmit queue, so it may refuse a post for
	 * which the rail has counted room. */
	bool sends_own_packets;
	/* The provider rings the doorbell for every post, even one with FI_MORE. */
	bool ignores_more;
	/* The address vector drops unused addresses only while it holds more than this many. */
	unsigned addresses_kept;
	/* Unless 0, a frame is split into sends of at most this size. They must arrive in order. */
	size_t max_send;
	/* An environment variable that shortens the transmit queue unreported, or NULL. */
	const char *tx_size_variable;
	/* Unless 0, the most slots to ask for in each of an endpoint's queues. */
	size_t max_queue_size;

	/* Endpoint options that report whether the provider emulates RMA with the CPU, or 0. */
	int emulates_read_option, emulates_write_option;
	/* Domain controls to turn off, or 0. */
	int controls_to_disable[3];
	/* The provider aborts the process if it has no event queue for an internal error. */
	bool needs_event_queue;
	/* Given a dmabuf, the provider registers the accompanying address as host memory. */
	bool ignores_dmabuf;
	/* Even without FI_HMEM, the provider registers a dmabuf as FI_HMEM_SYSTEM. */
	bool takes_plain_dmabuf;
	/* Given device memory of several mappings, the provider maps only the first, and succeeds.
	 */
	bool maps_one_mapping;
	/* Registers past libfabric's MR cache, in which a closed MR stays pinned and reachable. */
	uint64_t uncached_flag;
	/* The flag for a high_pps write, and the libfabric version that introduced it. In other
	 * providers and older versions, the same bit has other meanings. */
	uint64_t high_pps_flag;
	uint32_t high_pps_from;

	/* From this version, the fd of an event queue also signals the data of the endpoints that
	 * are bound to it, and fi_trywait accepts a completion queue that has no wait object. */
	uint32_t eq_signals_data_from;
	/* Before this version, fi_endpoint blocks until it has resolved the destination. */
	uint32_t resolves_in_background_from;
	/* Before this version, each endpoint takes its whole receive queue's size from the credits
	 * of the completion queue. Once those are gone, no endpoint can send. */
	uint32_t shares_cq_from;
	/* Before this version, closing an endpoint while a read's data is arriving frees the read
	 * twice. That corrupts the completion queue, which the rail's other links share. */
	uint32_t closes_mid_read_from;
	/* From this version, the provider leaks the fd of a connection that sends only the header
	 * of a connection request. */
	uint32_t leaks_header_only_from;
	int request_header_size;
	/* Before this version, a full frame is not sent eagerly unless this variable says so. */
	uint32_t frames_are_eager_from;
	const char *eager_size_variable;
	/* Unless this variable is on, the provider uses freed memory if a connection closes with a
	 * message unread. */
	const char *shared_receives_variable;
};

/* Returns the rows in order of preference, and NULL after the last. */
const struct provider *provider_at(size_t index);
/* How many bytes a new connection must have sent before the provider can safely read from it. */
int provider_min_request_size(const struct provider *provider);
/* Returns the number in a provider's environment variable, or 0 if it is unset or @name is NULL. */
size_t provider_variable(const char *name);
/* Returns whether libfabric reads a boolean environment variable as true. */
bool provider_variable_is_on(const char *name);
/* Writes the version of the loaded libfabric, such as "1.17". */
void provider_library_version(char *text, size_t size);

struct query {
	const struct provider *provider;
	const char *name; /* libfabric's name for the provider */
	bool wants_rma, wants_devices;
};

/* Calls fi_getinfo for the local address @host, or for any address if @host is NULL. Returns
 * -ENODEV if nothing matches. Free @list with fi_freeinfo. */
int provider_query(const struct query *query, const union ip *host, struct fi_info **list);

static inline bool info_uses_ip(const struct fi_info *info)
{
	return info->addr_format == FI_SOCKADDR_IN || info->addr_format == FI_SOCKADDR_IN6 ||
	       info->addr_format == FI_SOCKADDR;
}

static inline bool info_has_ip(const struct fi_info *info)
{
	return info_uses_ip(info) && info->src_addr;
}

/* Translates the result of a libfabric call into 0 or a negative errno value. */
int fabric_status(ssize_t rc);
/* Like fail(), for a libfabric call that returned @rc: "libfabric cannot @action: ...".
 * Providers often report a lack of fds or memory as a vague error, and then errno gives the cause.
 * So clear errno before a call that may open an fd. */
int fabric_fail(ssize_t rc, const char *action);

#endif
