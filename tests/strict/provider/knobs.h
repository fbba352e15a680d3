/* The STRICT_ environment variables. Each fi_getinfo and fi_fabric reads them again. */
#pragma once

#include "base.h"
#include <netinet/in.h>

struct knobs {
	unsigned nics;
	size_t queue;
	size_t efa_tx_queue; /* FI_EFA_TX_QUEUE_SIZE */
	size_t max_cq;	     /* entries */
	size_t cq_memory;    /* the bytes that one NIC's CQs may pin */
	uint16_t vni;	     /* the first of SLINGSHOT_VNIS */
	uint64_t seed;
	uint64_t eagain_percent;
	uint64_t errors_per_million;
	uint64_t give_up; /* these three in nanoseconds */
	uint64_t jitter;
	uint64_t linger;
	bool emulated_rma;
	bool hmem;	      /* profiles with RMA offer FI_HMEM */
	bool imports_dmabuf;  /* without FI_HMEM, the NIC's driver can still import a dmabuf */
	bool lacks_sdks;      /* libfabric was built without CUDA and SynapseAI */
	bool refuses_devices; /* registering device memory or a dmabuf fails */
	bool lacks_p2p;	      /* the host has no path from the NIC to a GPU */
	bool obeys_memlock;   /* RLIMIT_MEMLOCK bounds what the process registers */
	/* Read-only pages get no MR for writing. Using an MR of unmapped pages is a violation. */
	bool watches_mappings;
	const char *board; /* valid until the environment changes */
};

struct knobs knobs_read(void);
/* Reads STRICT_PCI, such as "0000:10:00.0,0000:20:00.0". A NIC beyond that list is on no known
 * bus. */
struct fi_bus_attr knobs_bus(unsigned nic);
/* A connected NIC's port. STRICT_PORTS has a letter for each NIC: i for InfiniBand, which is the
 * default, or e for Ethernet. A capital letter means that the port has no IP address. */
struct port {
	bool is_ethernet, has_ip;
};
struct port knobs_port(unsigned nic);
/* A connected NIC's IPv4 address. With STRICT_NETWORKS=21, NIC 0 has 127.2.0.H and NIC 1 has
 * 127.1.0.H, where H is STRICT_HOST. Such a NIC has no IPv6 address, and reaches only the
 * addresses of its own network. */
in_addr_t knobs_address(unsigned nic);
