#include "system/posts.h"
#include "channel/send_window.h"

#include <string.h>

#include "core/arena.h"
#include "core/report.h"
#include "core/rng.h"
#include "system/bandwidth.h"
#include "system/device.h"
#include "system/mr.h"
#include "system/outages.h"
#include "wire/frame.h"

/* The library retries a refused post within this time, whatever its backoff. */
#define RETRY_ALLOWANCE (6 * MILLISECOND)

struct completion {
	struct nic_event entry;
	struct timer timer;
	struct post *post;
	size_t received;
};

static bool land_writes_before(struct endpoint *ep, uint64_t serial);

/* ---- What all posts share ---- */

static void on_retry_overdue(struct timer *event)
{
	(void)event;
}

static int refuse_post(struct endpoint *ep)
{
	TRACE(LINK_FORMAT " refuses a post for now", LINK_ARGS(ep));
	tally("faults", ep->batched ? "refusal in a batch" : "refused post");
	schedule_work(&ep->refusal, clock_now() + RETRY_ALLOWANCE, on_retry_overdue);
	return -EAGAIN;
}

/* The error that this returns may be the only report of the break. */
static int fail_post(struct endpoint *ep)
{
	TRACE(LINK_FORMAT " fails a post", LINK_ARGS(ep));
	tally("faults", ep->batched ? "error in a batch" : "failed post");
	endpoint_cut(ep);
	if (rng_percent(70))
		endpoint_break(ep, -EIO);
	return -EIO;
}

/* Returns 0 if the link accepts a send or an RMA request now, or else the error to return. */
static int admit_post(struct endpoint *ep)
{
	CHECK(ep->up, LINK_FORMAT " gets a post before it is up", LINK_ARGS(ep));
	if (ep->broken && rng_percent(50))
		return rng_percent(50) ? -ENOTCONN : -EAGAIN;
	if (ep->fails_at && --ep->fails_at == 0)
		return fail_post(ep);
	if (process_is_denied("post"))
		return -ENOMEM;
	if (rng_percent(config.post_refusal_chance))
		return refuse_post(ep);
	ep->posts++;
	return 0;
}

static void completion_deliver(struct nic_event *entry)
{
	struct completion *completion = container_of(entry, struct completion, entry);
	if (!entry->ep->closing)
		completion->post->done(completion->post, completion->received);
}

static struct completion completion_of(struct endpoint *ep, struct post *post)
{
	if (post)
		post->link = ep->link;
	return (struct completion){.entry = {.ep = ep, .deliver = completion_deliver},
				   .post = post};
}

static void on_completed(struct timer *event)
{
	struct nic_event *entry = &container_of(event, struct completion, timer)->entry;
	if (entry->ep->link && !entry->ep->broken)
		nic_enqueue(entry->ep->nic, entry);
}

/* Queues the completion after a delay, unless the link has broken by then. */
static void completion_send(struct completion *completion)
{
	schedule_work(&completion->timer, choose_arrival(), on_completed);
}

/* ---- Sends and receives ---- */

struct receive {
	struct completion completion;
	struct list node;
	uint8_t *to;
	size_t size;
};

struct send {
	struct completion completion; /* has no post if the send was injected */
	struct packet packet;
	struct list node;
	uint64_t serial; /* the send's number among its link's posts */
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

/* Gives the other endpoint the sends that have arrived and need not wait for an earlier post. */
static void hand_over_sends(struct endpoint *from)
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

/* During an outage, a send may or may not complete. */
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

/* Beside a local link, a NIC link carries only header-only frames: probes, echoes and the frames
 * that confirm its writes. */
static void check_frame_link(const struct endpoint *ep, const uint8_t *frame, size_t len)
{
	if (endpoint_is_beside_local(ep)) {
		struct frame_header header;
		CHECK(frame_header_decode(frame, len, &header) && header.lane == LANE_NONE,
		      LINK_FORMAT " carries records, although its peer has a local link",
		      LINK_ARGS(ep));
		tally("local+NICs", "header-only frames on a NIC");
	} else if (endpoint_is_local(ep)) {
		tally(ep->chosen->beside ? "local+NICs" : "local alone",
		      "frames on the local link");
	}
}

int post_send(struct link *link, struct post *post, const void *from, size_t len)
{
	struct endpoint *ep = endpoint_of(link);
	int rc = admit_post(ep);
	if (rc < 0)
		return rc;
	CHECK(len <= link->rail->caps->max_frame && len <= ep->other->nic->rail.caps->max_frame,
	      "a frame of %zu bytes is too large for " LINK_FORMAT, len, LINK_ARGS(ep));
	check_frame_link(ep, from, len);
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
	uint64_t ready_at = rng_percent(70) ? clock_now() : choose_arrival();
	schedule_work(&send->packet.timer, ready_at + bandwidth_transmit(ep, len), on_departed);
	tally("rail", len > FRAME_SMALL ? "large frames" : "small frames");
	return injected ? LINK_SENT : 0;
}

/* ---- Writes and reads ---- */

#define MAX_LANDING_DELAY (60 * MILLISECOND)

enum {
	MAX_POST_BATCH = 16
};

/* An RMA request in flight. It moves in parts. Each part is first fetched, and lands later. */
struct rma_op {
	struct completion completion;
	struct packet packet;
	struct list node;	    /* in endpoint.rmas, until the request has ended */
	struct rma_request request; /* a copy, made when it was posted */
	bool backwards;
	size_t moved;
	const uint8_t *part;
	size_t part_at, part_len;

