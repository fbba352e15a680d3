#include "rma/loans.h"

#include "mem/mr.h"
#include "runtime/heap.h"
#include "runtime/log.h"

struct loan {
	struct list in_mem, in_remote;
	struct remote *remote;
	struct mem *mem;
	uint64_t lease; /* the peer's id for it */
	bool has_keys;
};

static void end_loan(struct loan *loan)
{
	list_remove(&loan->in_mem);
	list_remove(&loan->in_remote);
	mem_release(loan->remote->rma->regions, loan->mem);
	heap_free(loan);
}

static bool end_loans(struct list *loans)
{
	bool had_keys = false;
	list_each (node, loans) {
		struct loan *loan = container_of(node, struct loan, in_remote);
		had_keys |= loan->has_keys;
		end_loan(loan);
	}
	return had_keys;
}

bool loans_destroy(struct remote *remote)
{
	bool had_keys = end_loans(&remote->loans);
	return end_loans(&remote->recalled) || had_keys;
}

static bool is_lent_to(const struct mem *mem, const struct remote *remote)
{
	list_each (node, &mem->loans)
		if (container_of(node, struct loan, in_mem)->remote == remote)
			return true;
	return false;
}

/* Returns the length that it has added to the list. */
static size_t list_key(const struct peer *peer, struct mem *mem, unsigned place, uint8_t *at)
{
	struct rail *rail = peer->paths.rails->at[place];
	uint32_t rights = mem->rights & (FABRT_REMOTE_READ | FABRT_REMOTE_WRITE);
	const struct mr *mr;
	if (mem_get_mr(mem, rail, rights, &mr) < 0) {
		log_line(&peer->loop->settings, LOG_WARN, "a region cannot use rail %u: %s",
			 rail->index, error_text());
		return 0;
	}
	uint64_t first = mr->address + ((uintptr_t)mem->addr - (uintptr_t)mem->region->addr);
	rail_key_encode(at, &(struct rail_key){place, mr->key, first});
	return RAIL_KEY_SIZE;
}

/* Lists a key for each of its rails that has taken it, and returns the length. */
static size_t list_keys(const struct peer *peer, struct mem *mem, uint8_t *list)
{
	const struct rail_set *set = peer->paths.rails;
	size_t len = 0;
	if (set->has_local && !mem->device)
		len += list_key(peer, mem, set->count - 1, list);
	for (unsigned i = 0; i < mem_rail_count(mem, set); i++)
		len += list_key(peer, mem, mem_rail(mem, set, i), list + len);
	return len;
}

static int lend(struct remote *remote, struct mem *mem, uint64_t lease, struct record *grant,
		uint8_t *keys)
{
	if (remote->emulates)
		return -ENOTSUP;
	if (!mem || !(mem->rights & (FABRT_REMOTE_READ | FABRT_REMOTE_WRITE)))
		return -EACCES;
	struct loan *loan = heap_alloc(sizeof *loan);
	if (!loan)
		return -ENOMEM;
	/* For memory that is staged the list is empty, and the peer remembers that. */
	bool is_direct = mem_is_direct(mem, peer_of(remote)->paths.rails->at[0]->caps);
	grant->len = is_direct ? list_keys(peer_of(remote), mem, keys) : 0;
	remote->holds_device_keys |= mem->device && grant->len > 0;
	if (is_direct && grant->len == 0) {
		heap_free(loan);
		return -EIO;
	}
	grant->rkey_reply = (struct record_rkey_reply){mem->len, mem->rights};
	*loan = (struct loan){.remote = remote, .mem = mem, .lease = lease, .has_keys = is_direct};
	list_append(&mem->loans, &loan->in_mem);
	list_append(&remote->loans, &loan->in_remote);
	mem_hold(mem);
	return 0;
}

RARE void loans_take_lookup(struct remote *remote, const struct record *record)
{
	struct mem *mem = mem_find_key(remote->rma->regions, &record->access.key);
	if (mem && is_lent_to(mem, remote)) {
		peer_drop_malformed(peer_of(remote), "a wish for a key that it holds");
		return;
	}
	uint8_t keys[MAX_RAILS * RAIL_KEY_SIZE];
	struct record answer = {
		.type = RECORD_RKEY_REPLY, .id = record->id, .data = keys, .rkey_reply = {0}};
	answer.status = lend(remote, mem, record->id, &answer, keys);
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
		session_acknowledge(&loan->remote->session, RECORD_RKEY_REVOKE, loan->lease, 0);
		peer_await(peer);
		peer_wake(peer);
	}
}

/* They mostly come back in the order in which they were recalled. */
RARE void loans_take_release(struct remote *remote, const struct record *record)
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
