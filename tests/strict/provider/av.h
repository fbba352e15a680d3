/* An address vector. No index is used twice, so a stale index is detected. */
#pragma once

#include "domain.h"
#include "loopback.h"
#include "stream.h"

struct peer {
	struct address address;
	unsigned posts; /* posts to this peer that have not ended */
	bool has_answered;
	bool removed;
};

struct av {
	struct fid_av fid;
	struct domain *domain;
	struct peer *peers;
	size_t count;
	unsigned users;
};

int av_open(struct fid_domain *fid, struct fi_av_attr *attr, struct fid_av **made, void *context);
/* The result is valid until the next insertion. */
struct peer *av_peer(const struct av *av, fi_addr_t index);
/* Returns the latest entry for the address, removed or not, or NULL. */
const struct peer *av_find(const struct av *av, struct address address);

bool address_equal(struct address a, struct address b);
union ip address_ip(struct address address);

static inline struct av *av_of(struct fid *fid)
{
	return container_of(fid, struct av, fid.fid);
}
