/* Registered memory: regions, windows, and the keys with which peers access them. */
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
	/** The start of the region. A dmabuf has no address of its own, so for a dmabuf this is
	 * the address that segments use to refer to its first byte. */
	void *addr;
	size_t len;
	/** The FABRT_REMOTE_* rights of a holder of the key. 0 means local use only. */
	uint32_t access;
	uint32_t kind; /**< FABRT_MEM_* */
	/** The accelerator's ordinal, if the driver cannot tell it from the address. */
	int device;
	int dmabuf_fd; /**< With FABRT_MEM_DMABUF. The caller keeps ownership of the fd. */
	uint64_t dmabuf_offset;
	uint64_t reserved[3];
} fabrt_region_t;

/** A key gives access to a region or window. It consists of plain bytes that are the same on
 * every host, so it can be sent in a message, and needs no unpacking or freeing. Any peer of the
 * runtime that made the key can use it.
 *
 * An access fails with -EACCES if the key is wrong, has been revoked or lacks the required
 * right, and with -ERANGE if the range extends past the end of the key's memory. Either error
 * may be returned by the submitting function or reported to the callback, and the peer stays
 * connected. A refused segment changes no memory. The operation's other segments may have been
 * transferred, and so may pieces that were sent before the key was revoked. */
typedef struct {
	uint8_t bytes[48];
} fabrt_key_t;

/** Registers a region. Regions may overlap. May block while the memory is pinned. If that
 * takes long, the event loop pins it on the remaining rails, and its transfers wait until then.
 * The call itself pins on all rails if RLIMIT_MEMLOCK could make it return -ENOMEM, or if the
 * region is a dmabuf that the CPU cannot map.
 *
 * With FABRT_MEM_AUTO, fabrt finds out the kind of memory by asking the drivers that the process
 * has loaded, or only the driver that the mem_kind setting names.
 *
 * The mapping of host memory may allow less than the rights of the region or its windows, as a
 * read-only file does. The registration then logs a warning, and a peer's access that the mapping
 * does not allow fails with -EACCES. Other pieces of such a write may have landed in writable
 * pages. fabrt does not notice if mprotect takes a permission away after the registration.
 * @retval -EINVAL  The region is empty, starts at NULL, wraps around the address space, or is
 *                  not of the given kind.
 * @retval -EFAULT  Part of the region is not mapped, or is not allocated on its device.
 * @retval -ENODEV  The driver is missing or has no device. fabrt_error names its library.
 * @retval -ENOMEM  A NIC cannot pin the region, and the settings name a provider or have
 *                  rma=native. fabrt_error names the limit. With other settings, the region is
 *                  registered and its transfers are emulated. That also happens, with a warning,
 *                  if the process has no such limit and a NIC runs out of memory after the call
 *                  has returned.
 * @retval -ERANGE  The region extends past the end of its dmabuf.
 * @retval -ENOTSUP The region is a dmabuf that no rail can access and the CPU cannot map. */
FABRT_API int fabrt_register(fabrt_t *rt, const fabrt_region_t *region, fabrt_mem_t *mem);

/** Like fabrt_register, but the region uses the given list of rails instead of the list that
 * fabrt would choose. An empty list leaves the choice to fabrt. A transfer pairs the lists of
 * its local and remote regions by index, and the shorter list wraps around.
 * @retval -EINVAL The list names a rail twice, or names a rail that the runtime does not have. */
FABRT_API int fabrt_register_on(fabrt_t *rt, const fabrt_region_t *region, const uint32_t *rails,
				size_t count, fabrt_mem_t *mem);

/** Allocates and registers @p len bytes of zeroed, page-aligned host memory, and stores their
 * address in *addr. @p access has the FABRT_REMOTE_* rights of the region's key.
 *
 * It is a region like any other, but a peer on this host maps it at the first use of a key. That
 * peer's writes, reads and atomics then take one copy or one instruction, and need nothing of this
 * side's loop. A mapping must allow no more than its key, so a key is mapped only in two cases:
 *  - @p access has FABRT_REMOTE_READ without FABRT_REMOTE_WRITE, and so does the key. Only reads
 *    use the mapping.
 *  - @p access is anything else, and the key has both of those rights.
 * A peer that maps a window is trusted with the whole region. docs/mapped.md has the details.
 *
 * fabrt unmaps the memory when the region's fabrt_deregister ends, which is before its callback and
 * may be inside that call, or else in fabrt_close. The memory is a shared mapping of a memfd, and
 * keeps one fd open. So a forked child shares it, and mremap(*addr, 0, len, MREMAP_MAYMOVE) makes a
 * second mapping, which stays valid until the caller unmaps it.
 * @retval -EINVAL @p len is 0.
 * @retval -ENOMEM The address space has no room, or a NIC cannot pin the memory, as for
 *                 fabrt_register.
 * @retval -EMFILE The process has no free fd.
 * @retval -EFBIG  @p len exceeds RLIMIT_FSIZE. */
FABRT_API int fabrt_alloc(fabrt_t *rt, size_t len, uint32_t access, void **addr, fabrt_mem_t *mem);

/** Creates a window: a part of the region or window @p of, with its own key and its own rights.
 * The rights may exceed those of @p of. Nothing is pinned, so a window is cheap enough to create
 * for a single request. Release a window with fabrt_deregister.
 * @retval -ERANGE The window extends past the end of @p of. */
FABRT_API int fabrt_window(fabrt_t *rt, fabrt_mem_t of, uint64_t offset, size_t len,
			   uint32_t access, fabrt_mem_t *window);

/** Stores the key of a region or window in *key. */
FABRT_API int fabrt_key(fabrt_t *rt, fabrt_mem_t mem, fabrt_key_t *key);

/** Deregisters a region or window. Revokes its key and the keys of its windows, and waits for
 * local operations that use the memory. The handle and the handles of those windows become stale
 * immediately. After the callback, nothing accesses the memory through them.
 *
 * A peer that holds the key and has stopped responding can delay the callback until the peer is
 * dropped. A deregister of a valid handle is never refused, and never times out. After a
 * FABRT_EVENT_PEER_DOWN with in_doubt set, only deregistering the whole region, not a window,
 * ends that peer's access. A window on memory from fabrt_alloc waits instead: its callback runs
 * when that peer has left the memory or died, or when the region is deregistered. */
FABRT_API int fabrt_deregister(fabrt_t *rt, fabrt_mem_t mem, const fabrt_op_t *op);

#ifdef __cplusplus
}
#endif
#endif
