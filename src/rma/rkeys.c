#include "rma/rkeys.h"

#include "mem/mr.h"
#include "rma/grants.h"
#include "runtime/backoff.h"
#include "runtime/heap.h"
#include "runtime/log.h"
#include "wire/bytes.h"

#define FIRST_STRAGGLER_CHECK MILLISECOND
#define MAX_STRAGGLER_CHECK (250 * MILLISECOND)

enum {
	/* A transfer that must wait for one import also starts those of this many later spans. */
	IMPORT_AHEAD = 256,
};

/* A region or window whose rkeys one peer has imported. */
struct export
{
	struct list in_mem, in_peer;
	struct list awaiting_pins; /* linked until the peer's request is answered */
	struct peer *peer;	   /* NULL once the peer is a straggler */
	struct regions *regions;
	struct mem *mem;
	uint64_t import_id; /* the peer's */
	bool has_rkeys, has_grant;
};

/* A peer that was dropped in the middle of an access through its mappings. It may go on whenever it
 * runs again. That harms no region that has been freed, because the pages are never used again. But
 * the memory of a window stays in use, so its export lasts until the straggler has closed its link
 * or died, or the region is deregistered. Meanwhile the export is in the region's list. */
struct straggler {
	struct list node, exports;
	struct loop *loop;
	int socket;
	struct timer check; /* unlike a watch, a timer cannot fail */
	unsigned checks;
};

/* ---- Importing ---- */

static uint64_t hash_of(const struct key *key)
{
	return key->mem ^ get_u64(key->secret);
}

struct import *import_find(struct rma_peer *rma, const struct key *key)
{
	if (rma->recent_import && keys_are_same(&rma->recent_import->key, key))
		return rma->recent_import;
	struct range *found = ranges_find(&rma->imports_by_key, hash_of(key), hash_of(key));
	if (!found)
		return NULL;
	rma->recent_import = container_of(found, struct import, by_key);
	return keys_are_same(&rma->recent_import->key, key) ? rma->recent_import : NULL;
}

NOINLINE struct import *import_get(struct peer *peer, const struct key *key)
{
	struct rma_peer *rma = peer->rma;
	uint64_t hash = hash_of(key);
	struct import *import = import_find(rma, key);
	if (import || ranges_find(&rma->imports_by_key, hash, hash))
		return import;
	import = table_add(&rma->shared->imports);
	if (!import)
		return NULL;
	*import = (struct import){.peer = peer, .state = IMPORT_WANTED, .key = *key};
	list_init(&import->waiting);
	list_append(&rma->imports_to_request, &import->node);
	ranges_add(&rma->imports_by_key, &import->by_key, hash, hash);
	peer_schedule_send(peer);
	return import;
}

void import_await(struct import *import, struct transfer *transfer)
{
	struct peer *peer = import->peer;
	list_move(&import->waiting, &transfer->node);
	uint64_t end = min_u64(transfer->span_count, (uint64_t)transfer->next_span + IMPORT_AHEAD);
	for (uint32_t i = transfer->next_span; i < end; i++) {
		const struct span *span = &transfer->spans[i];
		if (span_goes_mapped(peer, span) || span_goes_native(peer, span))
			import_get(peer, &span->key);
	}
}

/* No further access finds the import. */
static void withdraw_import(struct import *import)
{
	struct rma_peer *rma = import->peer->rma;
	ranges_remove(&rma->imports_by_key, &import->by_key);
	rma->recent_import = NULL;
	grant_unmap(import->peer, &import->mapping);
	import->state = IMPORT_REVOKED;
}

static void free_import(struct import *import)
{
	struct rma_peer *rma = import->peer->rma;
	if (import->state != IMPORT_REVOKED)
		withdraw_import(import);
	if (import->rkeys != import->inline_rkeys)
		heap_free(import->rkeys);
	list_remove(&import->node);
	table_remove(&rma->shared->imports, import);
}

