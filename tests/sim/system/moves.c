#include "system/moves.h"

#include <string.h>

#include "core/arena.h"
#include "core/dice.h"
#include "core/report.h"
#include "core/tally.h"
#include "system/exposures.h"
#include "system/outages.h"
#include "system/posts.h"
#include "system/sends.h"

#define LONGEST_DAWDLE (60 * MILLISECOND)

enum {
	MAX_IN_A_RUN = 16
};

/* It goes a part at a time, which is first fetched and later lands. */
struct flight {
	struct completion completion;
	struct trip trip;
	struct list node;	 /* in its plug's list, until it has ended */
	struct rma_request move; /* as it was posted */
	bool backwards;
	size_t moved;
	const uint8_t *part;
	size_t part_at, part_len;

	/* Of a write that completes before it lands, in one part: */
	bool is_early, has_crossed;
	uint64_t shown_after; /* by any later post that is a send */
	struct timer landing;
};

static struct list unrung_plugs;

void moves_reset(void)
{
	list_init(&unrung_plugs);
}

static struct flight *flight_at(struct list *node)
{
	return container_of(node, struct flight, node);
}

static const char *name_of(const struct flight *flight)
{
	return flight->move.is_write ? "write" : "read";
}

/* ---- Ending ---- */

static void end(struct flight *flight)
{
	struct plug *plug = flight->trip.plug;
	list_remove(&flight->node);
	agenda_alarm(&flight->landing, NEVER, NULL);
	if (list_empty(&plug->moves))
		plug_drained(plug);
}

void moves_drop_all(struct plug *plug)
{
	list_each (node, &plug->moves)
		end(flight_at(node));
}

static void tell_done(struct news *news)
{
	struct flight *flight = container_of(news, struct flight, completion.news);
	struct plug *plug = news->plug;
	plug->move_count--;
	plug->move_bytes -= flight->move.len;
	flight->shown_after = min_u64(flight->shown_after, plug->posts);
	completion_tell(news);
}

/* ---- Touching memory ---- */

/* NULL if the other end is shut. Closing a connectionless link shuts nothing. */
static uint8_t *far_bytes(const struct flight *flight)
{
	const struct plug *far = flight->trip.plug->other;
	if (plug_is_connectionless(far) ? !nic_is_open(far->nic) : !far->link)
		return NULL;
	uint8_t *bytes = exposures_resolve(far->nic, &flight->move);
	CHECK(bytes || !far->link, "a %s reaches " PLUG " under a key that is not of that rail",
	      name_of(flight), PLUG_OF(far));
	if (bytes && !far->link)
		tally("rail", "moves past a closed end");
	return bytes;
}

static uint8_t *local_bytes(const struct flight *flight)
{
	const struct plug *plug = flight->trip.plug;
	if (!plug->link)
		return NULL;
	exposures_check_local(plug->nic, &flight->move);
	return flight->move.local;
}

static void fetch_part(struct flight *flight, const uint8_t *whole)
{
	size_t left = flight->move.len - flight->moved;
	flight->part_len = flight->is_early || dice_percent(60) ? left : dice_between(1, left);
	flight->part_at = flight->backwards ? left - flight->part_len : flight->moved;
	flight->part = arena_copy(whole + flight->part_at, flight->part_len);
	CHECK(!memchr(flight->part, POISON, flight->part_len),
	      "a %s on " PLUG " fetches memory that is not lent to it", name_of(flight),
	      PLUG_OF(flight->trip.plug));
}

static void land_part(struct flight *flight, uint8_t *whole)
{
	const struct plug *plug = flight->trip.plug;
	TRACE("%zu bytes of a %s on " PLUG " land", flight->part_len, name_of(flight),
	      PLUG_OF(plug));
	CHECK(!memchr(whole + flight->part_at, POISON, flight->part_len),
	      "a %s on " PLUG " lands in memory that is not lent to it", name_of(flight),
	      PLUG_OF(plug));
	if (!plug->link)
		tally("rail", "writes that land after their close");
	memcpy(whole + flight->part_at, flight->part, flight->part_len);
	flight->part = NULL;
	flight->moved += flight->part_len;
}

static bool is_due_far(const struct flight *flight)
{
	return (flight->part != NULL) == flight->move.is_write;
}

/* Fetches a part, or lands it. False if that fails, and the link with it. */
static bool step(struct flight *flight)
{
	struct plug *plug = flight->trip.plug;
	uint8_t *whole = is_due_far(flight) ? far_bytes(flight) : local_bytes(flight);
	if (whole && flight->part)
		land_part(flight, whole);
	else if (whole)
		fetch_part(flight, whole);
	else if (plug_is_connectionless(plug))
		plug_break(plug, -EIO);
	if (whole)
		return true;
	/* A write that is lost stays, so that no later send can show it. */
	flight->has_crossed = false;
	if (plug_is_connectionless(plug)) {
		plug_sever(plug);
		end(flight);
	}
	return false;
}

void moves_land_last(struct plug *plug)
{
	list_each (node, &plug->moves) {
		struct flight *flight = flight_at(node);
		if (flight->move.is_write && flight->part && step(flight))
			end(flight);
	}
}

/* ---- Writes that complete early ---- */

