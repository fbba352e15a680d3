/* What is posted on a simulated link. Sends keep their order, and nothing else does. Memory is read
 * and written as late as rail.h allows. */
#include <fabrt/memory.h>
#include <string.h>

#include "core/arena.h"
#include "core/dice.h"
#include "core/plan.h"
#include "core/report.h"
#include "core/tally.h"
#include "system/nic.h"

/* Long enough for the library to have tried again. */
#define REFUSAL_LINGERS (6 * MILLISECOND)

struct completion {
	struct news news;
	struct timer journey;
	struct post *post;
	size_t received;
};

struct receive {
	struct completion completion;
	struct list node;
	uint8_t *to;
	size_t size;
};

struct send {
	struct completion completion; /* without a post if it was injected */
	struct timer journey;
	struct list node;
	const uint8_t *from, *copy;
	size_t len;
};

/* A write or read. It moves a part at a time, which it first fetches and later lands. */
struct native {
	struct completion completion;
	bool is_write, backwards;
	uint8_t *local;
	uint64_t key, address;
	size_t len, moved;
	const uint8_t *part;
	size_t part_at, part_len;
};

static bool is_reachable(const struct plug *plug)
{
	return plug->link && !plug->severed && !plug->broken;
}

static void tell_done(struct news *news)
{
	struct completion *completion = container_of(news, struct completion, news);
	if (!news->plug->closing)
		completion->post->done(completion->post, completion->received);
}

static void on_completed(struct timer *event)
{
	struct news *news = &container_of(event, struct completion, journey)->news;
	if (is_reachable(news->plug))
		nic_announce(news->plug->nic, news);
}

static struct completion completion_of(struct plug *plug, struct post *post)
{
	if (post)
		post->link = plug->link;
	return (struct completion){.news = {.plug = plug, .tell = tell_done}, .post = post};
}

static void on_refusal_over(struct timer *event)
{
	(void)event;
}

/* 0 if the link takes a post now. */
static int admit_post(struct plug *plug)
{
	CHECK(plug->up, "host %u posts on a link that is not up", running->host);
	if (plug->broken && dice_percent(50))
		return -ENOTCONN;
	if (process_is_denied("post"))
		return -ENOMEM;
	if (!dice_percent(plan.post_refusal_chance))
		return 0;
	tally("faults", "refused post");
	agenda_traffic(&plug->refusal, clock_now() + REFUSAL_LINGERS, on_refusal_over);
	return -EAGAIN;
}

/* ---- Sends and receives ---- */

static void match_send_with_receive(struct plug *to)
{
	if (list_empty(&to->waiting) || list_empty(&to->receives) || !is_reachable(to))
		return;
	struct send *send = container_of(list_pop(&to->waiting), struct send, node);
	struct receive *receive = container_of(list_pop(&to->receives), struct receive, node);
	unsigned host = to->nic->process->host;
	CHECK(send->len <= receive->size, "a send overflows its receive on host %u", host);
	TRACE("host %u gets a frame of %zu bytes from host %u", host, send->len, to->other_host);
	memcpy(receive->to, send->copy, send->len);
	receive->completion.received = send->len;
	nic_announce(to->nic, &receive->completion.news);
}

int traffic_receive(struct link *link, struct post *post, void *to, size_t size)
{
	struct plug *plug = plug_of(link);
	if (plug->broken && dice_percent(50))
		return -ENOTCONN;
	struct receive *receive = arena_new(sizeof *receive);
	*receive =
		(struct receive){.completion = completion_of(plug, post), .to = to, .size = size};
	list_append(&plug->receives, &receive->node);
	match_send_with_receive(plug);
	return 0;
}

static void on_send_arrived(struct timer *event)
{
	struct send *send = container_of(event, struct send, journey);
	struct plug *to = send->completion.news.plug->other;
	if (!is_reachable(to) || to->closing)
		return;
	if (list_empty(&to->receives))
		tally("rail", "sends that wait");
	list_append(&to->waiting, &send->node);
	match_send_with_receive(to);
}

static void on_send_departed(struct timer *event)
{
	struct send *send = container_of(event, struct send, journey);
	struct plug *plug = send->completion.news.plug;
	if (!plug->link)
		return;
	if (send->completion.post) {
		CHECK(memcmp(send->from, send->copy, send->len) == 0,
		      "a frame has changed while its send was posted");
		agenda_traffic(&send->completion.journey, plan_arrival(), on_completed);
	}
	plug->last_arrival = max_u64(plug->last_arrival, plan_arrival());
	agenda_traffic(event, plug->last_arrival, on_send_arrived);
}

