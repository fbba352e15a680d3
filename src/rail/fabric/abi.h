/* Parts of libfabric's ABI that the headers of 1.17, the oldest supported version, lack. The
 * library that is loaded at run time may be newer than the headers that fabrt was built with.
 * Each comment gives libfabric's own name and the version that introduced it. */
#ifndef FABRT_RAIL_FABRIC_ABI_H
#define FABRT_RAIL_FABRIC_ABI_H

#include <rdma/fi_domain.h>

enum {
	/* For fi_getopt and fi_setopt. */
	ABI_OPT_CUDA_API_PERMITTED = 10,	     /* FI_OPT_CUDA_API_PERMITTED, 1.18 */
	ABI_OPT_MAX_MSG_SIZE = 12,		     /* FI_OPT_MAX_MSG_SIZE, 1.22 */
	ABI_OPT_MAX_RMA_SIZE = 14,		     /* FI_OPT_MAX_RMA_SIZE, 1.22 */
	ABI_EFA_EMULATED_READ = -(0xefa << 16) + 1,  /* FI_OPT_EFA_EMULATED_READ, 1.18 */
	ABI_EFA_EMULATED_WRITE = -(0xefa << 16) + 2, /* FI_OPT_EFA_EMULATED_WRITE, 1.18 */

	/* For fi_control. */
	ABI_GET_FD = FI_EXPORT_FID + 1,		      /* FI_GET_FD, 2.2 */
	ABI_CXI_MR_MATCH_EVENTS = -(0xccc << 16) + 3, /* FI_OPT_CXI_SET_MR_MATCH_EVENTS, 1.21 */
	ABI_CXI_OPTIMIZED_MRS = -(0xccc << 16) + 5,   /* FI_OPT_CXI_SET_OPTIMIZED_MRS, 1.21 */
	ABI_CXI_PROV_KEY_CACHE = -(0xccc << 16) + 7,  /* FI_OPT_CXI_SET_PROV_KEY_CACHE, 1.21 */
};

#define ABI_EFA_WR_HIGH_PPS (UINT64_C(1) << 60) /* FI_EFA_WR_HIGH_PPS, 2.6 */
#define ABI_MR_DMABUF (UINT64_C(1) << 40)	/* FI_MR_DMABUF, 1.20 */
#define ABI_MR_NOCACHE (UINT64_C(1) << 60)	/* OFI_MR_NOCACHE, private, before 1.17 */

/* struct fi_mr_dmabuf, 1.20 */
struct abi_mr_dmabuf {
	int fd;
	uint64_t offset;
	size_t len;
	uintptr_t base_addr; /* the address of the dmabuf's first byte */
};

/* The start of struct cxip_nic_attr, 1.21, which is the prov_attr of a cxi NIC. */
struct abi_cxi_nic_attr {
	uint32_t version;
	unsigned address, default_service, default_vni;
};

/* struct cxi_auth_key, 1.21 */
struct abi_cxi_auth_key {
	uint32_t service;
	uint16_t vni;
};

/* With zeroed room for the fields that libfabric has added since 1.19, and may read. */
struct abi_mr_attr {
	struct fi_mr_attr attr;
	uint64_t newer_fields[8];
};

/* With room for src_addr, which libfabric writes from 1.20. */
struct abi_cq_err_entry {
	struct fi_cq_err_entry entry;
	uint64_t newer_fields[2];
};

#endif
