/* A fabric, and the domain of one NIC. */
#pragma once

#include <rdma/fi_domain.h>

#include "../strict.h"
#include "knobs.h"
#include "profile.h"

struct fabric {
	struct fid_fabric fid;
	const struct profile *profile;
	struct knobs knobs;
	uint32_t api_version; /* that the client asked for */
	struct strict_board *board;
	unsigned users;
};

struct domain {
	struct fid_domain fid;
	struct fabric *fabric;
	const struct profile *profile;
	const struct knobs *knobs;
	struct strict_nic *nic;
	unsigned users;
	uint64_t rng;
	uint64_t busy_until; /* if the NIC has a delay_us */
	struct list endpoints;

	uint16_t vni; /* only domains with the same one reach each other */
	int mr_mode;
	bool has_hmem;
	bool optimized_mrs, mr_match_events, key_cache;
	uint64_t first_key, next_key;
	void *regions_by_key, *regions_by_descriptor, *contexts; /* trees, for tsearch */
};

int domain_open(struct fid_fabric *fid, struct fi_info *info, struct fid_domain **made,
		void *context);
bool domain_revokes_keys(const struct domain *domain);
bool domain_chance(struct domain *domain, uint64_t times, uint64_t out_of);

static inline struct domain *domain_of(struct fid *fid)
{
	return container_of(fid, struct domain, fid.fid);
}

static inline struct fabric *fabric_of(struct fid *fid)
{
	return container_of(fid, struct fabric, fid.fid);
}
