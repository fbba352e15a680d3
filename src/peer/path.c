#include <stdio.h>

#include "peer/paths.h"
#include "runtime/heap.h"
#include "runtime/log.h"

#define FIRST_RETRY (10 * MILLISECOND)

/* A listener that is crowded by strangers hangs up on the slowest, who may be real. */
enum {
	TRIES_WHILE_DIALLING = 5
};

/* For a link to come up when others could, and the longest pause between two tries. */
static uint64_t patience(const struct path *path)
{
	return path->peer->loop->settings.peer_timeout_ms * MILLISECOND / 4;
}

static void set_timer(struct path *path, uint64_t delay)
{
	loop_timer(path->peer->loop, &path->timer, delay);
}

uint32_t path_closed_here(const struct path *path)
{
	return path->link ? path->attempt - 1
			  : (uint32_t)max_u64(path->attempt, path->closed_there);
}

struct link_id path_link_id(const struct path *path, uint32_t attempt)
{
	return path->peer->dialled
		       ? (struct link_id){path->local_index, path->remote_index, attempt}
		       : (struct link_id){path->remote_index, path->local_index, attempt};
}

/* ---- Events ---- */

/* A rail is down, for a peer, while any of its paths to that peer is. */
static void say(struct path *path, bool down)
{
	struct peer *peer = path->peer;
	if (path->said_down == down || !peer_is_up(peer))
		return;
	path->said_down = down;
	log_line(&peer->loop->settings, down ? LOG_WARN : LOG_INFO,
		 "the link from rail %u to peer %s is %s", path->rail->index, peer->address,
		 down ? "down" : "up again");
	for (struct path *other = peer->paths.by_rail[path->local_index]; other;
	     other = other->next_on_rail)
		if (other != path && other->said_down)
			return;
	char detail[DETAIL_SIZE], what[32];
	fabrt_result_t result = {.value = path->rail->index};
	if (down) {
		snprintf(what, sizeof what, "rail %u", path->rail->index);
		result.status = path->status;
		result.detail =
			peer_explain(peer, &(struct failure){path->status, .what = what}, detail);
	}
	peer_fill_result(peer, &result);
	events_emit(peer->loop, down ? FABRT_EVENT_RAIL_DOWN : FABRT_EVENT_RAIL_UP, &result);
}

/* The other side's word also shows that it lives: a peer's death is no rail's failure. */
static void settle(struct path *path)
{
	if (!path->unsettled || path->closed_there < path->unsettled)
		return;
	path->unsettled = 0;
	path->peer->peers->hooks->link_settled(path);
	say(path, true);
}

/* ---- Going down ---- */

static bool is_vital(const struct path *path)
{
	return !path->peer->paths.is_multipath || path->is_local;
}

static void note_failure(struct path *path, int status)
{
	if (path->state == PATH_UP && path->peer->loop->now - path->up_since > patience(path))
		path->failures = 0;
	path->failed = true;
	path->failures++;
	path->status = status;
}

void path_close(struct path *path)
{
	loop_timer_stop(path->peer->loop, &path->timer);
	if (!path->link || path->state == PATH_CLOSING)
		return;
	path->state = PATH_CLOSING;
	link_ops(path->link)->close_link(path->link);
	loop_wake_host(path->peer->loop);
}

static void fail_soon(struct path *path, int status)
{
	path->state = PATH_FAILING;
	path->status = status;
	set_timer(path, LAST_FRAMES_GRACE);
	paths_changed(path->peer);
}

void path_fail(struct path *path, int status)
{
	struct peer *peer = path->peer;
	if (!path->link || path->state == PATH_CLOSING || peer->state == PEER_DROPPED)
		return;
	if (is_vital(path) && peer->state != PEER_DIALLING) {
		/* A NIC says this of a process that has died too. The control connection tells. */
		if (status == -EHOSTUNREACH && path_is_up(path))
			fail_soon(path, status);
		else
			peer_lose(peer, status);
		return;
	}
	note_failure(path, status);
	path_close(path);
	paths_changed(peer);
}

void path_post_refused(struct path *path, int status)
{
	if (status == -ENOMEM) {
		peer_drop(path->peer, status, "there is no memory for a post");
	} else if (status == -EAGAIN) {
		peer_schedule_send_later(path->peer);
	} else if (path->state == PATH_UP) {
		fail_soon(path, -ECONNRESET);
	}
}

