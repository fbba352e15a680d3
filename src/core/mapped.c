#include "core/mapped.h"

#include "am/am.h"
#include "mem/atomics.h"
#include "rma/mapped.h"
#include "wire/bytes.h"

/* The longest copy that a submit makes. */
#define MAX_IMMEDIATE (4 * KIB)

FAST_PATH void mapped_task(struct task *task)
{
	struct peer *peer = container_of(task, struct peer, sharing.task);
	const struct transfer_queue *queue = &peer->rma->mapped_queue;
	if (!peer_is_up(peer))
		return;
	sharing_enter(&peer->sharing);
	peer->rma->shared->mapped_ops += outbox_apply_mapped(peer, mapped_find);
	if (!transfer_queue_is_empty(queue))
		mapped_copy(peer);
	sharing_leave(&peer->sharing);
	if (!transfer_queue_is_empty(queue))
		loop_defer(peer->loop, task);
}

/* ---- Inside the submit ---- */

/* Makes the key's mapping the recent one, if it has one. */
NOINLINE static bool find_mapping(struct peer *peer, const fabrt_key_t *bytes)
{
	const struct mapping *mapping;
	struct key key;
	if (key_decode(bytes, &key) < 0 ||
	    mapped_find(peer, &key, false, &mapping) != MAPPING_READY)
		return false;
	peer->sharing.recent = *mapping;
	peer->sharing.recent_key = *bytes;
	return true;
}

/* Returns the address of the @len bytes at @offset, or NULL unless the operation may access them at
 * once. The caller must then call finish. */
static uint8_t *begin(struct peer *peer, const fabrt_key_t *key, uint32_t right, uint64_t offset,
		      uint64_t len, const fabrt_op_t *options)
{
	const struct mapping *mapping = &peer->sharing.recent;
	if (options->ticket || options->after.id || options->flags & FABRT_NOTIFY ||
	    !op_queue_admits_immediate(peer, options->flags & FABRT_FENCE) ||
	    channel_holds_requests(peer->channel) ||
	    (memcmp(key, &peer->sharing.recent_key, sizeof *key) != 0 &&
	     !find_mapping(peer, key)) ||
	    access_check(mapping->rights, mapping->len, right, offset, len) < 0 ||
	    (right == FABRT_REMOTE_ATOMIC && !atomic_is_aligned(mapping->addr + offset, len)) ||
	    (options->done && !completions_reserve(peer)))
		return NULL;
	if (sharing_enter(&peer->sharing))
		return mapping->addr + offset;
	sharing_leave(&peer->sharing);
	return NULL;
}

static void finish(fabrt_t *rt, struct peer *peer, const fabrt_op_t *options, uint64_t value,
		   uint64_t bytes)
{
	sharing_leave(&peer->sharing);
	rt->rma.mapped_ops++;
	if (options->done)
		completions_add(
			(struct completion){{options->done, options->arg}, peer, value, bytes});
}

bool mapped_copy_now(fabrt_t *rt, struct peer *peer, bool is_write, const fabrt_segment_t *segment,
		     const fabrt_op_t *options)
{
	size_t len = segment->len;
	if (len == 0 || len > MAX_IMMEDIATE || !segment->addr ||
	    !range_fits((uintptr_t)segment->addr, len, UINTPTR_MAX) ||
	    mem_touches_device(&rt->regions, segment->addr, len))
		return false;
	uint8_t *remote =
		begin(peer, segment->key, is_write ? FABRT_REMOTE_WRITE : FABRT_REMOTE_READ,
		      segment->offset, len, options);
	if (!remote)
		return false;
	copy_bytes(is_write ? remote : segment->addr, is_write ? segment->addr : remote, len);
	sharing_count(&peer->sharing, is_write, len);
	finish(rt, peer, options, 0, len);
	return true;
}

bool mapped_atomic_now(fabrt_t *rt, struct peer *peer, const fabrt_atomic_t *what,
		       const fabrt_key_t *key, uint64_t offset, const fabrt_op_t *options)
{
	if (what->reserved || !atomic_is_valid(what->kind, what->width) || !outbox_is_idle(peer))
		return false;
	uint8_t *at = begin(peer, key, FABRT_REMOTE_ATOMIC, offset, what->width, options);
	if (!at)
		return false;
	finish(rt, peer, options,
	       atomic_apply(at, what->kind, what->width, what->operand, what->expected), 0);
	return true;
}