int rkeys_pack_requests(struct peer *peer)
{
	list_each (node, &peer->rma->imports_to_request) {
		struct import *import = container_of(node, struct import, node);
		struct record record = {.type = RECORD_RKEY_REQUEST,
					.id = table_id(import),
					.access.key = import->key};
		int rc = channel_put(peer->channel, &record);
		if (rc < 0)
			return rc;
		import->state = IMPORT_REQUESTED;
		list_move(&peer->rma->imports, node);
	}
	return 0;
}

static struct import *find_import(struct peer *peer, uint64_t id, enum import_state state)
{
	struct import *import = table_find(&peer->rma->shared->imports, id);
	if (import && import->peer == peer && import->state == state)
		return import;
	peer_drop_malformed(peer, "a record about a key that was never asked for");
	return NULL;
}

/* Only a reply's first rkey may be for a rail that carries no device traffic. */
static bool is_valid_rkey(const struct paths *paths, size_t position, uint64_t rail)
{
	struct rail_range device =
		rail_range_for(paths->rails, paths->remote_rails, TRAFFIC_DEVICE);
	return position == 0 ? rail < paths->remote_rails : rail_range_has(device, rail);
}

/* Without memory for all rkeys, keeps the first few. Returns false if an rkey is not valid. */
static bool store_rkeys(struct import *import, const struct record *record)
{
	size_t count = record->len / RAIL_KEY_SIZE;
	if (count > COUNT_OF(import->inline_rkeys))
		import->rkeys = heap_alloc(count * sizeof *import->rkeys);
	if (!import->rkeys) {
		import->rkeys = import->inline_rkeys;
		count = min_u64(count, COUNT_OF(import->inline_rkeys));
	}
	import->rkey_count = (unsigned)count;
	for (size_t i = 0; i < count; i++) {
		import->rkeys[i] =
			rail_key_decode((const uint8_t *)record->data + i * RAIL_KEY_SIZE);
		if (!is_valid_rkey(&import->peer->paths, i, import->rkeys[i].rail))
			return false;
	}
	return true;
}

/* Only -EACCES fails the waiting transfers. After any other refusal they are emulated. */
NOINLINE void rkeys_handle_reply(struct peer *peer, const struct record *record)
{
	struct import *import = find_import(peer, record->id, IMPORT_REQUESTED);
	if (!import)
		return;
	if (!store_rkeys(import, record)) {
		peer_drop_malformed(peer, "a key for a rail that it does not have");
		return;
	}
	if (record->rkey_reply.has_grant &&
	    !grant_map(peer, &record->rkey_reply, &import->mapping)) {
		peer_drop_malformed(peer, "a grant without a sealed memfd that holds the memory");
		return;
	}
	if (peer->sharing.may_map)
		loop_defer(peer->loop, &peer->sharing.task); /* an atomic may be waiting */
	if (record->status == -ENOTSUP) {
		peer->rma->always_emulates = true;
		peer->sharing.may_map = false;
	}
	import->state = IMPORT_VALID;
	import->limits = record->rkey_reply;
	list_each (node, &import->waiting) {
		struct transfer *transfer = transfer_at(node);
		transfer->must_emulate = record->status < 0;
		if (record->status == -EACCES)
			transfer_fail(transfer, record->status);
		else
			transfer_schedule(transfer);
	}
	if (record->status < 0)
		free_import(import);
}

static void release_if_drained(struct import *import)
{
	if (import->state != IMPORT_REVOKED || import->pieces > 0)
		return;
	channel_answer_status(import->peer->channel, RECORD_RKEY_RELEASE, import->key.mem, 0);
	free_import(import);
}

/* Later pieces with this key will request the rkeys again, and the owner will refuse. */
NOINLINE void rkeys_handle_revoke(struct peer *peer, const struct record *record)
{
	struct import *import = find_import(peer, record->id, IMPORT_VALID);
	if (!import)
		return;
	withdraw_import(import);
	release_if_drained(import);
}

