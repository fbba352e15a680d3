/* Regions, windows and the keys that let peers reach them. */
#ifndef FABRT_MEMORY_H
#define FABRT_MEMORY_H

#include <fabrt/op.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
	FABRT_MEM_AUTO,
	FABRT_MEM_HOST,
	FABRT_MEM_CUDA,
	FABRT_MEM_GAUDI,
	FABRT_MEM_DMABUF,
};

enum {
	FABRT_REMOTE_READ = 1 << 0,
	FABRT_REMOTE_WRITE = 1 << 1,
	FABRT_REMOTE_ATOMIC = 1 << 2,
};

typedef struct fabrt_region {
	void *addr; /**< For a dmabuf, the address by which segments name its first byte. */
	size_t len;
	uint32_t access; /**< What a holder of the key may do; 0: local use only. */
	uint32_t kind;	 /**< FABRT_MEM_* */
	int device;	 /**< The accelerator's ordinal, where the address does not tell. */
	int dmabuf_fd;	 /**< With FABRT_MEM_DMABUF; stays the caller's. */
	uint64_t dmabuf_offset;
	uint64_t reserved[3];
} fabrt_region_t;

/** Plain bytes, the same on every host: put it in a message. Nothing to unpack or free. Good for
 * any peer of the runtime that made it.
 *
 * A key that is wrong, revoked or lacks the right gets -EACCES; a range past its end -ERANGE.
 * Either may come from the call or in the callback, and leaves the peer connected. The refused
 * segment changes no byte; others, or pieces sent before a revoke, may have. */
typedef struct {
	uint8_t bytes[48];
} fabrt_key_t;

/** Registers a region. Regions may overlap. May block, to pin. FABRT_MEM_AUTO asks the drivers that
 * the process has loaded, or the one that the mem_kind setting names, whose memory it is.
 * @retval -EINVAL  It is empty, at NULL, wraps around, or is not of the kind that it names.
 * @retval -EFAULT  Part of it is not mapped, or not allocated on its device.
 * @retval -ENODEV  The driver is missing, or has no device; fabrt_error names its library.
 * @retval -ENOMEM  A NIC cannot pin it; fabrt_error names the limit.
 * @retval -ERANGE  It reaches past the end of its dmabuf.
 * @retval -ENOTSUP It is a dmabuf that no rail reaches and the CPU cannot map. */
FABRT_API int fabrt_register(fabrt_t *rt, const fabrt_region_t *region, fabrt_mem_t *mem);

/** Like fabrt_register, with the region's own list of rails in place of the one that fabrt would
 * choose. A transfer pairs the lists of its two regions by index, and the shorter starts over. An
 * empty list leaves the choice to fabrt.
 * @retval -EINVAL The list has a rail twice, or one that the runtime lacks. */
FABRT_API int fabrt_register_on(fabrt_t *rt, const fabrt_region_t *region, const uint32_t *rails,
				size_t count, fabrt_mem_t *mem);

/** Part of a region or window, with a key of its own, for one request. Its rights are its own too,
 * and may exceed those of @p of. Cheap: nothing is pinned. End it with fabrt_deregister.
 * @retval -ERANGE It reaches past the end of @p of. */
FABRT_API int fabrt_window(fabrt_t *rt, fabrt_mem_t of, uint64_t offset, size_t len,
			   uint32_t access, fabrt_mem_t *window);

/** Gives the key of a region or window. */
FABRT_API int fabrt_key(fabrt_t *rt, fabrt_mem_t mem, fabrt_key_t *key);

/** Revokes the key, and its windows', and waits for local operations on it. Those handles are
 * stale at once; after the callback nothing touches the memory through them. A silent holder of the
 * key can delay that until it is dropped. Never refused for a live handle, and never times out.
 * After a FABRT_EVENT_PEER_DOWN that is in_doubt, only a whole region's shuts that peer out. */
FABRT_API int fabrt_deregister(fabrt_t *rt, fabrt_mem_t mem, const fabrt_op_t *op);

#ifdef __cplusplus
}
#endif
#endif
