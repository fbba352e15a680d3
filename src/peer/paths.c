#include <assert.h>
#include <stdio.h>
#include <string.h>

#include "peer/pairing.h"
#include "peer/peer.h"
#include "runtime/backoff.h"
#include "runtime/heap.h"
#include "runtime/log.h"

#define FIRST_RETRY (10 * MILLISECOND)
/* While dialling, how long an unproven path has before other pairs of rails are tried beside it. */
#define UNPROVEN_HEAD_START (100 * MILLISECOND)

enum {
	/* A listener with many pending connections evicts the slowest, which may be a real peer's.
	 */
	MAX_TRIES_WHILE_DIALLING = 5,
	MAX_UNPROVEN_TRIES = 2,
};

static void open_link(struct path *path);

static void set_state(struct path *path, enum path_state next)
{
	/* A listener can learn of a failed attempt that it never saw, hence PATH_DOWN. */
	enum {
		FROM_NO_LINK = BIT(PATH_CONNECTING) | BIT(PATH_DOWN)
	};
	static const unsigned may_become[] = {
		[PATH_UNUSED] = BIT(PATH_WANTED) | FROM_NO_LINK,
		[PATH_WANTED] = BIT(PATH_REQUESTED) | FROM_NO_LINK,
		[PATH_REQUESTED] = FROM_NO_LINK,
		[PATH_CONNECTING] = BIT(PATH_UP) | BIT(PATH_RECONNECTING) | BIT(PATH_CLOSING),
		[PATH_UP] = BIT(PATH_DRAINING) | BIT(PATH_CLOSING),
		[PATH_DRAINING] = BIT(PATH_CLOSING),
		[PATH_CLOSING] = BIT(PATH_DOWN),
		[PATH_DOWN] = BIT(PATH_RECONNECTING),
		[PATH_RECONNECTING] = BIT(PATH_UP) | BIT(PATH_CLOSING),
	};
	assert(may_become[path->state] & BIT(next));
	path->state = next;
	if (!path->is_unproven)
		return;
	struct reach *reach = &path->peer->paths.reach[path->local_index];
	if (path_has_failed(path)) {
		reach->usable &= ~rail_bit(path->remote_index);
	} else if (path_is_up(path)) {
		reach->usable |= rail_bit(path->remote_index);
		path->is_unproven = false;
	}
}

static bool is_connecting(const struct path *path)
{
	return path->state == PATH_CONNECTING || path->state == PATH_RECONNECTING;
}

static bool has_open_link(const struct path *path)
{
	return path->link && path->state != PATH_CLOSING;
}

/* The time that a link has to come up, and the longest backoff between two attempts. */
static uint64_t link_timeout(const struct path *path)
{
	return peer_timeout(path->peer) / 4;
}

static void set_timer(struct path *path, uint64_t delay)
{
	loop_timer(path->peer->loop, &path->timer, delay);
}

static struct link_id link_id_of(const struct path *path, uint32_t attempt)
{
	if (path->peer->is_dialler)
		return (struct link_id){path->local_index, path->remote_index, attempt};
	return (struct link_id){path->remote_index, path->local_index, attempt};
}

/* The number of the latest attempt whose link this side has closed, or has never opened. */
static uint32_t closed_locally(const struct path *path)
{
	const struct attempts *attempts = &path->attempts;
	return path->link ? attempts->latest - 1
			  : (uint32_t)max_u64(attempts->latest, attempts->closed_remotely);
}

/* ---- Frame paths ---- */

static bool may_carry_frames(const struct path *path)
{
	const struct rail_set *set = path->peer->paths.rails;
	return rail_range_has(rail_range_for(set, set->count, TRAFFIC_HOST), path->local_index);
}

bool path_is_essential(const struct path *path)
{
	const struct paths *paths = &path->peer->paths;
	return may_carry_frames(path) &&
	       rail_range_for(paths->rails, paths->rails->count, TRAFFIC_HOST).count == 1 &&
	       rail_range_for(paths->rails, paths->remote_rails, TRAFFIC_HOST).count == 1;
}

