#include "peer/paths.h"

#include <string.h>

#include "runtime/heap.h"

enum {
	CHECKS_IN_A_TIMEOUT = 16,
	STRIKES = 3,
};

/* ---- Which are open, and which carry frames ---- */

bool paths_alive(const struct peer *peer)
{
	paths_each(node, peer) if (path_at(node)->link &&
				   path_at(node)->state != PATH_CLOSING) return true;
	return false;
}

static bool may_carry(const struct path *path)
{
	return path_is_up(path) && (!path->peer->paths.rails->has_local || path->is_local);
}

/* Those that are up stay, so that frames keep their order. */
static void choose_carriers(struct paths *paths)
{
	struct path *chosen[MAX_FRAME_PATHS] = {0};
	unsigned count = 0;
	for (unsigned i = 0; i < MAX_FRAME_PATHS; i++)
		if (paths->frame_paths[i] && path_is_up(paths->frame_paths[i]))
			chosen[count++] = paths->frame_paths[i];
	list_each (node, &paths->all)
		if (count < MAX_FRAME_PATHS && may_carry(path_at(node)) &&
		    path_at(node) != chosen[0])
			chosen[count++] = path_at(node);
	memcpy(paths->frame_paths, chosen, sizeof chosen);
}

static unsigned count_promising(const struct peer *peer)
{
	unsigned count = 0;
	paths_each(node, peer) count += !path_at(node)->failed && path_at(node)->link;
	return count;
}

/* The spare is what lets the listener say that the other has failed. Peers start at different
 * rails, so that their frames do not all take the same NIC. Pairs do not wrap at the width: with
 * unequal counts, the last and the first may share a rail. */
static void open_spares(struct peer *peer)
{
	const struct paths *paths = &peer->paths;
	uint64_t width = max_u64(paths->rails->count, paths->remote_rails);
	uint64_t first = paths->remote_id % (UINT64_C(1) << TABLE_INDEX_BITS);
	for (uint64_t i = 0; i < width && count_promising(peer) < MAX_FRAME_PATHS; i++) {
		unsigned pair = (unsigned)(first % width + i);
		struct path *path =
			path_get(peer, pair % paths->rails->count, pair % paths->remote_rails);
		if (!path)
			return;
		path_want(path);
	}
}

static void open_carriers(struct peer *peer)
{
	const struct paths *paths = &peer->paths;
	if (paths->remote_rails == 0)
		return;
	if (!paths->rails->has_local) {
		open_spares(peer);
		return;
	}
	struct path *path = path_get(peer, paths->rails->count - 1, paths->remote_rails - 1);
	if (path)
		path_want(path);
}

void paths_changed(struct peer *peer)
{
	struct paths *paths = &peer->paths;
	choose_carriers(paths);
	if (peer->state == PEER_DROPPED)
		return;
	if (peer->dialled && !paths->abandoned)
		open_carriers(peer);
	peer_schedule_send(peer);
	if (!paths->frame_paths[0])
		peer_start_waiting(peer);
	/* With neither, nothing more can come. */
	if (peer->control_ended && !paths_alive(peer))
		loop_timer(peer->loop, &peer->hang_up, 0);
}

static int learn_far_side(struct peer *peer, unsigned remote_rails, size_t max_frame)
{
	struct paths *paths = &peer->paths;
	paths->by_rail = heap_alloc_zeroed(paths->rails->count * sizeof(struct path *));
	if (!paths->by_rail)
		return fail(-ENOMEM, "there is no memory for a link");
	paths->remote_rails = remote_rails;
	paths->max_frame_requests =
		paths->rails->at[paths->rails->count - 1]->caps->max_frame_requests;
	paths->is_multipath = remote_rails > 1 || paths->rails->count > 1;
	paths->max_frame = min_u64(rail_set_max_frame(paths->rails), max_frame / 8 * 8);
	return 0;
}

/* The rail is at the host that was dialled, whatever the other side believes its address to be. */
static void move_beside_control(const struct peer *peer, struct rail_name *name)
{
	union ip claimed = ip_from_bytes(name->bytes, name->len), at = peer->control->remote;
	ip_set_port(&at, ip_port(&claimed));
	*name = (struct rail_name){.len = (uint8_t)ip_size(&at)};
	memcpy(name->bytes, &at, name->len);
}

int paths_dial(struct peer *peer, struct rail_set *rails, const struct welcome *welcome)
{
	struct paths *paths = &peer->paths;
	paths->rails = rails;
	paths->remote_id = welcome->peer;
	paths->names = heap_alloc(welcome->rails * sizeof *paths->names);
	if (!paths->names)
		return fail(-ENOMEM, "there is no memory for a link");
	for (unsigned i = 0; i < welcome->rails; i++) {
		paths->names[i] = welcome->names[i];
		if (welcome->uses_control_host)
			move_beside_control(peer, &paths->names[i]);
	}
	int rc = learn_far_side(peer, welcome->rails, welcome->max_frame);
	if (rc == 0)
		open_carriers(peer);
	return rc;
}

static bool expects(const struct peer *peer, const struct rail *rail,
		    const struct link_token *token)
{
	const struct paths *paths = &peer->paths;
	if (peer->dialled || peer->state == PEER_DROPPED ||
	    token->id.listener_rail >= paths->rails->count ||
	    paths->rails->at[token->id.listener_rail] != rail)
		return false;
	return !paths->remote_rails ||
	       (paths->is_multipath && paths->remote_rails == token->dialler_rails);
}