void import_piece_done(struct import *import)
{
	import->pieces--;
	release_if_drained(import);
}

/* ---- Exporting ---- */

static struct export *export_at(struct list *in_peer)
{
	return container_of(in_peer, struct export, in_peer);
}

static void free_export(struct export *export)
{
	list_remove(&export->in_mem);
	list_remove(&export->in_peer);
	list_remove(&export->awaiting_pins);
	mem_release(export->regions, export->mem);
	heap_free(export);
}

static bool is_exported_to(const struct mem *mem, const struct peer *peer)
{
	list_each (node, &mem->exports)
		if (container_of(node, struct export, in_mem)->peer == peer)
			return true;
	return false;
}

/* An rkey cannot have a right for which each access must be checked. The importer emulates such
 * accesses. But in wire version 1 it would refuse them, so there the mem gets no rkeys at all. */
static uint32_t rkey_rights(const struct peer *peer, const struct mem *mem)
{
	uint32_t rights = mem->rights & (FABRT_REMOTE_READ | FABRT_REMOTE_WRITE);
	return peer->version < 2 && rights & mem->unsure_rights ? 0 : rights & ~mem->unsure_rights;
}

/* Encodes an rkey for each rail in @range that the region uses and that can register it. Returns
 * the length. */
static size_t encode_rkeys(const struct peer *peer, struct mem *mem, struct rail_range range,
			   uint8_t *to)
{
	uint32_t rights = rkey_rights(peer, mem);
	uint64_t offset = (uintptr_t)mem->addr - (uintptr_t)mem->region->addr;
	size_t len = 0;
	for (unsigned i = 0; i < mem_rail_count(mem, range); i++) {
		unsigned index = mem_rail(mem, range, i);
		struct rail *rail = peer->paths.rails->at[index];
		const struct mr *mr;
		if (mem_get_mr(mem, rail, rights, &mr) < 0) {
			log_line(&peer->loop->settings, LOG_WARN, "a region cannot use rail %u: %s",
				 rail->index, error_text());
			continue;
		}
		rail_key_encode(to + len, &(struct rail_key){index, mr->key, mr->address + offset});
		len += RAIL_KEY_SIZE;
	}
	return len;
}

/* The other end of a transfer may be on a device, so host memory needs rkeys for both kinds of
 * traffic. Those for host traffic come first. */
static size_t encode_all_rkeys(const struct peer *peer, struct mem *mem, uint8_t *to)
{
	const struct rail_set *set = peer->paths.rails;
	struct rail_range host = rail_range_for(set, set->count, TRAFFIC_HOST);
	struct rail_range device = rail_range_for(set, set->count, TRAFFIC_DEVICE);
	size_t len =
		!mem->device && host.first != device.first ? encode_rkeys(peer, mem, host, to) : 0;
	return len + encode_rkeys(peer, mem, device, to + len);
}

/* Returns -ENOBUFS if the peer should ask again later, and otherwise 0. */
static int try_grant(struct export *export)
{
	struct peer *peer = export->peer;
	struct rma_peer *rma = peer->rma;
	if (!key_is_mappable(&export->mem->key) || !peer->sharing.link)
		return 0;
	if (!rma->straggler)
		rma->straggler = heap_alloc(sizeof *rma->straggler);
	int rc = rma->straggler ? grant_pass(peer, export->mem) : -EAGAIN;
	export->has_grant = rc == 0;
	return rc == -EAGAIN ? -ENOBUFS : 0;
}

