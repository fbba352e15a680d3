/* Probes travel on the links, not the control connection: an echo shows that both the other loop
 * and the path of the data are alive. The fast path only sets two flags. */
#include "peer/liveness.h"

#include <inttypes.h>

#include "peer/barrier.h"
#include "peer/paths.h"

enum {
	TICKS_IN_A_TIMEOUT = 8
};

static uint64_t peer_timeout(const struct peer *peer)
{
	return peer->loop->settings.peer_timeout_ms * MILLISECOND;
}

static void schedule(struct peer *peer)
{
	struct liveness *life = &peer->liveness;
	uint64_t limit = min_u64(life->awaited ? peer_timeout(peer) : NEVER,
				 life->watch && peer_is_up(peer) ? life->watch : NEVER);
	if (limit == NEVER || peer->state == PEER_DROPPED) {
		loop_timer_stop(peer->loop, &life->tick);
		return;
	}
	life->period = limit / TICKS_IN_A_TIMEOUT;
	loop_timer(peer->loop, &life->tick, life->period);
	life->due = life->tick.deadline;
	paths_start_checking(peer);
}

static void take_sign_of_life(struct liveness *life)
{
	life->silent = 0;
	life->neglected = 0;
	life->heard = false;
	life->forgiven = false;
}

/* The limit that the silence has reached, or 0. */
static uint64_t limit_reached(const struct peer *peer)
{
	const struct liveness *life = &peer->liveness;
	if (life->neglected >= peer_timeout(peer))
		return peer_timeout(peer);
	return peer_is_up(peer) && life->silent >= life->watch ? life->watch : 0;
}

static void count_silence(struct peer *peer)
{
	struct liveness *life = &peer->liveness;
	life->silent += life->watch_is_new ? 0 : life->period;
	life->neglected = life->awaited ? life->neglected + life->period : 0;
	uint64_t limit = limit_reached(peer);
	/* This loop has stalled, and the echo may be stuck behind that. */
	if (limit && !life->forgiven && peer->loop->now > life->due + life->period) {
		life->forgiven = true;
		life->silent /= 2;
		life->neglected /= 2;
		limit = 0;
	}
	if (limit && timer_running(&peer->hang_up))
		peer_lose(peer, -ECONNRESET);
	else if (limit)
		peer_drop(peer, -EHOSTDOWN, "it %s %" PRIu64 " ms",
			  peer_is_up(peer) ? "has been silent for" : "has not come up within",
			  limit / MILLISECOND);
	else if (peer_is_up(peer))
		paths_probe(peer);
}

static bool is_awaited(struct peer *peer)
{
	/* Nothing else would notice its end. */
	if (!peer_is_up(peer) || !peer->paths.frame_paths[0] || peer->control_ended)
		return true;
	return !list_empty(&peer->op_queue.entries) || barriers_waiting(&peer->op_queue) ||
	       peer->peers->hooks->awaited(peer);
}

static void on_tick(struct timer *timer)
{
	struct peer *peer = container_of(timer, struct peer, liveness.tick);
	struct liveness *life = &peer->liveness;
	life->awaited = is_awaited(peer);
	if (life->heard)
		take_sign_of_life(life);
	else if (life->awaited || life->watch)
		count_silence(peer);
	life->watch_is_new = false;
	schedule(peer);
}

void liveness_init(struct peer *peer)
{
	peer->liveness = (struct liveness){.awaited = true};
	timer_init(&peer->liveness.tick, on_tick);
	schedule(peer);
}

void liveness_restart(struct peer *peer)
{
	take_sign_of_life(&peer->liveness);
	schedule(peer);
}

/* A tick is never put off, or a watch that is set again and again would hide the silence. */
void liveness_watch(struct peer *peer, uint32_t timeout_ms)
{
	struct liveness *life = &peer->liveness;
	uint64_t watch = timeout_ms * MILLISECOND;
	if (watch == life->watch)
		return;
	life->watch = watch;
	life->silent = 0;
	life->watch_is_new = timer_running(&life->tick) &&
			     (!watch || life->due <= clock_now() + watch / TICKS_IN_A_TIMEOUT);
	if (peer_is_up(peer) && !life->watch_is_new)
		schedule(peer);
}

RARE void liveness_begin_waiting(struct peer *peer)
{
	struct liveness *life = &peer->liveness;
	if (life->heard)
		take_sign_of_life(life);
	life->awaited = true;
	life->neglected = 0;
	schedule(peer);
}