int traffic_send(struct link *link, struct post *post, const void *from, size_t len)
{
	struct plug *plug = plug_of(link);
	int rc = admit_post(plug);
	if (rc < 0)
		return rc;
	bool injected = len <= plan.inject_size;
	struct send *send = arena_new(sizeof *send);
	*send = (struct send){.completion = completion_of(plug, injected ? NULL : post),
			      .from = from,
			      .copy = arena_copy(from, len),
			      .len = len};
	plug->last_departure =
		max_u64(plug->last_departure, dice_percent(70) ? clock_now() : plan_arrival());
	agenda_traffic(&send->journey, plug->last_departure, on_send_departed);
	tally("rail", len > 8 * KIB ? "large frames" : "small frames");
	return injected ? LINK_SENT : 0;
}

/* ---- Writes and reads ---- */

static void tell_native_done(struct news *news)
{
	struct native *native = container_of(news, struct native, completion.news);
	news->plug->piece_count--;
	news->plug->piece_bytes -= native->len;
	tell_done(news);
}

/* The current part's bytes at one end of the link. */
static uint8_t *part_at(const struct native *native, const struct plug *plug)
{
	uint8_t *whole = native->local;
	if (plug != native->completion.news.plug)
		whole = nic_resolve(plug->nic, native->key, native->address, native->len,
				    native->is_write ? FABRT_REMOTE_WRITE : FABRT_REMOTE_READ);
	CHECK(!memchr(whole + native->part_at, POISON, native->part_len),
	      "a native %s touches memory on host %u that is not lent to it",
	      native->is_write ? "write" : "read", plug->nic->process->host);
	return whole + native->part_at;
}

static void fetch_part(struct native *native, const struct plug *from)
{
	size_t left = native->len - native->moved;
	native->part_len = dice_percent(60) ? left : dice_between(1, left);
	native->part_at = native->backwards ? left - native->part_len : native->moved;
	native->part = arena_copy(part_at(native, from), native->part_len);
}

static void land_part(struct native *native, const struct plug *to)
{
	TRACE("host %u: %zu bytes of a native %s land", to->nic->process->host, native->part_len,
	      native->is_write ? "write" : "read");
	memcpy(part_at(native, to), native->part, native->part_len);
	native->part = NULL;
	native->moved += native->part_len;
}

static void on_native_due(struct timer *event)
{
	struct native *native = container_of(event, struct native, completion.journey);
	struct plug *own = native->completion.news.plug;
	bool lands = native->part != NULL;
	struct plug *plug = lands == native->is_write ? own->other : own;
	if (!is_reachable(plug))
		return;
	if (plan.rma_needs_cpu && process_is_stalled(plug->nic->process)) {
		agenda_traffic(event, plug->nic->process->stalled_until, on_native_due);
		return;
	}
	if (lands)
		land_part(native, plug);
	else
		fetch_part(native, plug);
	agenda_traffic(event, plan_arrival(),
		       native->moved < native->len ? on_native_due : on_completed);
}

static int post_native(struct link *link, struct post *post, const struct native *wanted)
{
	struct plug *plug = plug_of(link);
	CHECK(wanted->len > 0 && wanted->len <= plan.facts.piece_size, "a piece has %zu bytes",
	      wanted->len);
	CHECK(plug->piece_count < plan.facts.posts_in_flight &&
		      plug->piece_bytes < plan.facts.bytes_in_flight,
	      "host %u posts a piece on a link that is full", running->host);
	int rc = admit_post(plug);
	if (rc < 0)
		return rc;
	struct native *native = arena_copy(wanted, sizeof *wanted);
	native->completion = completion_of(plug, post);
	native->completion.news.tell = tell_native_done;
	native->backwards = dice_percent(30);
	plug->piece_count++;
	plug->piece_bytes += native->len;
	agenda_traffic(&native->completion.journey, plan_arrival(), on_native_due);
	tally("rail", native->is_write ? "native writes" : "native reads");
	return 0;
}

int traffic_move(struct link *link, struct move *move, bool more)
{
	(void)more;
	struct native native = {.is_write = move->is_write,
				.local = move->local,
				.len = move->len,
				.key = move->key,
				.address = move->address};
	return post_native(link, &move->post, &native);
}