/* A frame path that is still up keeps its role, so that frames stay in order. */
static void choose_frame_paths(struct paths *paths)
{
	struct path *chosen[MAX_FRAME_PATHS] = {0};
	unsigned count = 0;
	for (unsigned i = 0; i < MAX_FRAME_PATHS; i++)
		if (paths->frame_paths[i] && path_is_up(paths->frame_paths[i]))
			chosen[count++] = paths->frame_paths[i];
	list_each (node, &paths->all) {
		struct path *path = path_at(node);
		if (count < MAX_FRAME_PATHS && path_is_up(path) && may_carry_frames(path) &&
		    path != chosen[0])
			chosen[count++] = path;
	}
	memcpy(paths->frame_paths, chosen, sizeof chosen);
}

static unsigned count_healthy_links(const struct paths *paths)
{
	unsigned count = 0;
	list_each (node, &paths->all)
		count += path_at(node)->link && !path_has_failed(path_at(node));
	return count;
}

/* Lists the rails of @range, starting at its rail number @first. */
static struct rail_indexes rotated(struct rail_range range, uint64_t first)
{
	struct rail_indexes list = {.count = range.count};
	for (unsigned i = 0; i < range.count; i++)
		list.at[i] = (uint8_t)rail_range_at(range, first + i);
	return list;
}

static bool needs_router(const struct paths *paths, unsigned local_index, unsigned remote_index)
{
	return paths->reach && !(paths->reach[local_index].same_subnet & rail_bit(remote_index));
}

/* Uses those of the pairs that need a router, or the others, until two links are open. */
static void open_pairs(struct peer *peer, const struct rail_indexes *local,
		       const struct rail_indexes *remote, bool routed)
{
	const struct paths *paths = &peer->paths;
	struct rail_pairs pairs;
	reach_pair(paths->reach, local, remote, &pairs);
	for (unsigned n = 0; n < pairs.count && count_healthy_links(paths) < MAX_FRAME_PATHS; n++) {
		unsigned from = local->at[pairs.at[n].local], to = remote->at[pairs.at[n].remote];
		if (needs_router(paths, from, to) == routed && !path_use(peer, from, to))
			return;
	}
}

/* Keeps two links open, so that the listener can report the failure of one on the other.
 *
 * Both sides' lists of rails are rotated by an amount that differs from peer to peer, which spreads
 * the peers' frames over the NICs. The lists are rotated before they are paired. So the first two
 * pairs use different rails on each side, even if one side has more rails than the other. */
static void open_frame_paths(struct peer *peer)
{
	const struct paths *paths = &peer->paths;
	if (paths->remote_rails == 0)
		return;
	struct rail_range local = rail_range_for(paths->rails, paths->rails->count, TRAFFIC_HOST);
	struct rail_range remote = rail_range_for(paths->rails, paths->remote_rails, TRAFFIC_HOST);
	uint64_t width = max_u64(local.count, remote.count);
	uint64_t first = paths->remote_id % (UINT64_C(1) << TABLE_INDEX_BITS) % width;
	struct rail_indexes from = rotated(local, first), to = rotated(remote, first);
	open_pairs(peer, &from, &to, false);
	open_pairs(peer, &from, &to, true);
}

static bool is_unreachable(const struct path *path)
{
	return path->is_unproven && path->failures >= MAX_UNPROVEN_TRIES;
}

static void schedule_reconnect(struct path *path)
{
	/* With no frame path, all traffic waits for this link, so the backoff stays short. */
	bool is_needed = !path->peer->paths.frame_paths[0];
	uint64_t max = link_timeout(path) / (is_needed ? 16 : 1);
	if (path->peer->is_dialler && path->state == PATH_DOWN &&
	    (is_needed || !is_unreachable(path)))
		set_timer(path, backoff(FIRST_RETRY, max, path->failures));
}

/* The peer has no frame path left, and a pair that could not be linked earlier may work by now. */
static void retry_unreachable(struct peer *peer)
{
	list_each (node, &peer->paths.all)
		if (is_unreachable(path_at(node)) && !timer_running(&path_at(node)->timer))
			schedule_reconnect(path_at(node));
}

