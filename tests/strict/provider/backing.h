/* The memory behind an MR: host pages, a stand-in device's memory, or a client's dmabuf. */
#pragma once

#include "domain.h"

/* Copied from libfabric 1.20, because the installed headers may be older. */
#define MR_DMABUF (UINT64_C(1) << 40)

struct mr_dmabuf {
	int fd;
	uint64_t offset;
	size_t len;
	uint8_t *base_addr;
};

struct backing {
	uintptr_t name; /* the address by which posts and peers know the first byte */
	size_t len;
	uint8_t *bytes; /* for device memory, only the bus_ functions can use this */
	bool on_device;
	bool passes_for_host; /* a dmabuf that was registered as FI_HMEM_SYSTEM */
	void *mapping;	      /* of a dmabuf, and NULL otherwise */
	size_t mapped;
	struct pages *pages; /* of host memory, and NULL otherwise */
};

/* Returns 0 or the error of the registration. */
int backing_open(const struct domain *domain, const struct fi_mr_attr *attr, uint64_t flags,
		 struct backing *backing);
void backing_close(const struct backing *backing);
