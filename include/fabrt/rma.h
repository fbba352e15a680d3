/* Writes, reads and atomics on a peer's memory.
 *
 * Writes and reads are unordered unless they use FABRT_FENCE. A write is done when the target
 * can see the data, and a read is done when the initiator can. For device memory, that means
 * that work launched on the device afterwards sees the data.
 *
 * fabrt sends a peer's large writes in submit order, and its large reads too, so the first ones
 * end early. Writes and reads of up to 256 KiB pass the large ones.
 *
 * fabrt looks up each local address among the registered regions, and treats an address that is
 * in no region as host memory. Device memory must therefore be registered, and a dmabuf must be
 * identified by a mem field. fabrt_deregister waits for a segment only if the whole segment lies
 * within one region.
 *
 * Each function may return -ENOTCONN (the peer is gone) or -EAGAIN (the peer's queue is full;
 * FABRT_EVENT_WRITABLE follows). */
#ifndef FABRT_RMA_H
#define FABRT_RMA_H

#include <fabrt/memory.h>
#include <fabrt/op.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct fabrt_segment {
	fabrt_mem_t mem; /**< The region that contains addr, or zero to have fabrt look it up. */
	void *addr;
	size_t len;
	const fabrt_key_t *key;
	uint64_t offset; /**< The offset within the key's region or window. */
	uint64_t reserved;
} fabrt_segment_t;

/** Copies @p len bytes from @p from to the peer's memory that @p key refers to, at @p offset.
 * The caller must keep the buffer @p from valid and unchanged until the callback. */
FABRT_API int fabrt_write(fabrt_t *rt, fabrt_peer_t peer, const void *from, size_t len,
			  const fabrt_key_t *key, uint64_t offset, const fabrt_op_t *op);

/** Copies @p len bytes from the peer's memory that @p key refers to, at @p offset, into @p to.
 * The caller must keep the buffer @p to valid until the callback. */
FABRT_API int fabrt_read(fabrt_t *rt, fabrt_peer_t peer, void *to, size_t len,
			 const fabrt_key_t *key, uint64_t offset, const fabrt_op_t *op);

/** Writes @p count segments as one operation with one callback. @p count may be 0.
 * @retval -E2BIG  There are more than 2^20 segments.
 * @retval -ENOENT A segment's mem is stale.
 * @retval -ERANGE A segment lies outside its mem. */
FABRT_API int fabrt_writev(fabrt_t *rt, fabrt_peer_t peer, const fabrt_segment_t *segments,
			   size_t count, const fabrt_op_t *op);

/** Like fabrt_writev, but reads the segments. */
FABRT_API int fabrt_readv(fabrt_t *rt, fabrt_peer_t peer, const fabrt_segment_t *segments,
			  size_t count, const fabrt_op_t *op);

/** A list of pages of equal size. Page i is at addr + local[i] * local_stride in local memory,
 * and at offset + remote[i] * remote_stride in the key's memory. To transfer the same pages of
 * the next layer of a KV cache, change only addr and offset. */
typedef struct fabrt_pages {
	/** The region that contains the pages, or zero to have fabrt look up each page. */
	fabrt_mem_t mem;
	void *addr;
	/** Page indexes. For both local and remote, NULL means 0, 1, 2... */
	const uint32_t *local;
	const fabrt_key_t *key;
	uint64_t offset;
	const uint32_t *remote;
	size_t count;
	size_t page_size;
	size_t local_stride; /**< For both strides, 0 means page_size. */
	size_t remote_stride;
	uint64_t reserved[3];
} fabrt_pages_t;

/** Like fabrt_writev, with one segment for each page. The local and remote arrays are not needed
 * after the function returns.
 * @retval -EINVAL page_size is 0, or a stride is less than page_size. */
FABRT_API int fabrt_write_pages(fabrt_t *rt, fabrt_peer_t peer, const fabrt_pages_t *pages,
				const fabrt_op_t *op);