/* Call when a path has come up or is no longer up. */
static void paths_changed(struct peer *peer)
{
	choose_frame_paths(&peer->paths);
	if (peer_is_dropped(peer))
		return;
	if (peer->is_dialler && !peer->paths.is_abandoned)
		open_frame_paths(peer);
	if (peer_is_up(peer) && !peer->paths.frame_paths[0])
		retry_unreachable(peer);
	peer_schedule_send(peer);
}

/* ---- Going down ---- */

/* For one peer, a rail counts as down while any of its paths to that peer is down. */
static void emit_rail_event(struct path *path, bool is_down)
{
	struct peer *peer = path->peer;
	if (path->reported_down == is_down || !peer_is_up(peer) || path->is_unproven)
		return;
	path->reported_down = is_down;
	log_line(&peer->loop->settings, is_down ? LOG_WARN : LOG_INFO,
		 "the link from rail %u to peer %s is %s", path->rail->index, peer->address,
		 is_down ? "down" : "up again");
	for (struct path *other = peer->paths.by_rail[path->local_index]; other;
	     other = other->next_on_rail)
		if (other != path && other->reported_down)
			return;
	char what[32];
	snprintf(what, sizeof what, "rail %u", path->rail->index);
	struct failure failure = {.status = path->status, .what = what};
	peer_emit(peer, is_down ? FABRT_EVENT_RAIL_DOWN : FABRT_EVENT_RAIL_UP, path->rail->index,
		  is_down ? &failure : NULL);
}

/* FABRT_EVENT_RAIL_DOWN waits for the peer's confirmation, which shows that the peer is alive. The
 * death of a peer therefore causes no rail event. */
static void check_close_confirmed(struct path *path)
{
	struct attempts *attempts = &path->attempts;
	if (!attempts->unconfirmed || attempts->closed_remotely < attempts->unconfirmed)
		return;
	attempts->unconfirmed = 0;
	path->peer->peers->events->close_confirmed(path);
	emit_rail_event(path, true);
}

static void count_failure(struct path *path, int status)
{
	if (path_is_up(path) && path->peer->loop->now - path->up_since > link_timeout(path))
		path->failures = 0;
	path->failures++;
	path->status = status;
}

static void close_link(struct path *path)
{
	loop_timer_stop(path->peer->loop, &path->timer);
	if (!has_open_link(path))
		return;
	set_state(path, PATH_CLOSING);
	link_ops(path->link)->close_link(path->link);
	loop_wake_host(path->peer->loop);
}

static void drain_then_fail(struct path *path, int status)
{
	set_state(path, PATH_DRAINING);
	path->status = status;
	set_timer(path, LAST_FRAMES_GRACE);
	paths_changed(path->peer);
}

void path_fail(struct path *path, int status)
{
	struct peer *peer = path->peer;
	if (!has_open_link(path) || peer_is_dropped(peer))
		return;
	if (!path_is_essential(path) || peer->state == PEER_DIALLING) {
		count_failure(path, status);
		close_link(path);
		paths_changed(peer);
	} else if (status == -EHOSTUNREACH && path_is_up(path)) {
		/* A NIC also reports this for a dead process. The control connection will show
		 * whether the peer has died. */
		drain_then_fail(path, status);
	} else {
		peer_drop_disconnected(peer, status);
	}
}

NOINLINE void path_post_refused(struct path *path, int status)
{
	if (status_is_shortage(status))
		peer_drop(path->peer, status, "a post lacks a resource here: %s",
			  status_text(status));
	else if (status == -EAGAIN)
		peer_schedule_send_retry(path->peer);
	else if (path_is_up(path))
		drain_then_fail(path, -ECONNRESET);
}

/* This side's end of the latest attempt has closed, or has never existed. */
static void end_attempt(struct path *path)
{
	struct peer *peer = path->peer;
	if (!path->attempts.unconfirmed)
		path->attempts.unconfirmed = closed_locally(path);
	peer->paths.records_due = true;
	if (peer->is_dialler && path->is_unproven && path->failures == MAX_UNPROVEN_TRIES)
		log_line(&peer->loop->settings, LOG_WARN,
			 "rail %u has no subnet in common with rail %u of peer %s, and cannot "
			 "reach it: %s",
			 path->rail->index, path->remote_index, peer->address,
			 status_text(path->status));
	if (peer->state != PEER_DIALLING)
		schedule_reconnect(path);
	else if (path->status != -ECONNREFUSED && path->failures < MAX_TRIES_WHILE_DIALLING &&
		 !status_is_shortage(path->status) && !peer->paths.start_error &&
		 !peer->paths.is_abandoned && !peer->paths.rails->transport->uses_control)
		open_link(path);
	paths_changed(peer);
	if (peer->state == PEER_DIALLING && peer->paths.links == 0)
		peer->peers->events->no_link(peer, path->status);
	else
		check_close_confirmed(path);
}

