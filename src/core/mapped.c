#include "core/mapped.h"

#include "am/am.h"
#include "rma/mapped.h"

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