void paths_take_request(struct peers *peers, struct conn_request *request)
{
	struct link_token token;
	if (!link_token_decode(request->token, request->len, &token))
		return;
	struct peer *peer = table_find(&peers->table, token.peer);
	if (!peer || !expects(peer, request->rail, &token) ||
	    !control_verify_link(peer->control, PROVE_LINK_REQUEST, &token))
		return;
	if (!peer->paths.remote_rails &&
	    learn_far_side(peer, token.dialler_rails, token.max_frame) < 0) {
		peer_drop(peer, -ENOMEM, "%s", error_text());
		return;
	}
	list_remove(&peer->expected);
	struct path *path = path_get(peer, token.id.listener_rail, token.id.dialler_rail);
	if (path)
		path_accept(path, request, &token);
}

void paths_abandon(struct peer *peer)
{
	peer->paths.abandoned = true;
	paths_each(node, peer) path_fail(path_at(node), -ETIMEDOUT);
}

void paths_close(struct peer *peer)
{
	loop_timer_stop(peer->loop, &peer->paths.check);
	paths_each(node, peer) path_close(path_at(node));
	choose_carriers(&peer->paths);
}

/* ---- Silence ---- */

void path_probe(struct path *path)
{
	path->probes_wanted = max_u64(path->probes_wanted, path->echoes + 1);
	path->peer->paths.owe_frames |= path_owes_probe(path);
}

void path_probe_anew(struct path *path)
{
	path->probes_wanted = path->probes + 1;
	path->peer->paths.owe_frames |= path_owes_probe(path);
}

void paths_probe(struct peer *peer)
{
	paths_each(node, peer) if (path_is_up(path_at(node))) path_probe(path_at(node));
	peer_schedule_send(peer);
}

void paths_start_checking(struct peer *peer)
{
	uint64_t timeout = peer->loop->settings.peer_timeout_ms * MILLISECOND;
	if (peer->paths.is_multipath && peer_is_up(peer) && !timer_running(&peer->paths.check))
		loop_timer(peer->loop, &peer->paths.check, timeout / CHECKS_IN_A_TIMEOUT);
}

/* When no link answers, only the control connection can tell their failure from a peer that has
 * stopped. It is the dialler who can open others. */
void paths_take_knock(struct peer *peer)
{
	if (!peer_is_up(peer) || !peer->paths.is_multipath)
		return;
	if (!peer->dialled) {
		control_send_keepalive(peer->control);
		return;
	}
	peer->paths.is_vouched_for = true;
	peer_start_waiting(peer);
	paths_probe(peer);
}

/* Only a check in which the peer has shown life counts against a link. */
static void count_strikes(struct peer *peer, bool peer_lives)
{
	paths_each(node, peer)
	{
		struct path *path = path_at(node);
		bool is_asked = path_is_up(path) && path->probes_wanted > path->echoes;
		path->strikes = path->heard || !is_asked ? 0 : path->strikes + peer_lives;
		path->heard = false;
		if (path->strikes >= STRIKES && !path->is_local)
			path_fail(path, -ETIMEDOUT);
	}
}

static void check(struct timer *timer)
{
	struct peer *peer = container_of(timer, struct peer, paths.check);
	struct paths *paths = &peer->paths;
	bool any_heard = false;
	paths_each(node, peer) any_heard |= path_at(node)->heard;
	count_strikes(peer, any_heard || paths->is_vouched_for);
	paths->is_vouched_for = false;
	bool goes_on = peer_is_up(peer) && timer_running(&peer->liveness.tick);
	paths->silent_checks = goes_on && !any_heard ? paths->silent_checks + 1 : 0;
	if (!goes_on)
		return;
	if (!any_heard)
		paths->silent_at = peer->loop->now;
	paths_probe(peer);
	paths_start_checking(peer);
	if (paths->silent_checks > 1 && !peer->control_ended)
		control_send_keepalive(peer->control);
}

/* ---- What the two sides tell each other ---- */

bool paths_next_record(struct peer *peer, struct record *record)
{
	paths_each(node, peer)
	{
		struct path *path = path_at(node);
		uint32_t closed = path_closed_here(path);
		if (!peer->paths.is_multipath || (!path->wish_due && closed <= path->told))
			continue;
		*record = (struct record){
			.type = path->wish_due ? RECORD_LINK_REQUEST : RECORD_LINK_CLOSED,
			.id = link_id_encode(path_link_id(path, closed)),
		};
		if (!path->wish_due)
			path->told = closed;
		path->wish_due = false;
		return true;
	}
	peer->paths.owe_records = false;
	return false;
}

RARE void paths_take_record(struct peer *peer, const struct record *record)
{
	struct link_id id = link_id_decode(record->id);
	unsigned local_index = peer->dialled ? id.dialler_rail : id.listener_rail;
	unsigned remote_index = peer->dialled ? id.listener_rail : id.dialler_rail;
	bool is_wish = record->type == RECORD_LINK_REQUEST;
	bool valid = peer->paths.is_multipath && local_index < peer->paths.rails->count &&
		     remote_index < peer->paths.remote_rails && (peer->dialled || !is_wish);
	struct path *path = valid ? path_get(peer, local_index, remote_index) : NULL;
	if (!path || (peer->dialled && id.attempt > path->attempt))
		peer_drop_malformed(peer, "word of a link that cannot be");
	else if (is_wish)
		path_want(path);
	else
		path_closed_there(path, id.attempt);
}

void paths_init(struct peer *peer)
{
	peer->paths = (struct paths){.max_frame = FRAME_SMALL};
	list_init(&peer->paths.all);
	timer_init(&peer->paths.check, check);
}

void paths_destroy(struct peer *peer)
{
	paths_close(peer);
	paths_each(node, peer) heap_free(path_at(node));
	heap_free(peer->paths.by_rail);
	heap_free(peer->paths.names);
	paths_init(peer);
}
