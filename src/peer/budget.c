#include "peer/peer.h"

void budget_init(struct budget *budget, uint64_t limit)
{
	*budget = (struct budget){.limit = limit};
	list_init(&budget->waiting);
}

static void update(struct budget *budget)
{
	if (budget->used < budget->limit && !budget->turn && !list_empty(&budget->waiting)) {
		budget->turn =
			container_of(list_pop(&budget->waiting), struct peer, in_budget_queue);
		loop_defer(budget->turn->loop, &budget->turn->receive_task);
	}
	budget->is_short =
		budget->used >= budget->limit || budget->turn || !list_empty(&budget->waiting);
}

NOINLINE void budget_charge(struct budget *budget, uint64_t bytes)
{
	budget->used += bytes;
	update(budget);
}

NOINLINE void budget_release(struct budget *budget, uint64_t bytes)
{
	budget->used -= bytes;
	update(budget);
}

bool budget_admit(struct peer *peer, enum budget_position position)
{
	struct budget *budget = &peer->peers->budget;
	if (!budget->is_short || (budget->turn == peer && budget->used < budget->limit))
		return true;
	list_remove(&peer->in_budget_queue);
	list_append(position == QUEUE_FIRST ? budget->waiting.next : &budget->waiting,
		    &peer->in_budget_queue);
	return false;
}

void budget_end_turn(struct peer *peer)
{
	struct budget *budget = &peer->peers->budget;
	if (peer_is_dropped(peer))
		list_remove(&peer->in_budget_queue);
	if (budget->turn == peer)
		budget->turn = NULL;
	update(budget);
}
