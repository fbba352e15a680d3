/* Registrations, and the only code that touches the buffers of a client. */
#pragma once

#include "backing.h"
#include "endpoint.h"

struct region {
	struct fid_mr fid;
	struct domain *domain;
	struct endpoint *endpoint; /* under FI_MR_ENDPOINT */
	struct backing backing;
	uint64_t access;
	uint64_t key;
	bool enabled;
};

int region_register(struct fid *fid, const void *base, size_t len, uint64_t access, uint64_t offset,
		    uint64_t key, uint64_t flags, struct fid_mr **made, void *context);
int region_register_attr(struct fid *fid, const struct fi_mr_attr *attr, uint64_t flags,
			 struct fid_mr **made);

/* The local side of a post, checked against its descriptor. */
struct buffer buffer_local(const struct endpoint *endpoint, struct iovec span, void *descriptor,
			   uint64_t access);
/* The memory that an arriving write or read names. Returns false if its key has been closed. */
bool buffer_remote(const struct endpoint *endpoint, const struct header *request,
		   struct buffer *buffer);
void buffer_check_registered(const struct domain *domain, const struct buffer *buffer);

void buffer_read(const struct domain *domain, const struct buffer *buffer, void *to);
void buffer_write(const struct domain *domain, const struct buffer *buffer, const void *from,
		  size_t len);