	/* An early write completes before it lands, and moves in one part. */
	bool is_early, has_crossed;
	uint64_t confirmed_after; /* a send with a higher serial confirms the write */
	struct timer landing;
};

static struct list awaiting_doorbell;

void posts_reset(void)
{
	list_init(&awaiting_doorbell);
}

static struct rma_op *rma_at(struct list *node)
{
	return container_of(node, struct rma_op, node);
}

static const char *rma_name(const struct rma_op *rma)
{
	return rma->request.is_write ? "write" : "read";
}

/* ---- Writes and reads: ending ---- */

static void end_rma(struct rma_op *rma)
{
	struct endpoint *ep = rma->packet.ep;
	list_remove(&rma->node);
	schedule_timer(&rma->landing, NEVER, NULL);
	if (list_empty(&ep->rmas))
		endpoint_drained(ep);
}

void posts_drop_rmas(struct endpoint *ep)
{
	list_each (node, &ep->rmas)
		end_rma(rma_at(node));
}

static void deliver_rma_completion(struct nic_event *entry)
{
	struct rma_op *rma = container_of(entry, struct rma_op, completion.entry);
	struct endpoint *ep = entry->ep;
	ep->rma_count--;
	ep->rma_bytes -= rma->request.len;
	rma->confirmed_after = min_u64(rma->confirmed_after, ep->posts);
	completion_deliver(entry);
}

/* ---- Writes and reads: touching memory ---- */

/* Beside a local link, a NIC link is only for RMA that has device memory at one end or both. */
static void check_rma_link(const struct rma_op *rma, const uint8_t *remote_address)
{
	const struct endpoint *ep = rma->packet.ep;
	bool has_device =
		is_device_address(rma->request.local) || is_device_address(remote_address);
	if (has_device)
		tally("device", rma->request.is_write ? "direct writes" : "direct reads");
	if (endpoint_is_beside_local(ep)) {
		CHECK(has_device,
		      LINK_FORMAT " carries host memory, although its peer has a local link",
		      LINK_ARGS(ep));
		tally("local+NICs", "device RMA on a NIC");
	} else if (endpoint_is_local(ep)) {
		tally(ep->chosen->beside ? "local+NICs" : "local alone",
		      "host RMA on the local link");
	}
}

/* Returns NULL if the remote memory is out of reach. Closing a connectionless link does not put it
 * out of reach. */
static uint8_t *remote_bytes(const struct rma_op *rma)
{
	const struct endpoint *remote = rma->packet.ep->other;
	if (endpoint_is_connectionless(remote) ? !nic_is_open(remote->nic) : !remote->link)
		return NULL;
	uint8_t *bytes = mrs_resolve(remote->nic, &rma->request);
	CHECK(bytes || !remote->link,
	      "a %s reaches " LINK_FORMAT " with an rkey that is not of that rail", rma_name(rma),
	      LINK_ARGS(remote));
	if (bytes && rma->moved == 0)
		check_rma_link(rma, bytes);
	if (bytes && !remote->link)
		tally("rail", "RMA to a closed endpoint");
	return bytes;
}

static uint8_t *local_bytes(const struct rma_op *rma)
{
	const struct endpoint *ep = rma->packet.ep;
	if (!ep->link)
		return NULL;
	mrs_check_local(ep->nic, &rma->request);
	return rma->request.local;
}

static void fetch_part(struct rma_op *rma, uint8_t *whole)
{
	size_t left = rma->request.len - rma->moved;
	rma->part_len = rma->is_early || rng_percent(60) ? left : rng_between(1, left);
	rma->part_at = rma->backwards ? left - rma->part_len : rma->moved;
	rma->part = arena_copy(bytes_behind(whole) + rma->part_at, rma->part_len);
	CHECK(!memchr(rma->part, POISON, rma->part_len),
	      "a %s on " LINK_FORMAT " fetches memory that no operation is using", rma_name(rma),
	      LINK_ARGS(rma->packet.ep));
}

static void land_part(struct rma_op *rma, uint8_t *whole)
{
	const struct endpoint *ep = rma->packet.ep;
	uint8_t *to = bytes_behind(whole) + rma->part_at;
	TRACE("%zu bytes of a %s on " LINK_FORMAT " land", rma->part_len, rma_name(rma),
	      LINK_ARGS(ep));
	bool is_discarded = !rma->request.is_write && ep->nic->rail.caps->abandons_reads &&
			    *rma->request.is_abandoned;
	CHECK(is_discarded || !memchr(to, POISON, rma->part_len),
	      "a %s on " LINK_FORMAT " lands in memory that no operation is using", rma_name(rma),
	      LINK_ARGS(ep));
	if (!ep->link)
		tally("rail", "writes that land after their close");
	if (is_discarded)
		tally("rail", "data of abandoned reads");
	else
		memcpy(to, rma->part, rma->part_len);
	if (is_device_address(whole))
		device_note_nic_write((rma->request.is_write ? ep->other : ep)->nic->process, to,
				      rma->part_len);
	rma->part = NULL;
	rma->moved += rma->part_len;
}

static bool next_step_is_remote(const struct rma_op *rma)
{
	return (rma->part != NULL) == rma->request.is_write;
}

/* Fetches the next part, or lands it. Returns false if that fails, which also fails the link. */
static bool step_rma(struct rma_op *rma)
{
	struct endpoint *ep = rma->packet.ep;
	uint8_t *whole = next_step_is_remote(rma) ? remote_bytes(rma) : local_bytes(rma);
	if (whole && rma->part)
		land_part(rma, whole);
	else if (whole)
		fetch_part(rma, whole);
	else if (endpoint_is_connectionless(ep))
		endpoint_break(ep, -EIO);
	if (whole)
		return true;
	/* A lost write stays in the list, so that no later send can confirm it. */
	rma->has_crossed = false;
	if (endpoint_is_connectionless(ep)) {
		endpoint_cut(ep);
		end_rma(rma);
	}
	return false;
}

void posts_land_last(struct endpoint *ep)
{
	list_each (node, &ep->rmas) {
		struct rma_op *rma = rma_at(node);
		if (rma->request.is_write && rma->part && step_rma(rma))
			end_rma(rma);
	}
}

/* ---- Writes that complete early ---- */

static bool land_early(struct rma_op *rma)
{
	if (!rma->has_crossed || !step_rma(rma))
		return false;
	end_rma(rma);
	return true;
}

static void on_landing(struct timer *event)
{
	land_early(container_of(event, struct rma_op, landing));
}

/* Lands the writes that the arrival of send number @serial confirms. Returns false if one of them
 * has not crossed the network yet. */
static bool land_writes_before(struct endpoint *ep, uint64_t serial)
{
	list_each (node, &ep->rmas)
		if (rma_at(node)->is_early && rma_at(node)->confirmed_after < serial &&
		    !land_early(rma_at(node)))
			return false;
	return true;
}

/* The landing is a timer and not work. If the library forgets to confirm the write, the scheduler
 * becomes idle and the progress check fails. */
static void delay_landing(struct rma_op *rma)
{
	rma->has_crossed = true;
	schedule_timer(&rma->landing, clock_now() + rng_scaled(MAX_LANDING_DELAY), on_landing);
	hand_over_sends(rma->packet.ep);
}

/* ---- Writes and reads: crossing the network ---- */

static void on_acknowledged(struct timer *event)
{
	struct rma_op *rma = container_of(event, struct rma_op, packet.timer);
	if (!list_linked(&rma->node) ||
	    (rma->request.is_write && !outages_let_pass(&rma->packet, INBOUND)))
		return;
	completion_send(&rma->completion);
	end_rma(rma);
}

static void on_rma_due(struct timer *event);

/* If the request is blocked, it is scheduled again for when it may proceed. */
static bool may_step(struct rma_op *rma)
{
	struct endpoint *ep = rma->packet.ep;
	bool is_remote = next_step_is_remote(rma);
	if ((is_remote || rma->part) &&
	    !outages_let_pass(&rma->packet, is_remote ? OUTBOUND : INBOUND))
		return false;
	const struct process *process = (is_remote ? ep->other : ep)->nic->process;
	if (!ep->nic->provider->rma_needs_cpu || !process_is_stalled(process))
		return true;
	schedule_work(&rma->packet.timer, process->stalled_until, on_rma_due);
	return false;
}

/* Returns how long the part that has just been fetched, if any, waits for the link. */
static uint64_t transmit_part(const struct rma_op *rma)
{
	struct endpoint *ep = rma->packet.ep;
	if (!rma->part)
		return 0;
	return bandwidth_transmit(rma->request.is_write ? ep : ep->other, rma->part_len);
}

static void on_rma_due(struct timer *event)
{
	struct rma_op *rma = container_of(event, struct rma_op, packet.timer);
	if (!list_linked(&rma->node) || !may_step(rma))
		return;
	if (rma->is_early && rma->part) {
		delay_landing(rma);
	} else if (step_rma(rma)) {
		if (rma->is_early)
			completion_send(&rma->completion);
		schedule_work(event, choose_arrival() + transmit_part(rma),
			      rma->moved < rma->request.len ? on_rma_due : on_acknowledged);
	}
}

/* ---- Writes and reads: posting ---- */

void posts_ring_doorbell(struct endpoint *ep)
{
	if (ep->batched == MAX_POST_BATCH)
		tally("rail", "full post batches");
	list_remove(&ep->in_awaiting_doorbell);
	for (struct list *node = ep->rmas.prev; ep->batched > 0 && node != &ep->rmas;
	     node = node->prev, ep->batched--)
		schedule_work(&rma_at(node)->packet.timer, choose_arrival(), on_rma_due);
	ep->batched = 0;
}

void posts_check_doorbells(void)
{
	list_each (node, &awaiting_doorbell) {
		const struct endpoint *ep =
			container_of(node, struct endpoint, in_awaiting_doorbell);
		CHECK(ep->broken || ep->is_cut,
		      "the scheduler is idle, but " LINK_FORMAT
		      " has %u posts that wait for a doorbell",
		      LINK_ARGS(ep), ep->batched);
	}
}

static void check_request(const struct endpoint *ep, const struct rma_request *request, bool more)
{
	const struct rail_caps *caps = ep->nic->rail.caps;
	CHECK(request->len > 0 && request->len <= caps->max_piece, "an RMA request has %zu bytes",
	      request->len);
	CHECK(ep->rma_count < caps->max_posts_in_flight && ep->rma_bytes < MAX_SEND_WINDOW,
	      LINK_FORMAT " gets an RMA request though it is full", LINK_ARGS(ep));
	CHECK(!more || (request->is_write && ep->batched + 1 < MAX_POST_BATCH),
	      LINK_FORMAT " gets the flag \"more\" on a read, or on the last post of a full batch",
	      LINK_ARGS(ep));
	mrs_check_local(ep->nic, request);
}

static struct rma_op *new_rma(struct endpoint *ep, struct rma_request *request)
{
	enum delivery delivery = ep->nic->rail.caps->delivery;
	struct rma_op *rma = arena_new(sizeof *rma);
	rma->completion = completion_of(ep, &request->post);
	rma->completion.entry.deliver = deliver_rma_completion;
	rma->packet.ep = ep;
	rma->request = *request;
	rma->backwards = rng_percent(30);
	rma->is_early = request->is_write && delivery != CONFIRMED_BY_COMPLETION;
	rma->confirmed_after = delivery == CONFIRMED_BY_SEND_AFTER_POST ? ep->posts : UINT64_MAX;
	return rma;
}

int post_rma_request(struct link *link, struct rma_request *request, bool more)
{
	struct endpoint *ep = endpoint_of(link);
	check_request(ep, request, more);
	int rc = admit_post(ep);
	if (rc < 0)
		return rc;
	struct rma_op *rma = new_rma(ep, request);
	TRACE(LINK_FORMAT " takes a %s of %zu bytes%s", LINK_ARGS(ep), rma_name(rma), request->len,
	      more ? ", with more to come" : "");
	tally("rail", request->is_write ? "native writes" : "native reads");
	list_append(&ep->rmas, &rma->node);
	ep->rma_count++;
	ep->rma_bytes += request->len;
	ep->batched++;
	if (more)
		list_move(&awaiting_doorbell, &ep->in_awaiting_doorbell);
	else
		posts_ring_doorbell(ep);
	return 0;
}