/** Like fabrt_write_pages, but reads the pages. */
FABRT_API int fabrt_read_pages(fabrt_t *rt, fabrt_peer_t peer, const fabrt_pages_t *pages,
			       const fabrt_op_t *op);

/** One of the pools of pages that a strided request covers, such as a layer of a KV cache. */
typedef struct fabrt_layer {
	/** The region that contains the layer's local pages, or zero to have fabrt look it up. */
	fabrt_mem_t mem;
	void *addr; /**< The local address of page 0. */
	const fabrt_key_t *key;
	uint64_t offset; /**< The offset of page 0 within the key's region or window. */
	uint64_t reserved;
} fabrt_layer_t;

/** Where one side of a strided request keeps its slices. In each layer, slice s of the request's
 * page p lies pages[p] * page_stride + s * slice_stride bytes after page 0. */
typedef struct fabrt_layout {
	const uint32_t *pages; /**< page_count indexes. NULL means 0, 1, 2... */
	size_t page_stride;    /**< 0 means slice_count times the slice stride. */
	size_t slice_stride;   /**< 0 means slice_size. */
} fabrt_layout_t;

/** The same list of pages in each of several layers, and the same slices of each page. In a KV
 * cache, a page holds some tokens, and a slice is the heads of one token that the peer needs. */
typedef struct fabrt_strided {
	const fabrt_layer_t *layers;
	size_t layer_count;
	size_t page_count;  /**< In each layer. */
	size_t slice_count; /**< In each page. 0 means 1. */
	size_t slice_size;
	fabrt_layout_t local, remote;
	uint64_t reserved[3];
} fabrt_strided_t;

/** Like fabrt_writev, with one segment for each slice of each page of each layer. fabrt computes
 * the slices as it sends them. So the time and memory that the submit takes depend on layer_count
 * plus page_count, and not on the number of slices. The request, its arrays and its keys are not
 * needed after the function returns. layer_count and page_count may be 0.
 *
 * A layer's local slices, with the gaps between them, must lie within one region, or else contain
 * no device memory. In the second case, fabrt_deregister does not wait for the layer.
 * @retval -EINVAL slice_size is 0, a stride is less than slice_size, or a layer has no key or addr.
 * @retval -E2BIG  There are more than 2^20 layers or pages, or 2^64 bytes or more in all.
 * @retval -ENOENT A layer's mem is stale.
 * @retval -ERANGE A position overflows, or a layer's local slices lie outside its mem or only
 *                 partly in device memory. */
FABRT_API int fabrt_write_strided(fabrt_t *rt, fabrt_peer_t peer, const fabrt_strided_t *request,
				  const fabrt_op_t *op);

/** Like fabrt_write_strided, but reads the slices. */
FABRT_API int fabrt_read_strided(fabrt_t *rt, fabrt_peer_t peer, const fabrt_strided_t *request,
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
	uint32_t kind; /**< FABRT_ATOMIC_* */
	/** 4 or 8 bytes. Another width, or a target address that is not aligned to the width,
	 * fails with -EINVAL. */
	uint32_t width;
	/** With a width of 4, only the low 32 bits of operand and expected are used. */
	uint64_t operand;
	/** For FABRT_ATOMIC_CSWAP. If the memory holds a different value, the operation succeeds
	 * and changes nothing. */
	uint64_t expected;
	uint64_t reserved;
} fabrt_atomic_t;

/** Applies an atomic operation to the peer's memory. The key must have FABRT_REMOTE_ATOMIC. The
 * result's value is the old value, zero-extended.
 *
 * The operation is atomic with respect to the atomics of every peer, and to C11 atomics in the
 * process that owns the memory. It is ordered with the sends and calls to this peer. */
FABRT_API int fabrt_atomic(fabrt_t *rt, fabrt_peer_t peer, const fabrt_atomic_t *what,
			   const fabrt_key_t *key, uint64_t offset, const fabrt_op_t *op);

#ifdef __cplusplus
}
#endif
#endif
