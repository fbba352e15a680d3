/* What fi_getinfo lists. */
#pragma once

#include "loopback.h"
#include "profile.h"

int info_list(const struct profile *profile, uint64_t flags, const struct fi_info *hints,
	      struct fi_info **list);
struct fi_info *info_copy(const struct fi_info *info);
/* Returns the number of the NIC that an entry describes, or -1. */
int info_nic(const struct profile *profile, const struct fi_info *info);

struct fid_nic *nic_describe(const char *device, struct fi_bus_attr bus);
