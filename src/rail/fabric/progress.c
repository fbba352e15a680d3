#include "rail/fabric/progress.h"

#include <poll.h>
#include <rdma/fi_errno.h>

#include "rail/fabric/links.h"
#include "rail/fabric/packets.h"
#include "rail/fabric/posts.h"

#define MIN_POLL_INTERVAL (50 * MICROSECOND)
#define MAX_POLL_INTERVAL (5 * MILLISECOND)

enum {
	BURST = 64
};

static bool is_disabled(const struct fabric *fabric)
{
	return fabric->provider->connectionless && !fabric->ep;
}

static void complete(struct fabric *fabric, struct post *post, size_t len, int status)
{
	if (!post)
		return; /* an inject, or a write with remote data, which fabrt never sends */
	struct fabric_link *link = post->link ? fabric_link_of(post->link) : NULL;
	if (link && status < 0)
		link_break(link, status);
	if (post->role == ROLE_PACKET_IN || !link) {
		packet_received(fabric, container_of(post, struct packet, post), len, status < 0);
		return;
	}
	if (post->role != ROLE_RECEIVE)
		post_returned(fabric, link, post);
	link->may_batch |= status == 0 && post->role == ROLE_RMA;
	if (post->role == ROLE_PACKET_OUT)
		packet_sent(fabric, container_of(post, struct packet, post));
	else if (status == 0 && link->state == LINK_OPEN)
		post->done(post, len);
	if (link->state == LINK_RELEASED)
		fabric->endpoint_ops->release(link);
}

static bool read_error(struct fabric *fabric)
{
	struct {
		struct fi_cq_err_entry entry;
		uint64_t newer_fields[2];
	} error = {0};
	if (fi_cq_readerr(fabric->cq, &error.entry, 0) <= 0)
		return false;
	complete(fabric, error.entry.op_context, 0,
		 error.entry.err > 0 ? fabric_status(-error.entry.err) : -ECONNRESET);
	return true;
}

/* Returns how many entries it took. */
static ssize_t read_completions(struct fabric *fabric)
{
	struct fi_cq_msg_entry entries[BURST];
	if (is_disabled(fabric))
		return 0; /* what its endpoint has left may name memory that is gone */
	ssize_t count = fi_cq_read(fabric->cq, entries, BURST);
	for (ssize_t i = 0; i < count; i++)
		complete(fabric, entries[i].op_context, entries[i].len, 0);
	if (count != -FI_EAVAIL)
		return count > 0 ? count : 0;
	for (count = 0; count < BURST && read_error(fabric);)
		count++;
	return count;
}

/* What a link received before it broke counts, and nothing may name a link that has been freed: so
 * first empty the queue. That ends, since a peer may send only so much until it hears from here.
 * Anyone may send to a shared endpoint, but there each link counts the posts that name it. */
static void end_links(struct fabric *fabric)
{
	struct list closed, *node;
	list_take(&closed, &fabric->closed); /* one that a callback closes has entries to come */
	while (!fabric->ep && read_completions(fabric) > 0)
		continue;
	while ((node = list_pop(&closed))) {
		struct fabric_link *link = container_of(node, struct fabric_link, ending);
		link->link.events->closed(link->link.owner);
		link->state = LINK_RELEASED;
		fabric->endpoint_ops->release(link);
	}
	while ((node = list_pop(&fabric->broken))) {
		struct fabric_link *link = container_of(node, struct fabric_link, ending);
		link->link.events->broken(link->link.owner, link->failure);
	}
}

static bool has_ending_links(const struct fabric *fabric)
{
	return !list_empty(&fabric->broken) || !list_empty(&fabric->closed);
}

static bool poll_queues(struct poller *source)
{
	struct fabric *fabric = container_of(source, struct fabric, source);
	bool worked = fabric->endpoint_ops->poll(fabric);
	worked |= read_completions(fabric) > 0;
	if (!fabric->provider->sends_in_place)
		packets_retry(fabric);
	list_each (node, &fabric->closing)
		link_wind_down(container_of(node, struct fabric_link, ending));
	if (has_ending_links(fabric)) {
		end_links(fabric);
		worked = true;
	}
	if (worked)
		fabric->poll_interval = MIN_POLL_INTERVAL;
	return worked;
}

bool progress_may_wait(struct fabric *fabric, struct fid *queue)
{
	return fi_trywait(fabric->fabric, &queue, 1) == FI_SUCCESS;
}

/* When to look, for what no fd would tell of. */
static uint64_t next_look(struct fabric *fabric)
{
	uint64_t at = packets_retry_at(fabric);
	if ((fabric->cq_watch.slot || is_disabled(fabric)) && list_empty(&fabric->closing))
		return at;
	at = min_u64(at, fabric->loop->now + fabric->poll_interval);
	fabric->poll_interval = min_u64(2 * fabric->poll_interval, MAX_POLL_INTERVAL);
	return at;
}

/* The style's queues first: working on them may fill the completion queue. */
static bool arm_queues(struct poller *source)
{
	struct fabric *fabric = container_of(source, struct fabric, source);
	if (!fabric->endpoint_ops->arm(fabric) || has_ending_links(fabric))
		return false;
	source->poll_at = next_look(fabric);
	return !fabric->cq_watch.slot || progress_may_wait(fabric, &fabric->cq->fid);
}

static void on_cq_ready(struct watch *watch, short events)
{
	(void)watch; /* every turn reads the completion queue anyway */
	(void)events;
}

int progress_watch(struct fabric *fabric, struct fid *queue, struct watch *watch)
{
	watch->events = POLLIN;
	watch->kind = WATCH_ASLEEP;
	int rc = fi_control(queue, FI_GETWAIT, &watch->fd);
	return rc < 0 ? fabric_fail(rc, "give a queue's fd") : loop_watch(fabric->loop, watch);
}

static void look_again(struct tcp_guard *tcp_guard)
{
	container_of(tcp_guard, struct fabric, tcp_guard)->eq_due = 0;
}

void progress_init(struct fabric *fabric)
{
	fabric->source = (struct poller){.poll = poll_queues, .arm = arm_queues};
	fabric->cq_watch.ready = on_cq_ready;
	fabric->poll_interval = MIN_POLL_INTERVAL;
	list_init(&fabric->source.node);
	list_init(&fabric->broken);
	list_init(&fabric->closing);
	list_init(&fabric->closed);
	list_init(&fabric->released);
	tcp_guard_init(&fabric->tcp_guard, fabric->loop, look_again);
}

int progress_start(struct fabric *fabric)
{
	list_append(&fabric->loop->pollers, &fabric->source.node);
	loop_wake_host(fabric->loop);
	return fabric->caps.is_polled ? 0
				      : progress_watch(fabric, &fabric->cq->fid, &fabric->cq_watch);
}

void progress_stop(struct fabric *fabric)
{
	loop_unwatch(fabric->loop, &fabric->cq_watch);
	list_remove(&fabric->source.node);
}
