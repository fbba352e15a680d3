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
	struct packet packet;
	struct list node;
	uint64_t serial; /* among its link's posts */
	const uint8_t *from, *copy;
	size_t len;
	bool has_crossed;
};

static void trace_arrival(const struct endpoint *to, const struct send *send)
{
	struct frame_header header = {0};
	frame_header_decode(send->copy, send->len, &header);
	TRACE(LINK_FORMAT " gets %zu bytes: lane %d, number %u, flags 0x%x, consumed %u and %u",
	      LINK_ARGS(to), send->len, header.lane, header.number, header.flags,
	      header.consumed[LANE_REQUEST], header.consumed[LANE_ANSWER]);
}

static void match_send_with_receive(struct endpoint *to)
{
	if (list_empty(&to->waiting) || list_empty(&to->receives) || to->broken)
		return;
	struct send *send = container_of(list_pop(&to->waiting), struct send, node);
	struct receive *receive = container_of(list_pop(&to->receives), struct receive, node);
	CHECK(send->len <= receive->size, "a send overflows its receive on " LINK_FORMAT,
	      LINK_ARGS(to));
	if (tracing)
		trace_arrival(to, send);
	memcpy(receive->to, send->copy, send->len);
	receive->completion.received = send->len;
	nic_enqueue(to->nic, &receive->completion.entry);
}

int post_receive(struct link *link, struct post *post, void *to, size_t size)
{
	struct endpoint *ep = endpoint_of(link);
	if (ep->broken && rng_percent(50))
		return rng_percent(50) ? -ENOTCONN : -EAGAIN;
	struct receive *receive = arena_new(sizeof *receive);
	*receive = (struct receive){.completion = completion_of(ep, post), .to = to, .size = size};
	list_append(&ep->receives, &receive->node);
	match_send_with_receive(ep);
	return 0;
}

static void hand_over(struct send *send, struct endpoint *to)
{
	list_remove(&send->node);
	if (to->closing || to->broken)
		return;
	if (list_empty(&to->receives))
		tally("rail", "sends that wait");
	list_append(&to->waiting, &send->node);
	match_send_with_receive(to);
}

void hand_over_sends(struct endpoint *from)
{
	list_each (node, &from->outbound) {
		struct send *send = container_of(node, struct send, node);
		if (send->has_crossed && land_writes_before(from, send->serial)) {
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
	struct send *send = container_of(event, struct send, packet.timer);
	send->has_crossed = outages_let_pass(&send->packet, OUTBOUND);
	if (send->has_crossed)
		hand_over_sends(send->packet.ep);
}

/* On a silent link, a send may or may not complete. */
static void on_departed(struct timer *event)
{
	struct send *send = container_of(event, struct send, packet.timer);
	struct endpoint *ep = send->packet.ep;
	if (!ep->link || (rng_percent(30) && !outages_let_pass(&send->packet, OUTBOUND)))
		return;
	if (send->completion.post) {
		CHECK(memcmp(send->from, send->copy, send->len) == 0,
		      "a frame has changed while its send was posted");
		completion_send(&send->completion);
	}
	uint64_t arrival = choose_arrival();
	ep->last_arrival = max_u64(ep->last_arrival, arrival);
	schedule_work(event, arrival, on_arrived);
}

int post_send(struct link *link, struct post *post, const void *from, size_t len)
{
	struct endpoint *ep = endpoint_of(link);
	int rc = admit_post(ep);
	if (rc < 0)
		return rc;
	CHECK(len <= link->rail->caps->max_frame && len <= ep->other->nic->rail.caps->max_frame,
	      "a frame of %zu bytes is too large for " LINK_FORMAT, len, LINK_ARGS(ep));
	posts_ring_doorbell(ep);
	bool injected = len <= ep->nic->provider->inject_size;
	struct send *send = arena_new(sizeof *send);
	*send = (struct send){.completion = completion_of(ep, injected ? NULL : post),
			      .packet.ep = ep,
			      .serial = ep->posts,
			      .from = from,
			      .copy = arena_copy(from, len),
			      .len = len};
	list_append(&ep->outbound, &send->node);
	schedule_work(&send->packet.timer, rng_percent(70) ? clock_now() : choose_arrival(),
		      on_departed);
	tally("rail", len > FRAME_SMALL ? "large frames" : "small frames");
	return injected ? LINK_SENT : 0;
}