/* The peer has closed its end of @attempt and of all earlier attempts. */
static void handle_remote_close(struct path *path, uint32_t attempt)
{
	if (attempt <= path->attempts.closed_remotely)
		return;
	path->attempts.closed_remotely = attempt;
	if (attempt >= path->attempts.latest && path->link) {
		path_fail(path, -ECONNRESET);
	} else if (attempt > path->attempts.latest) { /* this side never accepted that attempt */
		count_failure(path, -EHOSTUNREACH);
		if (!path_has_failed(path))
			set_state(path, PATH_DOWN);
		end_attempt(path);
	}
	check_close_confirmed(path);
}

static void on_link_closed(void *owner)
{
	struct path *path = owner;
	struct peer *peer = path->peer;
	set_state(path, PATH_DOWN);
	path->link = NULL;
	path->probes = (struct probes){0};
	peer->paths.links--;
	peer->peers->events->link_closed(path);
	if (peer_is_dropped(peer))
		peer_continue_teardown(peer);
	else
		end_attempt(path);
}

static void on_link_broken(void *owner, int status)
{
	path_fail(owner, status);
}

/* ---- Coming up ---- */

static bool is_valid_accept_token(const struct path *path, const uint8_t *bytes, size_t len)
{
	struct link_token token;
	return link_token_decode(bytes, len, &token) &&
	       link_id_encode(token.id) ==
		       link_id_encode(link_id_of(path, path->attempts.latest)) &&
	       control_verify_link(path->peer->control, PROVE_CONN_ACCEPT, &token);
}

/* The peer's first link is up. An unproven path gets its whole timeout, not only its head start. */
static void end_dialling(struct path *path)
{
	if (path->is_unproven && path->state == PATH_CONNECTING)
		set_timer(path, link_timeout(path));
	schedule_reconnect(path);
}

static void on_link_up(void *owner, const uint8_t *token, size_t len)
{
	struct path *path = owner;
	struct peer *peer = path->peer;
	if (peer_is_dropped(peer) || !is_connecting(path))
		return;
	if (peer->is_dialler && !is_valid_accept_token(path, token, len)) {
		peer_drop(peer, -EACCES, "its rail has not proved the secret");
		return;
	}
	handle_remote_close(path, path->attempts.latest - 1);
	loop_timer_stop(peer->loop, &path->timer);
	set_state(path, PATH_UP);
	path->heard = true;
	path->up_since = peer->loop->now;
	peer->paths.probes_due = true;
	paths_changed(peer);
	if (!peer_is_dropped(peer) && !peer_is_up(peer)) {
		list_each (node, &peer->paths.all)
			end_dialling(path_at(node));
		peer->peers->events->first_link_up(peer);
	}
	emit_rail_event(path, false);
}

static int create_link(struct path *path, struct conn_request *request, struct link_token *token)
{
	static const struct link_events events = {on_link_up, on_link_broken, on_link_closed};
	struct peer *peer = path->peer;
	int rc = path->rail->ops->new_link(path->rail, request, &path->link);
	if (rc < 0)
		return rc;
	path->link->events = &events;
	path->link->owner = path;
	if (peer->paths.rails->transport->uses_control)
		path->link->control_fd = control_stop_reading(peer->control);
	peer->paths.links++;
	rc = peer->peers->events->link_created(path);
	if (rc < 0)
		return rc;
	if (!path_is_essential(path))
		set_timer(path, path->is_unproven && peer->state == PEER_DIALLING
					? min_u64(UNPROVEN_HEAD_START, link_timeout(path))
					: link_timeout(path));
	uint8_t bytes[LINK_TOKEN_SIZE];
	control_prove_link(peer->control, request ? PROVE_CONN_ACCEPT : PROVE_CONN_REQUEST, token);
	link_token_encode(bytes, token);
	if (request)
		return path->rail->ops->start(path->link, NULL, bytes, sizeof bytes);
	struct rail_name to = peer->paths.names[path->remote_index];
	rail_scope_name(path->rail, &to);
	return path->rail->ops->start(path->link, &to, bytes, sizeof bytes);
}

