#include "rma/imports.h"

#include "rma/transfer.h"
#include "runtime/heap.h"
#include "wire/bytes.h"

struct import *import_get(struct remote *remote, const struct key *key)
{
	uint64_t hash = key->mem ^ get_u64(key->secret);
	struct range *found = ranges_find(&remote->imports_by_key, hash, hash);
	if (found) {
		struct import *import = container_of(found, struct import, by_key);
		return import->key.mem == key->mem && key_secrets_match(&import->key, key) ? import
											   : NULL;
	}
	struct import *import = table_add(&remote->rma->imports);
	if (!import)
		return NULL;
	*import = (struct import){.remote = remote, .state = IMPORT_WANTED, .key = *key};
	list_init(&import->waiting);
	list_append(&remote->lookups, &import->node);
	ranges_add(&remote->imports_by_key, &import->by_key, hash, hash);
	peer_schedule_send(peer_of(remote));
	return import;
}

static void free_lease(struct import *import)
{
	if (import->state != IMPORT_REVOKED)
		ranges_remove(&import->remote->imports_by_key, &import->by_key);
	if (import->rail_keys != import->few)
		heap_free(import->rail_keys);
	list_remove(&import->node);
	table_remove(&import->remote->rma->imports, import);
}

void imports_destroy(struct remote *remote)
{
	list_each (node, &remote->lookups)
		free_lease(container_of(node, struct import, node));
	list_each (node, &remote->imports)
		free_lease(container_of(node, struct import, node));
}

int imports_pack(struct remote *remote)
{
	list_each (node, &remote->lookups) {
		struct import *import = container_of(node, struct import, node);
		struct record record = {.type = RECORD_RKEY_REQUEST,
					.id = table_id(import),
					.access.key = import->key};
		int rc = channel_put(&remote->session.channel, &record);
		if (rc < 0)
			return rc;
		import->state = IMPORT_ASKED;
		list_move(&remote->imports, node);
	}
	return 0;
}

static struct import *find_lease(struct remote *remote, uint64_t id, enum import_state state)
{
	struct import *import = table_find(&remote->rma->imports, id);
	if (import && import->remote == remote && import->state == state)
		return import;
	peer_drop_malformed(peer_of(remote), "word of a key that was never asked for");
	return NULL;
}

/* The shortcut's key comes first. */
static void take_shortcut(struct import *import, const struct record *record)
{
	const struct paths *paths = &peer_of(import->remote)->paths;
	if (!paths->rails->has_local || record->len == 0)
		return;
	import->shortcut = rail_key_decode(record->data);
	import->has_local = import->shortcut.rail == paths->remote_rails - 1;
}

/* Without memory for all, the first few will do. False if one names a rail that the peer lacks. */
static bool take_rail_keys(struct import *import, const struct record *record)
{
	const struct paths *paths = &peer_of(import->remote)->paths;
	take_shortcut(import, record);
	const uint8_t *keys =
		(const uint8_t *)record->data + (import->has_local ? RAIL_KEY_SIZE : 0);
	size_t count = record->len / RAIL_KEY_SIZE - import->has_local;
	if (count > COUNT_OF(import->few))
		import->rail_keys = heap_alloc(count * sizeof *import->rail_keys);
	if (!import->rail_keys) {
		import->rail_keys = import->few;
		count = min_u64(count, COUNT_OF(import->few));
	}
	import->rail_count = (unsigned)count;
	for (size_t i = 0; i < count; i++) {
		import->rail_keys[i] = rail_key_decode(keys + i * RAIL_KEY_SIZE);
		if (import->rail_keys[i].rail >= paths->remote_rails - paths->rails->has_local)
			return false;
	}
	return true;
}

/* If the owner lends no keys at all, or has no memory for this one, frames still work. */
RARE void imports_take_grant(struct remote *remote, const struct record *record)
{
	struct import *import = find_lease(remote, record->id, IMPORT_ASKED);
	if (!import)
		return;
	if (!take_rail_keys(import, record)) {
		peer_drop_malformed(peer_of(remote), "a key for a rail that it does not have");
		return;
	}
	remote->emulates |= record->status == -ENOTSUP;
	import->state = IMPORT_GRANTED;
	import->rkey_reply = record->rkey_reply;
	list_each (node, &import->waiting) {
		struct transfer *transfer = container_of(node, struct transfer, queued);
		transfer->must_emulate = record->status < 0;
		if (record->status == -EACCES)
			transfer_fail(transfer, record->status);
		else
			transfer_schedule(transfer);
	}
	if (record->status < 0)
		free_lease(import);
}

static void release_if_drained(struct import *import)
{
	if (import->state != IMPORT_REVOKED || import->pieces > 0)
		return;
	session_acknowledge(&import->remote->session, RECORD_RKEY_RELEASE, import->key.mem, 0);
	free_lease(import);
}

/* The pieces that are still to come will ask for the key again, and be refused. */
RARE void imports_take_revoke(struct remote *remote, const struct record *record)
{
	struct import *import = find_lease(remote, record->id, IMPORT_GRANTED);
	if (!import)
		return;
	ranges_remove(&remote->imports_by_key, &import->by_key);
	import->state = IMPORT_REVOKED;
	release_if_drained(import);
}

void import_piece_done(struct import *import)
{
	import->pieces--;
	release_if_drained(import);
}