/* Fills in @reply, whose data is @rkeys. Returns the reply's status. */
static int fill_reply(struct export *export, struct record *reply, uint8_t *rkeys)
{
	struct peer *peer = export->peer;
	struct mem *mem = export->mem;
	if (mem->revoked)
		return -EACCES;
	/* Staged memory is exported with no rkeys, so that the peer does not ask again. */
	bool is_direct = rkey_rights(peer, mem) &&
			 mem_is_direct(mem, rail_set_caps(peer->paths.rails, TRAFFIC_DEVICE));
	reply->len = is_direct ? encode_all_rkeys(peer, mem, rkeys) : 0;
	peer->rma->has_exported_device |= mem->device && reply->len > 0;
	if (is_direct && reply->len == 0)
		return -EIO;
	int rc = try_grant(export);
	if (rc < 0) {
		reply->len = 0;
		return rc;
	}
	reply->rkey_reply = (struct record_rkey_reply){
		mem->len, is_direct ? mem->rights & ~mem->unsure_rights : mem->rights,
		export->has_grant};
	export->has_rkeys = is_direct;
	return 0;
}

static void answer(struct export *export)
{
	uint8_t rkeys[MAX_RAILS * RAIL_KEY_SIZE];
	struct record reply = {.type = RECORD_RKEY_REPLY,
			       .id = export->import_id,
			       .data = rkeys,
			       .rkey_reply = {0}};
	list_remove(&export->awaiting_pins);
	reply.status = fill_reply(export, &reply, rkeys);
	channel_answer(export->peer->channel, &reply);
	peer_schedule_send(export->peer);
	if (reply.status < 0)
		free_export(export);
}

static bool awaits_pins(const struct export *export)
{
	return mem_awaits_pins(export->mem,
			       rail_set_caps(export->peer->paths.rails, TRAFFIC_DEVICE));
}

/* Unless it fails, this answers the request, now or once the region is pinned. */
static int add_export(struct peer *peer, struct mem *mem, uint64_t import_id)
{
	if (peer->rma->always_emulates)
		return -ENOTSUP;
	if (!mem || !(mem->rights & (FABRT_REMOTE_READ | FABRT_REMOTE_WRITE)))
		return -EACCES;
	struct export *export = heap_alloc(sizeof *export);
	if (!export)
		return -ENOMEM;
	*export = (struct export){.peer = peer,
				  .regions = peer->rma->shared->regions,
				  .mem = mem,
				  .import_id = import_id};
	list_append(&mem->exports, &export->in_mem);
	list_append(&peer->rma->exports, &export->in_peer);
	list_append(&peer->rma->shared->exports_awaiting_pins, &export->awaiting_pins);
	mem_hold(mem);
	if (!awaits_pins(export))
		answer(export);
	return 0;
}

NOINLINE void rkeys_handle_request(struct peer *peer, const struct record *record)
{
	struct mem *mem = mem_find_key(peer->rma->shared->regions, &record->access.key);
	if (mem && is_exported_to(mem, peer)) {
		peer_drop_malformed(peer, "a request for a key that it holds");
		return;
	}
	struct record refusal = {.type = RECORD_RKEY_REPLY, .id = record->id, .rkey_reply = {0}};
	refusal.status = add_export(peer, mem, record->id);
	if (refusal.status < 0)
		channel_answer(peer->channel, &refusal);
}

void rkeys_answer_pinned(struct rma *rma)
{
	list_each (node, &rma->exports_awaiting_pins) {
		struct export *export = container_of(node, struct export, awaiting_pins);
		if (peer_is_up(export->peer) && !awaits_pins(export))
			answer(export);
	}
}

void rkeys_revoke(struct mem *mem)
{
	list_each (node, &mem->exports) {
		struct export *export = container_of(node, struct export, in_mem);
		struct peer *peer = export->peer;
		if (!peer)
			free_export(export);
		if (!peer || !peer_is_up(peer))
			continue;
		if (list_linked(&export->awaiting_pins)) {
			answer(export);
			continue;
		}
		list_move(&peer->rma->revoked_exports, &export->in_peer);
		channel_answer_status(peer->channel, RECORD_RKEY_REVOKE, export->import_id, 0);
		peer_schedule_send(peer);
	}
}