/* Starts the attempt that @token names: accepts @request or, if that is NULL, connects.
 *
 * The send task may be the caller, and must run no callback. So after a failure this function only
 * starts to close the link, and a later turn reports the failure. The close cannot wait as well,
 * because the link must release @request before the rail rejects the request. */
static void start_attempt(struct path *path, struct conn_request *request, struct link_token *token)
{
	struct peer *peer = path->peer;
	set_state(path, path->state == PATH_DOWN ? PATH_RECONNECTING : PATH_CONNECTING);
	path->attempts.latest = token->id.attempt;
	int rc = create_link(path, request, token);
	if (rc == 0)
		return;
	log_line(&peer->loop->settings, path->is_unproven ? LOG_INFO : LOG_WARN,
		 "cannot open a link on rail %u: %s", path->rail->index, error_text());
	if (peer->state == PEER_DIALLING) {
		peer->paths.start_error = rc;
		snprintf(peer->why, sizeof peer->why, "%s", error_text());
	} else if (path_is_essential(path)) {
		peer_drop(peer, rc, "%s", error_text());
	}
	count_failure(path, rc);
	close_link(path);
	if (!path->link) {
		set_state(path, PATH_CLOSING);
		set_timer(path, 0);
	}
}

static bool may_start_attempt(const struct path *path)
{
	return !path->link && path->state != PATH_CLOSING && !peer_is_dropped(path->peer);
}

static void open_link(struct path *path)
{
	const struct paths *paths = &path->peer->paths;
	struct link_token token = {
		.peer = paths->remote_id,
		.id = link_id_of(path, path->attempts.latest + 1),
		.dialler_rails = (uint8_t)paths->rails->count,
		.max_frame = (uint32_t)paths->max_frame,
	};
	if (may_start_attempt(path) && !peer_is_leaving(path->peer))
		start_attempt(path, NULL, &token);
}

/* A link that is overdue gets more time in two cases. Before the peer is up, the link may be the
 * only one that will ever work. And if the working links have been silent too, the peer is slow
 * and not the link. */
static void on_connect_timeout(struct path *path)
{
	struct peer *peer = path->peer;
	bool peer_is_slow = path->state == PATH_CONNECTING && peer->paths.frame_paths[0] &&
			    peer->loop->now < peer->liveness.silent_check_at + link_timeout(path);
	if (peer_is_up(peer) && !peer_is_slow) {
		path_fail(path, -ETIMEDOUT);
		return;
	}
	if (!peer_is_up(peer) && path->state == PATH_CONNECTING)
		set_state(path, PATH_RECONNECTING);
	set_timer(path, link_timeout(path));
	paths_changed(peer);
}

/* No link opens while the peer seems to be leaving, but the peer may turn out to be alive.
 *
 * Unproven paths retry one at a time. An attempt from the wrong NIC can spoil that from the right
 * NIC: the kernel asks for the peer's hardware address with the wrong source, and gets no answer.
 */
static bool must_wait_to_retry(const struct path *path)
{
	const struct paths *paths = &path->peer->paths;
	if (peer_is_leaving(path->peer))
		return true;
	if (!path->is_unproven || !paths->frame_paths[0])
		return false;
	list_each (node, &paths->all)
		if (path_at(node)->is_unproven && is_connecting(path_at(node)))
			return true;
	return false;
}

static void on_timer(struct timer *timer)
{
	struct path *path = container_of(timer, struct path, timer);
	if (peer_is_dropped(path->peer))
		return;
	if (path->state == PATH_DOWN && must_wait_to_retry(path)) {
		set_timer(path, link_timeout(path) / 4);
	} else if (path->state == PATH_DOWN) {
		open_link(path);
	} else if (is_connecting(path)) {
		on_connect_timeout(path);
	} else if (path->state == PATH_DRAINING) {
		path_fail(path, path->status);
	} else { /* start_attempt could not create a link */
		set_state(path, PATH_DOWN);
		end_attempt(path);
	}
}

