/* What fi_getinfo lists. */
#pragma once

#include "loopback.h"
#include "profile.h"

int info_list(const struct profile *profile, uint64_t flags, const struct fi_info *hints,
	      struct fi_info **list);
struct fi_info *info_copy(const struct fi_info *info);
/* Returns the number of the NIC that an entry describes, or -1. */
int info_nic(const struct profile *profile, const struct fi_info *info);

enum {
	FIRST_SERVICE = 40, /* the CXI service of NIC 0. Each NIC has its own. */
};

/* The prov_attr of a cxi NIC. */
struct cxi_nic_attr {
	uint32_t version;
	unsigned address, default_service, default_vni;
};

struct fid_nic *nic_copy(const struct fid_nic *from);
