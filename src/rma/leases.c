#include "rma/leases.h"

#include "rma/transfer.h"
#include "runtime/heap.h"
#include "wire/bytes.h"

struct lease *lease_get(struct remote *remote, const struct key *key)
{
	uint64_t hash = key->mem ^ get_u64(key->secret);
	struct range *found = ranges_find(&remote->leases_by_key, hash, hash);
	if (found) {
		struct lease *lease = container_of(found, struct lease, by_key);
		return lease->key.mem == key->mem && key_secrets_match(&lease->key, key) ? lease
											 : NULL;
	}
	struct lease *lease = table_add(&remote->rma->leases);
	if (!lease)
		return NULL;
	*lease = (struct lease){.remote = remote, .state = LEASE_WANTED, .key = *key};
	list_init(&lease->waiting);
	list_append(&remote->lookups, &lease->node);
	ranges_add(&remote->leases_by_key, &lease->by_key, hash, hash);
	peer_wake(peer_of(remote));
	return lease;
}

static void free_lease(struct lease *lease)
{
	if (lease->state != LEASE_REVOKED)
		ranges_remove(&lease->remote->leases_by_key, &lease->by_key);
	if (lease->rail_keys != lease->few)
		heap_free(lease->rail_keys);
	list_remove(&lease->node);
	table_remove(&lease->remote->rma->leases, lease);
}

void leases_destroy(struct remote *remote)
{
	list_each (node, &remote->lookups)
		free_lease(container_of(node, struct lease, node));
	list_each (node, &remote->leases)
		free_lease(container_of(node, struct lease, node));
}

int leases_pack(struct remote *remote)
{
	list_each (node, &remote->lookups) {
		struct lease *lease = container_of(node, struct lease, node);
		struct record record = {.type = RECORD_RKEY_REQUEST,
					.id = table_id(lease),
					.access.key = lease->key};
		int rc = channel_put(&remote->session.channel, &record);
		if (rc < 0)
			return rc;
		lease->state = LEASE_ASKED;
		list_move(&remote->leases, node);
	}
	return 0;
}

static struct lease *find_lease(struct remote *remote, uint64_t id, enum lease_state state)
{
	struct lease *lease = table_find(&remote->rma->leases, id);
	if (lease && lease->remote == remote && lease->state == state)
		return lease;
	peer_drop_malformed(peer_of(remote), "word of a key that was never asked for");
	return NULL;
}

/* The shortcut's key comes first. */
static void take_shortcut(struct lease *lease, const struct record *record)
{
	const struct paths *paths = &peer_of(lease->remote)->paths;
	if (!paths->rails->has_local || record->len == 0)
		return;
	lease->shortcut = rail_key_decode(record->data);
	lease->has_local = lease->shortcut.rail == paths->far_rails - 1;
}

/* Without memory for all, the first few will do. False if one names a rail that the peer lacks. */
static bool take_rail_keys(struct lease *lease, const struct record *record)
{
	const struct paths *paths = &peer_of(lease->remote)->paths;
	take_shortcut(lease, record);
	const uint8_t *keys =
		(const uint8_t *)record->data + (lease->has_local ? RAIL_KEY_SIZE : 0);
	size_t count = record->len / RAIL_KEY_SIZE - lease->has_local;
	if (count > COUNT_OF(lease->few))
		lease->rail_keys = heap_alloc(count * sizeof *lease->rail_keys);
	if (!lease->rail_keys) {
		lease->rail_keys = lease->few;
		count = min_u64(count, COUNT_OF(lease->few));
	}
	lease->rail_count = (unsigned)count;
	for (size_t i = 0; i < count; i++) {
		lease->rail_keys[i] = rail_key_decode(keys + i * RAIL_KEY_SIZE);
		if (lease->rail_keys[i].rail >= paths->far_rails - paths->rails->has_local)
			return false;
	}
	return true;
}

/* If the owner lends no keys at all, or has no memory for this one, frames still work. */
RARE void leases_take_grant(struct remote *remote, const struct record *record)
{
	struct lease *lease = find_lease(remote, record->id, LEASE_ASKED);
	if (!lease)
		return;
	if (!take_rail_keys(lease, record)) {
		peer_drop_malformed(peer_of(remote), "a key for a rail that it does not have");
		return;
	}
	remote->emulates |= record->status == -ENOTSUP;
	lease->state = LEASE_GRANTED;
	lease->rkey_reply = record->rkey_reply;
	list_each (node, &lease->waiting) {
		struct transfer *transfer = container_of(node, struct transfer, queued);
		transfer->must_emulate = record->status < 0;
		if (record->status == -EACCES)
			transfer_fail(transfer, record->status);
		else
			transfer_schedule(transfer);
	}
	if (record->status < 0)
		free_lease(lease);
}

static void release_if_drained(struct lease *lease)
{
	if (lease->state != LEASE_REVOKED || lease->pieces > 0)
		return;
	session_acknowledge(&lease->remote->session, RECORD_RKEY_RELEASE, lease->key.mem, 0);
	free_lease(lease);
}

/* The pieces that are still to come will ask for the key again, and be refused. */
RARE void leases_take_revoke(struct remote *remote, const struct record *record)
{
	struct lease *lease = find_lease(remote, record->id, LEASE_GRANTED);
	if (!lease)
		return;
	ranges_remove(&remote->leases_by_key, &lease->by_key);
	lease->state = LEASE_REVOKED;
	release_if_drained(lease);
}

void lease_piece_done(struct lease *lease)
{
	lease->pieces--;
	release_if_drained(lease);
}
