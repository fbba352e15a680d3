/* Writes, reads and atomics on a peer's memory.
 *
 * Writes and reads are unordered but for FABRT_FENCE. A write is done when the target can see it, a
 * read when the caller can; on a device, that means work launched afterwards. A local address is
 * looked up among the registered regions, and in none it is host memory: so device memory must be
 * registered, and a dmabuf named in a mem field. fabrt_deregister waits for a segment only if one
 * region holds all of it.
 *
 * Each call may return -ENOTCONN (the peer is gone) or -EAGAIN (its queue is full;
 * FABRT_EVENT_WRITABLE follows). */
#ifndef FABRT_RMA_H
#define FABRT_RMA_H

#include <fabrt/memory.h>
#include <fabrt/op.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct fabrt_segment {
	fabrt_mem_t mem; /**< The region that holds addr; zero: look it up. */
	void *addr;
	size_t len;
	const fabrt_key_t *key;
	uint64_t offset; /**< Within the key's region or window. */
	uint64_t reserved;
} fabrt_segment_t;

/** Copies @p len bytes from @p from into the key's memory, at @p offset. @p from is lent: keep it
 * unchanged until the callback. */
FABRT_API int fabrt_write(fabrt_t *rt, fabrt_peer_t peer, const void *from, size_t len,
			  const fabrt_key_t *key, uint64_t offset, const fabrt_op_t *op);

/** Copies @p len bytes of the key's memory, from @p offset, to @p to, which is lent until the
 * callback. */
FABRT_API int fabrt_read(fabrt_t *rt, fabrt_peer_t peer, void *to, size_t len,
			 const fabrt_key_t *key, uint64_t offset, const fabrt_op_t *op);

/** Writes any number of segments, none included, as one operation with one callback.
 * @retval -E2BIG  There are more than 2^20.
 * @retval -ENOENT A segment's mem is stale.
 * @retval -ERANGE A segment lies outside its mem. */
FABRT_API int fabrt_writev(fabrt_t *rt, fabrt_peer_t peer, const fabrt_segment_t *segments,
			   size_t count, const fabrt_op_t *op);

/** Reads segments as fabrt_writev writes them. */
FABRT_API int fabrt_readv(fabrt_t *rt, fabrt_peer_t peer, const fabrt_segment_t *segments,
			  size_t count, const fabrt_op_t *op);

/** Pages of one size. The i-th is at addr + local[i] * local_stride here, and at
 * offset + remote[i] * remote_stride in the key's memory. For a cache's next layer, change addr and
 * offset. */
typedef struct fabrt_pages {
	fabrt_mem_t mem; /**< The region that holds the pages; zero: look each up. */
	void *addr;
	const uint32_t *local; /**< NULL: 0, 1, 2 and so on; so for remote. */
	const fabrt_key_t *key;
	uint64_t offset;
	const uint32_t *remote;
	size_t count;
	size_t page_size;
	size_t local_stride; /**< 0: page_size; so for remote_stride. */
	size_t remote_stride;
	uint64_t reserved[3];
} fabrt_pages_t;

/** Like fabrt_writev, with a segment for each page. The two arrays are not needed after the call.
 * @retval -EINVAL The page size is 0, or a stride is below it. */
FABRT_API int fabrt_write_pages(fabrt_t *rt, fabrt_peer_t peer, const fabrt_pages_t *pages,
				const fabrt_op_t *op);

/** Reads pages as fabrt_write_pages writes them. */
FABRT_API int fabrt_read_pages(fabrt_t *rt, fabrt_peer_t peer, const fabrt_pages_t *pages,
			       const fabrt_op_t *op);

enum {
	FABRT_ATOMIC_LOAD,
	FABRT_ATOMIC_SWAP,
	FABRT_ATOMIC_CSWAP,
	FABRT_ATOMIC_ADD,
	FABRT_ATOMIC_AND,
	FABRT_ATOMIC_OR,
	FABRT_ATOMIC_XOR,
	FABRT_ATOMIC_MIN,
	FABRT_ATOMIC_MAX,
	FABRT_ATOMIC_UMIN,
	FABRT_ATOMIC_UMAX,
};

typedef struct fabrt_atomic {
	uint32_t kind;	   /**< FABRT_ATOMIC_* */
	uint32_t width;	   /**< 4 or 8, on an address aligned to it, else -EINVAL. */
	uint64_t operand;  /**< At width 4, its low half counts; so for expected. */
	uint64_t expected; /**< With FABRT_ATOMIC_CSWAP; a mismatch succeeds and changes nothing. */
	uint64_t reserved;
} fabrt_atomic_t;

/** Atomic against every peer and against the owner's own C11 atomics, and in order with this
 * peer's sends and calls. Needs FABRT_REMOTE_ATOMIC. The result's value is the old value,
 * zero-extended. */
FABRT_API int fabrt_atomic(fabrt_t *rt, fabrt_peer_t peer, const fabrt_atomic_t *what,
			   const fabrt_key_t *key, uint64_t offset, const fabrt_op_t *op);

#ifdef __cplusplus
}
#endif
#endif
