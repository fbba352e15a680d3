#include "rma/exports.h"

#include "mem/mr.h"
#include "runtime/heap.h"
#include "runtime/log.h"

struct export
{
	struct list in_mem, in_remote;
	struct remote *remote;
	struct mem *mem;
	uint64_t import; /* the peer's id for it */
	bool has_keys;
};

static void end_loan(struct export *export)
{
	list_remove(&export->in_mem);
	list_remove(&export->in_remote);
	mem_release(export->remote->rma->regions, export->mem);
	heap_free(export);
}

static bool end_loans(struct list *exports)
{
	bool had_keys = false;
	list_each (node, exports) {
		struct export *export = container_of(node, struct export, in_remote);
		had_keys |= export->has_keys;
		end_loan(export);
	}
	return had_keys;
}

bool exports_destroy(struct remote *remote)
{
	bool had_keys = end_loans(&remote->exports);
	return end_loans(&remote->revoked_exports) || had_keys;
}

static bool is_lent_to(const struct mem *mem, const struct remote *remote)
{
	list_each (node, &mem->exports)
		if (container_of(node, struct export, in_mem)->remote == remote)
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

static int lend(struct remote *remote, struct mem *mem, uint64_t import, struct record *grant,
		uint8_t *keys)
{
	if (remote->emulates)
		return -ENOTSUP;
	if (!mem || !(mem->rights & (FABRT_REMOTE_READ | FABRT_REMOTE_WRITE)))
		return -EACCES;
	struct export *export = heap_alloc(sizeof *export);
	if (!export)
		return -ENOMEM;
	/* For memory that is staged the list is empty, and the peer remembers that. */
	bool is_direct = mem_is_direct(mem, peer_of(remote)->paths.rails->at[0]->caps);
	grant->len = is_direct ? list_keys(peer_of(remote), mem, keys) : 0;
	remote->holds_device_keys |= mem->device && grant->len > 0;
	if (is_direct && grant->len == 0) {
		heap_free(export);
		return -EIO;
	}
	grant->rkey_reply = (struct record_rkey_reply){mem->len, mem->rights};
	*export = (struct export){
		.remote = remote, .mem = mem, .import = import, .has_keys = is_direct};
	list_append(&mem->exports, &export->in_mem);
	list_append(&remote->exports, &export->in_remote);
	mem_hold(mem);
	return 0;
}

RARE void exports_take_lookup(struct remote *remote, const struct record *record)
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

void exports_recall(struct mem *mem)
{
	list_each (node, &mem->exports) {
		struct export *export = container_of(node, struct export, in_mem);
		struct peer *peer = peer_of(export->remote);
		if (!peer_is_up(peer))
			continue;
		list_move(&export->remote->revoked_exports, &export->in_remote);
		session_acknowledge(&export->remote->session, RECORD_RKEY_REVOKE, export->import,
				    0);
		peer_start_waiting(peer);
		peer_schedule_send(peer);
	}
}

/* They mostly come back in the order in which they were recalled. */
RARE void exports_take_release(struct remote *remote, const struct record *record)
{
	list_each (node, &remote->revoked_exports) {
		struct export *export = container_of(node, struct export, in_remote);
		if (export->mem->key.mem == record->id) {
			end_loan(export);
			return;
		}
	}
	peer_drop_malformed(peer_of(remote), "the release of a key that was not recalled");
}