/* Releases mostly come in the order of the revokes, so the search is short. */
NOINLINE void rkeys_handle_release(struct peer *peer, const struct record *record)
{
	list_each (node, &peer->rma->revoked_exports) {
		if (export_at(node)->mem->key.mem == record->id) {
			free_export(export_at(node));
			return;
		}
	}
	peer_drop_malformed(peer, "the release of a key that was not revoked");
}

/* Until the peer has closed its end too, its writes on a closed connectionless link can land, and
 * no completion reveals them. */
static void count_late_writes(struct peer *peer)
{
	list_each (node, &peer->paths.all)
		path_at(node)->rail->completions += path_at(node)->attempts.unconfirmed != 0;
}

/* A send that reaches the host does not show that an earlier write has reached a GPU. */
NOINLINE void rkeys_sync_devices(struct peer *peer)
{
	if (!peer->rma->has_exported_device)
		return;
	if (peer->rma->has_lost_link)
		count_late_writes(peer);
	if (devices_sync(&peer->rma->shared->regions->devices) < 0)
		peer_drop(peer, -EIO, "%s", error_text());
}

/* ---- Dropped peers ---- */

static void free_straggler(struct straggler *straggler)
{
	list_each (node, &straggler->exports)
		free_export(export_at(node));
	loop_timer_stop(straggler->loop, &straggler->check);
	fd_close(straggler->socket);
	list_remove(&straggler->node);
	heap_free(straggler);
}

static void check_straggler(struct timer *timer)
{
	struct straggler *straggler = container_of(timer, struct straggler, check);
	if (list_empty(&straggler->exports) || socket_has_ended(straggler->socket))
		free_straggler(straggler);
	else
		loop_timer(
			straggler->loop, timer,
			backoff(FIRST_STRAGGLER_CHECK, MAX_STRAGGLER_CHECK, straggler->checks++));
}

void rkeys_forget_stragglers(struct rma *rma)
{
	list_each (node, &rma->stragglers)
		free_straggler(container_of(node, struct straggler, node));
}

/* Returns NULL unless the peer is a straggler. */
static struct straggler *take_straggler(struct peer *peer)
{
	struct straggler *straggler = peer->rma->straggler;
	if (!straggler || peer->sharing.busy_socket < 0 || peer->loop->closing) {
		heap_free(straggler);
		fd_close(peer->sharing.busy_socket);
		return NULL;
	}
	*straggler = (struct straggler){.loop = peer->loop, .socket = peer->sharing.busy_socket};
	list_init(&straggler->exports);
	list_append(&peer->rma->shared->stragglers, &straggler->node);
	timer_init(&straggler->check, check_straggler);
	loop_timer(peer->loop, &straggler->check, 0);
	return straggler;
}

/* Returns whether the peer may still reach the memory. Closing a connectionless link does not stop
 * the peer from using its rkeys. */
static bool end_export(struct export *export, struct straggler *straggler)
{
	const struct peer *peer = export->peer;
	struct mem *mem = export->mem;
	bool is_reached = (export->has_grant && peer->sharing.busy_socket >= 0) ||
			  (export->has_rkeys && peer->paths.rails->transport->offer.connectionless);
	if (straggler && export->has_grant && mem->parent && !mem->region->revoked) {
		export->peer = NULL;
		list_move(&mem->region->exports, &export->in_mem);
		list_move(&straggler->exports, &export->in_peer);
	} else {
		free_export(export);
	}
	return is_reached;
}

bool rkeys_destroy(struct peer *peer)
{
	struct straggler *straggler = take_straggler(peer);
	struct rma_peer *rma = peer->rma;
	struct list *imports[] = {&rma->imports_to_request, &rma->imports};
	struct list *exports[] = {&rma->exports, &rma->revoked_exports};
	bool is_reached = false;
	for (size_t i = 0; i < COUNT_OF(imports); i++)
		list_each (node, imports[i])
			free_import(container_of(node, struct import, node));
	for (size_t i = 0; i < COUNT_OF(exports); i++)
		list_each (node, exports[i])
			is_reached |= end_export(export_at(node), straggler);
	return is_reached;
}
