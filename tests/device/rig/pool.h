/* Memory as an application has it: allocated and reached through the real drivers' calls alone. */
#pragma once

#include <fabrt/fabrt.h>

#include "../../../examples/device/device.h"

enum kind {
	HOST,
	CUDA,
	GAUDI,
	DMABUF,
	USUAL_KINDS,
	CUDA_SECOND_DEVICE = USUAL_KINDS,
	CUDA_OWN_CONTEXT,
	CUDA_MANAGED,
	CUDA_PINNED_HOST,
	KINDS,
};

struct pool {
	enum kind kind;
	int fd;	       /* of a dmabuf */
	uint8_t *addr; /* by which fabrt knows it; NULL once it is freed */
	size_t len;
	uint8_t *bytes;	      /* where the CPU reaches it, or NULL */
	struct device device; /* of CUDA memory */
};

const char *kind_name(enum kind kind);

/* Any failure aborts. */
struct pool pool_new(enum kind kind, size_t len);
/* Does nothing if the pool is already freed. */
void pool_free(struct pool *pool);
/* These copy as an application's new kernel would: they wait for none of fabrt's copies. */
void pool_store(const struct pool *pool, size_t offset, const void *from, size_t len);
void pool_load(const struct pool *pool, size_t offset, void *to, size_t len);
/* Describes the pool. fabrt must detect the kind of memory, except for a dmabuf. */
fabrt_region_t pool_region(const struct pool *pool, uint32_t access);

/* Gives back what the drivers hold for this process, once every pool is freed. */
void pools_finish(void);
