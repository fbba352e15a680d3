#include "rma/loans.h"

#include "runtime/heap.h"
#include "runtime/log.h"

struct loan {
	struct list in_mem, in_remote;
	struct remote *remote;
	struct mem *mem;
	uint64_t lease; /* the peer's id for it */
};

static void end_loan(struct loan *loan)
{
	list_remove(&loan->in_mem);
	list_remove(&loan->in_remote);
	mem_release(loan->remote->rma->regions, loan->mem);
	heap_free(loan);
}

void loans_destroy(struct remote *remote)
{
	list_each (node, &remote->loans)
		end_loan(container_of(node, struct loan, in_remote));
	list_each (node, &remote->recalled)
		end_loan(container_of(node, struct loan, in_remote));
}

static bool is_lent_to(const struct mem *mem, const struct remote *remote)
{
	list_each (node, &mem->loans)
		if (container_of(node, struct loan, in_mem)->remote == remote)
			return true;
	return false;
}

static int lend(struct remote *remote, struct mem *mem, uint64_t lease, struct record_grant *grant)
{
	struct peer *peer = peer_of(remote);
	if (peer->loop->settings.rma == RMA_EMULATED)
		return -ENOTSUP;
	if (!mem || !(mem->rights & (FABRT_REMOTE_READ | FABRT_REMOTE_WRITE)))
		return -EACCES;
	struct loan *loan = heap_alloc(sizeof *loan);
	if (!loan)
		return -ENOMEM;
	if (mem_expose(mem, peer->link->rail, &grant->rail_key, &grant->rail_address) < 0) {
		log_line(&peer->loop->settings, LOG_WARN, "emulating a transfer: %s", error_text());
		heap_free(loan);
		return -EIO;
	}
	grant->len = mem->len;
	grant->rights = mem->rights;
	*loan = (struct loan){.remote = remote, .mem = mem, .lease = lease};
	list_append(&mem->loans, &loan->in_mem);
	list_append(&remote->loans, &loan->in_remote);
	mem_hold(mem);
	return 0;
}

void loans_take_lookup(struct remote *remote, const struct record *record)
{
	struct mem *mem = mem_find_key(remote->rma->regions, &record->access.key);
	if (mem && is_lent_to(mem, remote)) {
		peer_drop_malformed(peer_of(remote), "a wish for a key that it holds");
		return;
	}
	struct record answer = {.type = RECORD_GRANT, .id = record->id, .grant = {0}};
	answer.status = lend(remote, mem, record->id, &answer.grant);
	session_answer(&remote->session, &answer);
}

void loans_recall(struct mem *mem)
{
	list_each (node, &mem->loans) {
		struct loan *loan = container_of(node, struct loan, in_mem);
		struct peer *peer = peer_of(loan->remote);
		if (!peer_is_up(peer))
			continue;
		list_move(&loan->remote->recalled, &loan->in_remote);
		session_acknowledge(&loan->remote->session, RECORD_REVOKE, loan->lease, 0);
		peer_await(peer);
		peer_wake(peer);
	}
}

/* They mostly come back in the order in which they were recalled. */
void loans_take_release(struct remote *remote, const struct record *record)
{
	list_each (node, &remote->recalled) {
		struct loan *loan = container_of(node, struct loan, in_remote);
		if (loan->mem->key.mem == record->id) {
			end_loan(loan);
			return;
		}
	}
	peer_drop_malformed(peer_of(remote), "the release of a key that was not recalled");
}
