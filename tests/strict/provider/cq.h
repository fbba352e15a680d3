/* A completion queue. Its entries are the posts that have ended. */
#pragma once

#include "domain.h"
#include "post.h"

struct cq {
	struct fid_cq fid;
	struct domain *domain;
	struct poller poller;
	struct list entries;
	size_t count, size;
	size_t credits; /* that no endpoint has taken. At 0, nothing can be sent. */
	unsigned users;
};

int cq_open(struct fid_domain *fid, struct fi_cq_attr *attr, struct fid_cq **made, void *context);
void cq_add(struct cq *cq, struct post *post);
/* Call this when an endpoint closes. Its entries can still be read, as on hardware. */
void cq_outlive(struct cq *cq, const struct endpoint *endpoint);

static inline struct cq *cq_of(struct fid *fid)
{
	return container_of(fid, struct cq, fid.fid);
}