void path_resume(struct path *path)
{
	/* With no link up, everything waits for this. */
	uint64_t longest = path->peer->paths.frame_paths[0] ? patience(path) : patience(path) / 16;
	if (path->peer->dialled && path->failed && !path->link)
		set_timer(path, min_u64(FIRST_RETRY << min_u64(path->failures, 20), longest));
}

/* This side has no end of its latest attempt any more. */
static void end_attempt(struct path *path)
{
	struct peer *peer = path->peer;
	if (!path->unsettled)
		path->unsettled = path_closed_here(path);
	peer->paths.owe_records = true;
	if (peer->state != PEER_DIALLING)
		path_resume(path);
	else if (path->status != -ECONNREFUSED && path->failures < TRIES_WHILE_DIALLING &&
		 !peer->paths.local_error && !peer->paths.abandoned)
		path_open(path);
	paths_changed(peer);
	if (peer->state == PEER_DIALLING && peer->paths.links == 0)
		peer->dialler->no_link(peer->dialler, path->status);
	else
		settle(path);
}

void path_closed_there(struct path *path, uint32_t attempt)
{
	if (attempt <= path->closed_there)
		return;
	path->closed_there = attempt;
	if (attempt >= path->attempt && path->link) {
		path_fail(path, -ECONNRESET);
	} else if (attempt > path->attempt) { /* its request has never been accepted here */
		note_failure(path, -EHOSTUNREACH);
		end_attempt(path);
	}
	settle(path);
}

static void on_closed(void *owner)
{
	struct path *path = owner;
	struct peer *peer = path->peer;
	path->link = NULL;
	path->state = PATH_IDLE;
	path->probes_wanted = path->probes = path->echoes = 0;
	path->echo_due = false;
	peer->paths.links--;
	peer->peers->hooks->link_closed(path);
	if (peer->state == PEER_DROPPED)
		peer_link_closed(peer);
	else
		end_attempt(path);
}

static void on_broken(void *owner, int status)
{
	path_fail(owner, status);
}

/* ---- Coming up ---- */

static struct link_token token_for(const struct path *path)
{
	const struct paths *paths = &path->peer->paths;
	return (struct link_token){
		.peer = paths->remote_id,
		.id = path_link_id(path, path->attempt),
		.dialler_rails = (uint8_t)paths->rails->count,
		.max_frame = (uint32_t)paths->max_frame,
	};
}

static bool acceptor_is_proved(const struct path *path, const uint8_t *bytes, size_t len)
{
	struct link_token token;
	return link_token_decode(bytes, len, &token) &&
	       link_id_encode(token.id) == link_id_encode(path_link_id(path, path->attempt)) &&
	       control_verify_link(path->peer->control, PROVE_LINK_ACCEPT, &token);
}

static void on_up(void *owner, const uint8_t *token, size_t len)
{
	struct path *path = owner;
	struct peer *peer = path->peer;
	if (peer->state == PEER_DROPPED || path->state != PATH_OPENING)
		return;
	if (peer->dialled && !acceptor_is_proved(path, token, len)) {
		peer_drop(peer, -EACCES, "its rail has not proved the secret");
		return;
	}
	path_closed_there(path, path->attempt - 1);
	loop_timer_stop(peer->loop, &path->timer);
	path->state = PATH_UP;
	path->failed = false;
	path->heard = true;
	path->up_since = peer->loop->now;
	peer->paths.owe_frames = true;
	paths_changed(peer);
	if (peer->state != PEER_DROPPED && !peer_is_up(peer))
		peer_come_up(peer);
	say(path, false);
}

static int start_link(struct path *path, struct conn_request *request, struct link_token *token)
{
	static const struct link_events events = {on_up, on_broken, on_closed};
	struct peer *peer = path->peer;
	int rc = path->rail->ops->new_link(path->rail, request, &path->link);
	if (rc < 0)
		return rc;
	path->link->events = &events;
	path->link->owner = path;
	path->state = PATH_OPENING;
	peer->paths.links++;
	rc = peer->peers->hooks->link_made(path);
	if (rc < 0)
		return rc;
	if (!is_vital(path))
		set_timer(path, patience(path));
	uint8_t bytes[LINK_TOKEN_SIZE];
	control_prove_link(peer->control, request ? PROVE_LINK_ACCEPT : PROVE_LINK_REQUEST, token);
	link_token_encode(bytes, token);
	return path->rail->ops->start(path->link,
				      request ? NULL : &peer->paths.names[path->remote_index],
				      bytes, sizeof bytes);
}

