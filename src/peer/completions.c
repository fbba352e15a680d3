#include "peer/peer.h"

struct completion_batch {
	struct task task;
	struct peers *peers;
	struct completion *next, *end; /* those whose callbacks are due */
	struct completion items[32];
};

void completions_init(struct completions *completions)
{
	pool_init(&completions->batches, sizeof(struct completion_batch));
}

void completions_destroy(struct completions *completions)
{
	pool_destroy(&completions->batches);
}

static void report(struct loop *loop, const struct completion *completion)
{
	fabrt_result_t result;
	result_init(&result, 0);
	result.value = completion->value;
	result.bytes = completion->bytes;
	peer_fill_result(completion->peer, &result);
	op_queue_end_immediate(completion->peer, completion->bytes > 0);
	callback_run(loop, completion->callback, &result);
}

/* If the time slice ends first, the batch returns to the front of the callback queue. */
FAST_PATH static void run_batch(struct task *task)
{
	struct completion_batch *batch = container_of(task, struct completion_batch, task);
	struct completions *completions = &batch->peers->completions;
	struct loop *loop = batch->peers->loop;
	if (completions->open == batch)
		completions->open = NULL;
	for (const struct completion *end = batch->end; batch->next < end;) {
		report(loop, batch->next++);
		if (batch->next < end && !loop_has_time(loop)) {
			list_append(loop->callback_queue->next, &task->queued);
			return;
		}
	}
	pool_put(&completions->batches, batch);
}

NOINLINE static bool open_batch(struct peers *peers)
{
	struct completion_batch *batch = pool_get(&peers->completions.batches);
	peers->completions.open = batch;
	if (!batch)
		return false;
	batch->peers = peers;
	batch->next = batch->end = batch->items;
	task_init(&batch->task, run_batch);
	loop_defer_callback(peers->loop, &batch->task);
	return true;
}

bool completions_reserve(struct peer *peer)
{
	const struct completion_batch *batch = peer->peers->completions.open;
	if (batch && batch->end < batch->items + COUNT_OF(batch->items) &&
	    batch->task.queued.next == peer->loop->callback_queue)
		return true;
	return open_batch(peer->peers);
}

void completions_add(struct completion completion)
{
	*completion.peer->peers->completions.open->end++ = completion;
	op_queue_add_immediate(completion.peer, completion.bytes > 0);
}
