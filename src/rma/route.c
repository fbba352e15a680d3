#include "rma/route.h"

#include "peer/paths.h"
#include "rma/imports.h"

/* A NIC goes on completing writes to a process that has stopped, and so sends no echo. */
enum {
	MAX_UNPROVED = 4096
};

static const struct rail_caps *caps_of(const struct route *route)
{
	return route->line.path.rail->caps;
}

static struct piece *piece_in(struct list *node)
{
	return container_of(node, struct piece, in_route);
}

void route_init(struct route *route)
{
	batch_init(&route->batch);
	list_init(&route->staged);
	list_init(&route->moving);
	list_init(&route->unproved);
}

/* A run starts only if all of it would fit. Else each completion would make room for a run of one.
 */
bool route_has_room(const struct route *route, size_t len, bool batches)
{
	const struct rail_caps *caps = caps_of(route);
	if (route->posts >= caps->max_posts_in_flight ||
	    route->bytes >= caps->max_bytes_in_flight || route->unproved_count >= MAX_UNPROVED ||
	    route->batch.refused)
		return false;
	if (!batches || route->batch.length % MAX_BATCH > 0)
		return true;
	size_t posts = min_u64(MAX_BATCH, caps->max_posts_in_flight / 2);
	size_t bytes = min_u64(MAX_BATCH * len, caps->max_bytes_in_flight / 2);
	return route->posts + posts <= caps->max_posts_in_flight &&
	       route->bytes + bytes <= caps->max_bytes_in_flight;
}

/* ---- Proof of delivery ---- */

static void finish(struct piece *piece)
{
	import_piece_done(piece->import);
	piece_finish(piece, 0);
}

void route_take_echo(struct path *path)
{
	struct route *route = route_of(path);
	list_each (node, &route->unproved) {
		if (piece_in(node)->proof > path->echoes)
			continue;
		route->unproved_count--;
		finish(piece_in(node));
	}
}

/* The probe waits for what is under way now, but not for what follows that. */
static void await_proof(struct route *route, struct piece *piece)
{
	list_move(&route->unproved, &piece->in_route);
	route->unproved_count++;
	if (route->until_probe == 0 && piece->proof > route->line.path.probes_wanted)
		route->until_probe = route->posts + 1;
}

/* A device needs its host to flush it, whatever the provider proves. */
static bool needs_probe_after_completion(const struct piece *piece)
{
	enum delivery delivery = caps_of(piece->route)->delivery;
	return piece->move.is_write &&
	       (delivery == CONFIRMED_BY_SEND_AFTER_COMPLETION ||
		(delivery == CONFIRMED_BY_COMPLETION && key_is_for_device(&piece->span->key)));
}

static void on_done(struct post *post, size_t received)
{
	(void)received;
	struct piece *piece = container_of(post, struct piece, move.post);
	struct route *route = piece->route;
	struct path *path = &route->line.path;
	route->bytes -= piece->len;
	route->posts--;
	path->rail->bytes_in_flight -= piece->len;
	path->heard = path->peer->liveness.heard = true;
	peer_schedule_send(path->peer);
	if (needs_probe_after_completion(piece))
		piece->proof = path->probes + 1;
	if (piece->proof > path->echoes)
		await_proof(route, piece);
	else
		finish(piece);
	if (route->until_probe > 0 && --route->until_probe == 0)
		path_probe_anew(path);
}

/* ---- Posting ---- */

void route_stage(struct route *route, struct piece *piece)
{
	piece->route = route;
	piece->proof = 0;
	piece->move.post.done = on_done;
	batch_add(&route->batch, &piece->move);
	list_append(&route->moving, &piece->in_route);
	route->bytes += piece->len;
	route->posts++;
	route->line.path.rail->bytes_in_flight += piece->len;
	if (!list_linked(&route->staged))
		list_append(&transfer_remote(piece->transfer)->staged_routes, &route->staged);
}

static void post_run(struct route *route)
{
	struct path *path = &route->line.path;
	bool probe_may_follow = caps_of(route)->delivery == CONFIRMED_BY_SEND_AFTER_POST;
	struct piece *last_write = NULL;
	while (route->batch.length > 0) {
		struct rma_request *move;
		int rc = batch_post_next(&route->batch, path->link, &move);
		if (rc < 0) {
			path_post_refused(path, rc);
			return;
		}
		if (probe_may_follow && move->is_write) {
			last_write = container_of(move, struct piece, move);
			last_write->proof = path->probes + 1;
		}
	}
	list_remove(&route->staged);
	/* If it is full, more is likely to come. */
	if (last_write && route_has_room(route, last_write->len, last_write->move.batches))
		path_probe_anew(path);
}

void routes_post(struct remote *remote)
{
	list_each (node, &remote->staged_routes) {
		struct route *route = container_of(node, struct route, staged);
		if (path_is_up(&route->line.path))
			post_run(route);
	}
}

/* ---- Failover ---- */

void route_link_closed(struct route *route)
{
	route->line.path.rail->bytes_in_flight -= route->bytes;
	route->bytes = route->posts = route->unproved_count = route->until_probe = 0;
	batch_init(&route->batch);
	list_remove(&route->staged);
	list_each (node, &route->unproved)
		list_move(&route->moving, node);
}

void route_give_back(struct path *path)
{
	struct list *node;
	while ((node = list_pop(&route_of(path)->moving))) {
		struct piece *piece = piece_in(node);
		import_piece_done(piece->import);
		piece->import = NULL;
		piece_lose(piece);
	}
	peer_schedule_send(path->peer);
}
