/* What each kind of hardware offers and demands. Other code tests a field, never a name. */
#pragma once

#include "base.h"

enum {
	CM_DATA_SIZE = 56,
};

struct profile {
	const char *name;
	const char *provider;
	const char *fabric;
	const char *device; /* the NIC's number is appended */
	const char *domain_suffix;
	const char *sibling; /* the provider's other fabric, which is listed first */
	size_t address_size;
	size_t max_send;
	size_t inline_size; /* the CPU copies a write from host memory up to this size */
	size_t max_rma;	    /* 0: no RMA */

	uint64_t mode;
	uint64_t mode_for_rma;
	int mr_mode;
	int mr_mode_if_offered;
	uint64_t order;
	uint64_t order_if_asked;

	enum fi_ep_type endpoint;
	bool has_wait_fd;
	bool has_efa_options;  /* these include flag bit 60 */
	bool has_cxi_controls; /* and VNIs */
	/* A CQ that fails to open leaks the fds of its wait object. Before libfabric 1.19, each
	 * endpoint also takes credits from its CQ. */
	bool has_verbs_cq;
	/* Without peer-to-peer, CUDA memory still registers, but the NIC does not know the key. */
	bool invents_cuda_keys;
	/* Registering CUDA memory asks the driver for the mapping at its address, and maps only
	 * that. */
	bool maps_one_mapping;
	bool confirms_delivery;
	bool refuses_delivery_hint;
	bool closed_keys_work;
	bool target_must_know_initiator;
	bool loses_batch_before_handshake;
	/* The batch is lost, or keeps a spin lock that the next read of the CQ waits for. */
	bool loses_batch_that_overflows;
	/* The transmit queue is shorter than reported, by own_packets and FI_EFA_TX_QUEUE_SIZE. */
	bool hides_slots;
};

/* Both return NULL if there is none. */
const struct profile *profile_named(const char *name);
const struct profile *profile_of_fabric(const char *fabric);

static inline bool profile_is_connected(const struct profile *profile)
{
	return profile->endpoint == FI_EP_MSG;
}
