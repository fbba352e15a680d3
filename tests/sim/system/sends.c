#include "system/sends.h"

#include <string.h>

#include "core/arena.h"
#include "core/dice.h"
#include "core/report.h"
#include "core/tally.h"
#include "system/moves.h"
#include "system/outages.h"
#include "system/posts.h"
#include "wire/frame.h"

struct receive {
	struct completion completion;
	struct list node;
	uint8_t *to;
	size_t size;
};

struct send {
	struct completion completion; /* without a post if it was injected */
	struct trip trip;
	struct list node;
	uint64_t serial; /* among its link's posts */
	const uint8_t *from, *copy;
	size_t len;
	bool has_crossed;
};

static void trace_arrival(const struct plug *to, const struct send *send)
{
	struct frame_header header = {0};
	frame_header_decode(send->copy, send->len, &header);
	TRACE(PLUG " gets %zu bytes: lane %d, number %u, flags 0x%x, consumed %u and %u",
	      PLUG_OF(to), send->len, header.lane, header.number, header.flags,
	      header.consumed[LANE_REQUEST], header.consumed[LANE_ANSWER]);
}

static void match_send_with_receive(struct plug *to)
{
	if (list_empty(&to->waiting) || list_empty(&to->receives) || to->broken)
		return;
	struct send *send = container_of(list_pop(&to->waiting), struct send, node);
	struct receive *receive = container_of(list_pop(&to->receives), struct receive, node);
	CHECK(send->len <= receive->size, "a send overflows its receive on " PLUG, PLUG_OF(to));
	if (tracing)
		trace_arrival(to, send);
	memcpy(receive->to, send->copy, send->len);
	receive->completion.received = send->len;
	nic_announce(to->nic, &receive->completion.news);
}

int sends_receive(struct link *link, struct post *post, void *to, size_t size)
{
	struct plug *plug = plug_of(link);
	if (plug->broken && dice_percent(50))
		return dice_percent(50) ? -ENOTCONN : -EAGAIN;
	struct receive *receive = arena_new(sizeof *receive);
	*receive =
		(struct receive){.completion = completion_of(plug, post), .to = to, .size = size};
	list_append(&plug->receives, &receive->node);
	match_send_with_receive(plug);
	return 0;
}

static void hand_over(struct send *send, struct plug *to)
{
	list_remove(&send->node);
	if (to->closing || to->broken)
		return;
	if (list_empty(&to->receives))
		tally("rail", "sends that wait");
	list_append(&to->waiting, &send->node);
	match_send_with_receive(to);
}

void sends_hand_over(struct plug *from)
{
	list_each (node, &from->outbound) {
		struct send *send = container_of(node, struct send, node);
		if (send->has_crossed && moves_land_before(from, send->serial)) {
			if (node != from->outbound.next)
				tally("rail", "sends that overtake");
			hand_over(send, from->other);
		} else if (!from->nic->rail.caps->reorders) {
			return;
		}
	}
}

static void on_arrived(struct timer *event)
{
	struct send *send = container_of(event, struct send, trip.timer);
	send->has_crossed = outages_let_pass(&send->trip, WAY_OUT);
	if (send->has_crossed)
		sends_hand_over(send->trip.plug);
}

/* On a silent link, a send may or may not complete. */
static void on_departed(struct timer *event)
{
	struct send *send = container_of(event, struct send, trip.timer);
	struct plug *plug = send->trip.plug;
	if (!plug->link || (dice_percent(30) && !outages_let_pass(&send->trip, WAY_OUT)))
		return;
	if (send->completion.post) {
		CHECK(memcmp(send->from, send->copy, send->len) == 0,
		      "a frame has changed while its send was posted");
		completion_send(&send->completion);
	}
	uint64_t arrival = plan_arrival();
	plug->last_arrival = max_u64(plug->last_arrival, arrival);
	agenda_traffic(event, arrival, on_arrived);
}

int sends_post(struct link *link, struct post *post, const void *from, size_t len)
{
	struct plug *plug = plug_of(link);
	int rc = posts_admit(plug);
	if (rc < 0)
		return rc;
	CHECK(len <= link->rail->caps->max_frame && len <= plug->other->nic->rail.caps->max_frame,
	      "a frame of %zu bytes is too large for " PLUG, len, PLUG_OF(plug));
	moves_ring(plug);
	bool injected = len <= plug->nic->provider->inject_size;
	struct send *send = arena_new(sizeof *send);
	*send = (struct send){.completion = completion_of(plug, injected ? NULL : post),
			      .trip.plug = plug,
			      .serial = plug->posts,
			      .from = from,
			      .copy = arena_copy(from, len),
			      .len = len};
	list_append(&plug->outbound, &send->node);
	agenda_traffic(&send->trip.timer, dice_percent(70) ? clock_now() : plan_arrival(),
		       on_departed);
	tally("rail", len > FRAME_SMALL ? "large frames" : "small frames");
	return injected ? LINK_SENT : 0;
}