/* This may be in a pump, so what follows from it has to wait. But an endpoint must be closed now,
 * before its request is refused. */
static void fail_to_start(struct path *path, int status)
{
	struct peer *peer = path->peer;
	log_line(&peer->loop->settings, LOG_WARN, "cannot open a link on rail %u: %s",
		 path->rail->index, error_text());
	if (peer->state == PEER_DIALLING) {
		peer->paths.local_error = status;
		snprintf(peer->why, sizeof peer->why, "%s", error_text());
	} else if (is_vital(path)) {
		peer_drop(peer, status, "%s", error_text());
	}
	note_failure(path, status);
	path_close(path);
	if (!path->link && peer->state != PEER_DROPPED) {
		path->state = PATH_CLOSING;
		set_timer(path, 0);
	}
}

void path_open(struct path *path)
{
	if (path->state != PATH_IDLE || path->peer->state == PEER_DROPPED ||
	    timer_running(&path->peer->hang_up))
		return;
	path->attempt++;
	struct link_token token = token_for(path);
	int rc = start_link(path, NULL, &token);
	if (rc < 0)
		fail_to_start(path, rc);
}

void path_accept(struct path *path, struct conn_request *request, struct link_token *token)
{
	if (token->id.attempt <= max_u64(path->attempt, path->closed_there))
		return;
	path_closed_there(path, token->id.attempt - 1);
	if (path->state != PATH_IDLE || path->peer->state == PEER_DROPPED)
		return;
	path->attempt = token->id.attempt;
	int rc = start_link(path, request, token);
	if (rc < 0)
		fail_to_start(path, rc);
}

void path_want(struct path *path)
{
	struct peer *peer = path->peer;
	if (path->wished || path->attempt > 0 || path->failed)
		return;
	path->wished = true;
	if (peer->dialled) {
		path_open(path);
	} else {
		path->wish_due = peer->paths.owe_records = true;
		peer_schedule_send(peer);
	}
}

/* Until the peer is up, a link that is slow may still be the only one to come. And if those that
 * are up have been silent meanwhile, it is the peer that is slow. */
static void on_overdue(struct path *path)
{
	struct peer *peer = path->peer;
	bool is_excused = !path->failed && peer->paths.frame_paths[0] &&
			  peer->loop->now < peer->paths.silent_at + patience(path);
	if (peer_is_up(peer) && !is_excused) {
		path_fail(path, -ETIMEDOUT);
		return;
	}
	path->failed |= !peer_is_up(peer);
	set_timer(path, patience(path));
	paths_changed(path->peer);
}

static void on_timer(struct timer *timer)
{
	struct path *path = container_of(timer, struct path, timer);
	if (path->peer->state == PEER_DROPPED)
		return;
	if (path->state == PATH_IDLE) {
		path_open(path);
	} else if (path->state == PATH_OPENING) {
		on_overdue(path);
	} else if (path->state == PATH_FAILING) {
		path_fail(path, path->status);
	} else { /* it has never had its link */
		path->state = PATH_IDLE;
		end_attempt(path);
	}
}

struct path *path_get(struct peer *peer, unsigned local_index, unsigned remote_index)
{
	struct paths *paths = &peer->paths;
	for (struct path *path = paths->by_rail[local_index]; path; path = path->next_on_rail)
		if (path->remote_index == remote_index)
			return path;
	struct path *path = heap_alloc_zeroed(peer->peers->hooks->path_size);
	if (!path) {
		peer_drop(peer, -ENOMEM, "there is no memory for a link");
		return NULL;
	}
	path->peer = peer;
	path->rail = paths->rails->at[local_index];
	path->local_index = (uint8_t)local_index;
	path->remote_index = (uint8_t)remote_index;
	path->is_local = rail_set_is_shortcut(paths->rails, local_index);
	path->next_on_rail = paths->by_rail[local_index];
	paths->by_rail[local_index] = path;
	list_append(&paths->all, &path->node);
	timer_init(&path->timer, on_timer);
	peer->peers->hooks->path_made(path);
	return path;
}
