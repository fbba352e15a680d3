#include "rma/native.h"

#include "mem/mr.h"
#include "peer/paths.h"
#include "rma/imports.h"
#include "rma/route.h"
#include "runtime/log.h"

#define THINNEST_STRIPE (64 * KIB)
#define PAGE (4 * KIB)

enum {
	/* How many spans ahead a transfer that must wait for one key asks for others too. */
	LOOK_AHEAD = 256,
	/* How many transfers whose rails are full are passed, in search of one that has others. */
	MAX_PASSED = 16,
};

/* Where a piece goes. The key is for the very rail at the other end of the route. */
struct choice {
	struct route *route;
	const struct rail_key *key;
	bool any_usable; /* now or soon */
};

static void await_lease(struct remote *remote, struct transfer *transfer, struct import *import)
{
	list_move(&import->waiting, &transfer->queued);
	uint64_t end = min_u64(transfer->count, (uint64_t)transfer->next + LOOK_AHEAD);
	for (uint32_t i = transfer->next; i < end; i++)
		if (remote_goes_native(remote, &transfer->spans[i]))
			import_get(remote, &transfer->spans[i].key);
}

/* The two lists of rails pair up by index, and the shorter starts over. */
static unsigned count_pairs(const struct peer *peer, const struct span *span,
			    const struct import *import)
{
	const struct rail_set *set = peer->paths.rails;
	if (span_takes_shortcut(span, set))
		return 1;
	return (unsigned)max_u64(mem_rail_count(span->local, set), import->rail_count);
}

static size_t stripe_size(const struct span *span, unsigned pairs)
{
	if (span->len < STRIPED_FROM)
		return span->len;
	return max_u64(((span->len - 1) / pairs / PAGE + 1) * PAGE, THINNEST_STRIPE);
}

static bool batches(const struct transfer *transfer)
{
	return transfer->is_write && transfer->ahead.span->len < STRIPED_FROM;
}

/* The least busy that has room; a slow one stays busy for longer, and so gets less. */
static struct choice choose_pair(struct remote *remote, const struct transfer *transfer,
				 const struct import *import)
{
	struct peer *peer = peer_of(remote);
	const struct span *span = transfer->ahead.span;
	unsigned pairs = count_pairs(peer, span, import);
	unsigned local_count = mem_rail_count(span->local, peer->paths.rails);
	struct choice best = {0};
	size_t least = SIZE_MAX;
	for (unsigned i = 0; i < pairs; i++) {
		unsigned pair = (remote->rotor + i) % pairs;
		const struct rail_key *key = &import->rail_keys[pair % import->rail_count];
		unsigned local_index = mem_rail(span->local, peer->paths.rails, pair % local_count);
		struct path *path = path_get(peer, local_index, (unsigned)key->rail);
		if (!path)
			continue;
		path_want(path);
		best.any_usable |= !path->failed;
		struct route *route = route_of(path);
		size_t load = route->bytes + path->rail->bytes_in_flight;
		if (path_is_up(path) && load < least &&
		    route_has_room(route, span->len, batches(transfer))) {
			best = (struct choice){route, key, true};
			least = load;
		}
	}
	return best;
}

static struct choice choose(struct remote *remote, const struct transfer *transfer,
			    const struct import *import)
{
	const struct paths *paths = &peer_of(remote)->paths;
	const struct span *span = transfer->ahead.span;
	if (!span_takes_shortcut(span, paths->rails))
		return import->rail_count ? choose_pair(remote, transfer, import)
					  : (struct choice){0};
	struct route *route = paths->frame_paths[0] ? route_of(paths->frame_paths[0]) : NULL;
	bool has_room =
		import->has_local && route && route_has_room(route, span->len, batches(transfer));
	return (struct choice){has_room ? route : NULL, &import->shortcut, import->has_local};
}

/* Memory that is not registered is pinned for this piece alone, so no pin outlives its mapping. */
static int expose_local(struct piece *piece, struct rail *rail)
{
	uint32_t use = piece->transfer->is_write ? MR_LOCAL_SOURCE : MR_LOCAL_SINK;
	if (piece->span->local)
		return mem_get_mr(piece->span->local, rail, use, &piece->move.mr);
	piece->move.mr = &piece->pin;
	return rail->ops->register_host(rail, piece_addr(piece), piece->len, use, &piece->pin);
}

static void emulate(struct transfer *transfer)
{
	transfer->must_emulate = true;
	transfer_schedule(transfer);
}

static void stage_piece(struct remote *remote, struct transfer *transfer, struct import *import,
			struct choice choice)
{
	const struct span *span = transfer->ahead.span;
	struct rail *rail = choice.route->line.path.rail;
	size_t stripe = stripe_size(span, count_pairs(peer_of(remote), span, import));
	struct piece *piece = piece_new(transfer, min_u64(stripe, rail->caps->max_piece));
	if (!piece)
		return;
	piece->move = (struct rma_request){
		.local = piece_addr(piece),
		.len = piece->len,
		.key = choice.key->key,
		.address = choice.key->address + span->offset + piece->at,
		.is_write = transfer->is_write,
		.high_pps = transfer->high_pps,
		.batches = batches(transfer),
	};
	if (rail->caps->pins && expose_local(piece, rail) < 0) {
		log_line(&remote->rma->loop->settings, LOG_WARN, "emulating a transfer: %s",
			 error_text());
		piece_free(remote, piece);
		emulate(transfer);
		return;
	}
	transfer->must_flush |= !transfer->is_write && span_is_on_device(span);
	piece->import = import;
	import->pieces++;
	remote->rotor++;
	route_stage(choice.route, piece);
	piece_posted(piece);
}

/* False if it has to wait for one of its rails. */
static bool advance_leased(struct remote *remote, struct transfer *transfer, struct import *import)
{
	const struct span *span = transfer->ahead.span;
	int status = access_check(import->rkey_reply.rights, import->rkey_reply.len,
				  transfer->is_write ? FABRT_REMOTE_WRITE : FABRT_REMOTE_READ,
				  span->offset, span->len);
	if (status < 0) {
		transfer_fail(transfer, status);
		return true;
	}
	struct choice choice = choose(remote, transfer, import);
	if (choice.route)
		stage_piece(remote, transfer, import, choice);
	else if (!choice.any_usable)
		emulate(transfer);
	return choice.route || !choice.any_usable;
}

static bool advance(struct remote *remote, struct transfer *transfer)
{
	const struct span *span = transfer->ahead.span;
	struct import *import =
		remote_goes_native(remote, span) ? import_get(remote, &span->key) : NULL;
	if (!import)
		emulate(transfer);
	else if (import->state != IMPORT_GRANTED)
		await_lease(remote, transfer, import);
	else
		return advance_leased(remote, transfer, import);
	return true;
}

static bool may_stage(struct remote *remote)
{
	return peer_is_up(peer_of(remote)) && !session_is_held(&remote->session);
}

/* One that advances leaves its place, and one that is passed keeps it. */
static void stage(struct remote *remote)
{
	struct list *last_passed = &remote->natives;
	unsigned may_pass = peer_of(remote)->paths.is_multipath ? MAX_PASSED : 0;
	while (last_passed->next != &remote->natives && may_stage(remote)) {
		if (advance(remote, container_of(last_passed->next, struct transfer, queued)))
			continue;
		if (may_pass-- == 0)
			return;
		last_passed = last_passed->next;
	}
}

void native_post(struct remote *remote)
{
	routes_post(remote); /* what was refused, so that its route has room again */
	stage(remote);
	routes_post(remote);
}