static bool land_early(struct flight *flight)
{
	if (!flight->has_crossed || !step(flight))
		return false;
	end(flight);
	return true;
}

static void on_landing(struct timer *event)
{
	land_early(container_of(event, struct flight, landing));
}

bool moves_land_before(struct plug *plug, uint64_t serial)
{
	list_each (node, &plug->moves)
		if (flight_at(node)->is_early && flight_at(node)->shown_after < serial &&
		    !land_early(flight_at(node)))
			return false;
	return true;
}

/* By an alarm, so that a writer which forgets to ask for proof is found at rest. */
static void dawdle(struct flight *flight)
{
	flight->has_crossed = true;
	agenda_alarm(&flight->landing, clock_now() + dice_scaled(LONGEST_DAWDLE), on_landing);
	sends_hand_over(flight->trip.plug);
}

/* ---- The way there and back ---- */

static void on_acknowledged(struct timer *event)
{
	struct flight *flight = container_of(event, struct flight, trip.timer);
	if (!list_linked(&flight->node) ||
	    (flight->move.is_write && !outages_let_pass(&flight->trip, WAY_IN)))
		return;
	completion_send(&flight->completion);
	end(flight);
}

static void on_due(struct timer *event);

/* If not, it is due again when it may be able to. */
static bool may_step(struct flight *flight)
{
	struct plug *plug = flight->trip.plug;
	bool is_far = is_due_far(flight);
	if ((is_far || flight->part) && !outages_let_pass(&flight->trip, is_far ? WAY_OUT : WAY_IN))
		return false;
	const struct process *process = (is_far ? plug->other : plug)->nic->process;
	if (!plug->nic->provider->rma_needs_cpu || !process_is_stalled(process))
		return true;
	agenda_traffic(&flight->trip.timer, process->stalled_until, on_due);
	return false;
}

static void on_due(struct timer *event)
{
	struct flight *flight = container_of(event, struct flight, trip.timer);
	if (!list_linked(&flight->node) || !may_step(flight))
		return;
	if (flight->is_early && flight->part) {
		dawdle(flight);
	} else if (step(flight)) {
		if (flight->is_early)
			completion_send(&flight->completion);
		agenda_traffic(event, plan_arrival(),
			       flight->moved < flight->move.len ? on_due : on_acknowledged);
	}
}

/* ---- Posting ---- */

void moves_ring(struct plug *plug)
{
	if (plug->unrung == MAX_IN_A_RUN)
		tally("rail", "full runs");
	list_remove(&plug->in_unrung);
	for (struct list *node = plug->moves.prev; plug->unrung > 0 && node != &plug->moves;
	     node = node->prev, plug->unrung--)
		agenda_traffic(&flight_at(node)->trip.timer, plan_arrival(), on_due);
	plug->unrung = 0;
}

void moves_check_rung(void)
{
	list_each (node, &unrung_plugs) {
		const struct plug *plug = container_of(node, struct plug, in_unrung);
		CHECK(plug->broken || plug->severed,
		      "all is quiet, but " PLUG " holds %u moves back", PLUG_OF(plug),
		      plug->unrung);
	}
}

static void check_move(const struct plug *plug, const struct rma_request *move, bool more)
{
	const struct rail_caps *caps = plug->nic->rail.caps;
	CHECK(move->len > 0 && move->len <= caps->max_piece, "a move has %zu bytes", move->len);
	CHECK(plug->move_count < caps->max_posts_in_flight &&
		      plug->move_bytes < caps->max_bytes_in_flight,
	      PLUG " gets a move though it is full", PLUG_OF(plug));
	CHECK(!more || (move->is_write && plug->unrung + 1 < MAX_IN_A_RUN),
	      PLUG " is told of more behind a read, or behind a whole run", PLUG_OF(plug));
	exposures_check_local(plug->nic, move);
}

static struct flight *new_flight(struct plug *plug, struct rma_request *move)
{
	enum delivery delivery = plug->nic->rail.caps->delivery;
	struct flight *flight = arena_new(sizeof *flight);
	flight->completion = completion_of(plug, &move->post);
	flight->completion.news.tell = tell_done;
	flight->trip.plug = plug;
	flight->move = *move;
	flight->backwards = dice_percent(30);
	flight->is_early = move->is_write && delivery != CONFIRMED_BY_COMPLETION;
	flight->shown_after = delivery == CONFIRMED_BY_SEND_AFTER_POST ? plug->posts : UINT64_MAX;
	return flight;
}

int moves_post(struct link *link, struct rma_request *move, bool more)
{
	struct plug *plug = plug_of(link);
	check_move(plug, move, more);
	int rc = posts_admit(plug);
	if (rc < 0)
		return rc;
	struct flight *flight = new_flight(plug, move);
	TRACE(PLUG " takes a %s of %zu bytes%s", PLUG_OF(plug), name_of(flight), move->len,
	      more ? ", with more to come" : "");
	tally("rail", move->is_write ? "native writes" : "native reads");
	list_append(&plug->moves, &flight->node);
	plug->move_count++;
	plug->move_bytes += move->len;
	plug->unrung++;
	if (more)
		list_move(&unrung_plugs, &plug->in_unrung);
	else
		moves_ring(plug);
	return 0;
}