static struct path *find_or_add(struct peer *peer, unsigned local_index, unsigned remote_index)
{
	struct paths *paths = &peer->paths;
	for (struct path *path = paths->by_rail[local_index]; path; path = path->next_on_rail)
		if (path->remote_index == remote_index)
			return path;
	struct path *path = peer->peers->events->new_path();
	if (!path) {
		peer_drop(peer, -ENOMEM, "there is no memory for a link");
		return NULL;
	}
	path->peer = peer;
	path->rail = paths->rails->at[local_index];
	path->local_index = (uint8_t)local_index;
	path->remote_index = (uint8_t)remote_index;
	path->is_unproven = needs_router(paths, local_index, remote_index);
	path->next_on_rail = paths->by_rail[local_index];
	paths->by_rail[local_index] = path;
	list_append(&paths->all, &path->node);
	timer_init(&path->timer, on_timer);
	return path;
}

struct path *path_use(struct peer *peer, unsigned local_index, unsigned remote_index)
{
	struct path *path = find_or_add(peer, local_index, remote_index);
	if (!path || path->state != PATH_UNUSED)
		return path;
	if (peer->is_dialler) {
		open_link(path);
	} else {
		set_state(path, PATH_WANTED);
		peer->paths.records_due = true;
		peer_schedule_send(peer);
	}
	return path;
}

/* ---- The first links ---- */

static int set_remote_limits(struct peer *peer, unsigned remote_rails, size_t max_frame)
{
	struct paths *paths = &peer->paths;
	const struct rail_set *set = paths->rails;
	paths->by_rail = heap_alloc_zeroed(set->count * sizeof(struct path *));
	if (!paths->by_rail)
		return fail(-ENOMEM, "there is no memory for a link");
	paths->remote_rails = remote_rails;
	paths->max_frame_requests = rail_set_caps(set, TRAFFIC_HOST)->max_frame_requests;
	paths->is_multipath = remote_rails > 1 || set->count > 1;
	paths->max_frame = min_u64(rail_set_max_frame(set), max_frame / 8 * 8);
	return 0;
}

/* Keeps the name's port, but takes the host that was dialled. Behind NAT, the listener does not
 * know the address at which it is reached. */
static void use_control_host(const struct peer *peer, struct rail_name *name)
{
	union ip claimed = ip_from_bytes(name->bytes, name->len), at = peer->control->remote;
	ip_set_port(&at, ip_port(&claimed));
	*name = (struct rail_name){.len = (uint8_t)ip_size(&at)};
	memcpy(name->bytes, &at, name->len);
}

int paths_adopt_rails(struct peer *peer, struct rail_set *rails, const struct handshake *message)
{
	peer->paths.rails = rails;
	rail_set_hold(rails);
	return pairing_get_reach(rails, peer->control, message, &peer->paths.reach);
}

int paths_dial(struct peer *peer, const struct welcome *welcome)
{
	struct paths *paths = &peer->paths;
	paths->remote_id = welcome->peer;
	paths->names = heap_alloc(welcome->rails * sizeof *paths->names);
	if (!paths->names)
		return fail(-ENOMEM, "there is no memory for a link");
	for (unsigned i = 0; i < welcome->rails; i++) {
		paths->names[i] = welcome->names[i];
		if (welcome->uses_control_host)
			use_control_host(peer, &paths->names[i]);
	}
	int rc = set_remote_limits(peer, welcome->rails, welcome->max_frame);
	if (rc == 0)
		open_frame_paths(peer);
	return rc;
}

void paths_abandon(struct peer *peer)
{
	peer->paths.is_abandoned = true;
	list_each (node, &peer->paths.all)
		path_fail(path_at(node), -ETIMEDOUT);
}

static bool expects_link(const struct peer *peer, const struct rail *rail,
			 const struct link_token *token)
{
	const struct paths *paths = &peer->paths;
	if (peer->is_dialler || peer_is_dropped(peer) ||
	    token->id.listener_rail >= paths->rails->count ||
	    paths->rails->at[token->id.listener_rail] != rail)
		return false;
	return !paths->remote_rails ||
	       (paths->is_multipath && paths->remote_rails == token->dialler_rails);
}

void paths_handle_conn_request(struct peers *peers, struct conn_request *request)
{
	struct link_token token;
	if (!link_token_decode(request->token, request->len, &token))
		return;
	struct peer *peer = table_find(&peers->table, token.peer);
	if (!peer || !expects_link(peer, request->rail, &token) ||
	    !control_verify_link(peer->control, PROVE_CONN_REQUEST, &token))
		return;
	if (!peer->paths.remote_rails &&
	    set_remote_limits(peer, token.dialler_rails, token.max_frame) < 0) {
		peer_drop(peer, -ENOMEM, "%s", error_text());
		return;
	}
	list_remove(&peer->accepting);
	struct path *path = find_or_add(peer, token.id.listener_rail, token.id.dialler_rail);
	if (!path ||
	    token.id.attempt <= max_u64(path->attempts.latest, path->attempts.closed_remotely))
		return;
	/* If the previous link has yet to close here, this request is refused and retried. */
	handle_remote_close(path, token.id.attempt - 1);
	if (may_start_attempt(path))
		start_attempt(path, request, &token);
}

/* ---- Records about links ---- */

NOINLINE bool paths_next_record(struct peer *peer, struct record *record)
{
	list_each (node, &peer->paths.all) {
		struct path *path = path_at(node);
		uint32_t closed = closed_locally(path);
		*record = (struct record){.id = link_id_encode(link_id_of(path, closed))};
		if (path->state == PATH_WANTED) {
			record->type = RECORD_LINK_REQUEST;
			set_state(path, PATH_REQUESTED);
			return true;
		}
		if (closed > path->attempts.reported) {
			record->type = RECORD_LINK_CLOSED;
			path->attempts.reported = closed;
			return true;
		}
	}
	peer->paths.records_due = false;
	return false;
}

NOINLINE void paths_handle_record(struct peer *peer, const struct record *record)
{
	struct link_id id = link_id_decode(record->id);
	unsigned local_index = peer->is_dialler ? id.dialler_rail : id.listener_rail;
	unsigned remote_index = peer->is_dialler ? id.listener_rail : id.dialler_rail;
	bool is_request = record->type == RECORD_LINK_REQUEST;
	bool is_valid = peer->paths.is_multipath && local_index < peer->paths.rails->count &&
			remote_index < peer->paths.remote_rails &&
			(peer->is_dialler || !is_request);
	struct path *path = is_valid ? find_or_add(peer, local_index, remote_index) : NULL;
	if (!path || (peer->is_dialler && id.attempt > path->attempts.latest))
		peer_drop_malformed(peer, "a record about a link that cannot exist");
	else if (is_request)
		path_use(peer, local_index, remote_index);
	else
		handle_remote_close(path, id.attempt);
}

/* ---- Probes ---- */

void path_probe(struct path *path)
{
	path->probes.wanted = max_u64(path->probes.wanted, path->probes.echoed + 1);
	path->peer->paths.probes_due |= path_owes_probe(path);
}

void path_probe_after_posts(struct path *path)
{
	path->probes.wanted = path->probes.sent + 1;
	path->peer->paths.probes_due |= path_owes_probe(path);
}

/* ---- All paths ---- */

bool paths_have_open_link(const struct peer *peer)
{
	list_each (node, &peer->paths.all)
		if (has_open_link(path_at(node)))
			return true;
	return false;
}

void paths_init(struct peer *peer)
{
	peer->paths = (struct paths){.max_frame = FRAME_SMALL};
	list_init(&peer->paths.all);
}

void paths_close(struct peer *peer)
{
	list_each (node, &peer->paths.all)
		close_link(path_at(node));
	choose_frame_paths(&peer->paths);
}

void paths_destroy(struct peer *peer)
{
	paths_close(peer);
	list_each (node, &peer->paths.all)
		heap_free(path_at(node));
	heap_free(peer->paths.by_rail);
	heap_free(peer->paths.names);
	heap_free(peer->paths.reach);
	if (peer->paths.rails)
		rail_set_release(peer->paths.rails);
	paths_init(peer);
}
