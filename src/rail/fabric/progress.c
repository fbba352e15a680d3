#include "rail/fabric/progress.h"

#include <poll.h>
#include <rdma/fi_errno.h>

#include "rail/fabric/abi.h"
#include "rail/fabric/packets.h"
#include "rail/fabric/rdma_cm.h"
#include "rail/fabric/tcp_faults.h"
#include "runtime/backoff.h"
#include "runtime/log.h"

/* How long a closed link may keep sending, so that a reply just before a disconnect arrives. */
#define LINGER (100 * MILLISECOND)

enum {
	COMPLETIONS_PER_READ = 64
};

/* ---- Completions ---- */

static bool lacks_endpoint(const struct fabric *fabric)
{
	return fabric->provider->connectionless && !fabric->shared_ep;
}

static void complete(struct fabric *fabric, struct post *post, size_t len, int status)
{
	if (!post)
		return; /* from fi_inject, or from remote CQ data, which fabrt never sends */
	struct fabric_link *link = post->link ? fabric_link_of(post->link) : NULL;
	if (link && post->role == ROLE_RMA && fabric->trailer_mr)
		status = tcp_faults_check(link, container_of(post, struct rma_request, post),
					  status);
	if (link && status < 0)
		fabric_link_break(link, status);
	if (post->role == ROLE_PACKET_IN || !link) {
		packet_received(fabric, container_of(post, struct packet, post), len, status < 0);
		return;
	}
	if (post->role != ROLE_RECEIVE)
		post_completed(fabric, link, post);
	link->may_batch |= status == 0 && post->role == ROLE_RMA;
	if (post->role == ROLE_PACKET_OUT)
		packet_sent(fabric, container_of(post, struct packet, post));
	else if (status == 0 && link->state == LINK_OPEN && !link->is_corrupt)
		post->done(post, len);
	if (link->state == LINK_RELEASED)
		fabric->endpoint_ops->release(link);
}

/* On efa and cxi, only the provider's own code tells one cause from another. A link's further
 * errors follow from its first. */
static void log_error(struct fabric *fabric, const struct fi_cq_err_entry *error)
{
	const struct settings *settings = &fabric->loop->settings;
	const struct post *post = error->op_context;
	const struct fabric_link *link = post && post->link ? fabric_link_of(post->link) : NULL;
	if (settings->log < LOG_WARN || !link || link->failure || link->state != LINK_OPEN ||
	    error->err == FI_ECANCELED || !fabric->caps.pins)
		return;
	char buffer[256] = "";
	const char *text = fi_cq_strerror(fabric->cq, error->prov_errno, error->err_data, buffer,
					  sizeof buffer);
	log_line(settings, LOG_WARN, "rail %u: a post failed: %s; the provider's error is %d: %s",
		 fabric->rail.index, fi_strerror(error->err), error->prov_errno, text ? text : "");
}

NOINLINE static bool read_error(struct fabric *fabric)
{
	struct abi_cq_err_entry error = {0};
	if (fi_cq_readerr(fabric->cq, &error.entry, 0) <= 0)
		return false;
	log_error(fabric, &error.entry);
	complete(fabric, error.entry.op_context, 0,
		 error.entry.err > 0 ? fabric_status(-error.entry.err) : -ECONNRESET);
	return true;
}

/* Returns the number of entries that it read. */
static ssize_t read_completions(struct fabric *fabric)
{
	struct fi_cq_msg_entry entries[COMPLETIONS_PER_READ];
	if (lacks_endpoint(fabric))
		return 0; /* entries left by the closed endpoint may point to freed memory */
	ssize_t count = fi_cq_read(fabric->cq, entries, COMPLETIONS_PER_READ);
	fabric->rail.completions += count > 0 || count == -FI_EAVAIL;
	for (ssize_t i = 0; i < count; i++)
		complete(fabric, entries[i].op_context, entries[i].len, 0);
	if (count != -FI_EAVAIL)
		return count > 0 ? count : 0;
	for (count = 0; count < COMPLETIONS_PER_READ && read_error(fabric);)
		count++;
	return count;
}

/* ---- Ending links ---- */

NOINLINE static void continue_closing(struct fabric *fabric, struct fabric_link *link)
{
	if (link->state == LINK_LINGERING) {
		if (link->sends > 0 && !link->failure && fabric->loop->now < link->linger_until)
			return;
		packets_drop_backlog(link);
		link->state = LINK_SHUTTING;
	}
	if (!fabric->endpoint_ops->shut(link))
		return;
	packets_drop_backlog(link);
	list_move(&fabric->closed, &link->node);
}

void progress_close_link(struct link *link)
{
	struct fabric *fabric = fabric_of(link->rail);
	struct fabric_link *own = fabric_link_of(link);
	loop_timer_stop(fabric->loop, &own->faults.timer);
	rdma_cm_cancel(own);
	fabric->open_links--;
	own->state = LINK_LINGERING;
	own->linger_until = fabric->loop->now + LINGER;
	list_move(&fabric->closing, &own->node);
	continue_closing(fabric, own);
}

/* Reports the links that have closed or broken.
 *
 * A connected rail first empties its completion queue, so that frames which arrived before a break
 * are delivered, and no entry refers to a freed link. That loop ends, since credits limit what
 * peers can send. Nothing limits what a shared endpoint receives, so there a link instead stays
 * allocated until its last post has completed. */
NOINLINE static void end_links(struct fabric *fabric)
{
	struct list closed, *node;
	/* A link that a callback closes below may have entries to come, so it waits a turn. */
	list_take(&closed, &fabric->closed);
	while (!fabric->shared_ep && read_completions(fabric) > 0)
		continue;
	if (fabric->endpoint_ops->explain_breaks && !list_empty(&fabric->broken))
		fabric->endpoint_ops->explain_breaks(fabric);
	while ((node = list_pop(&closed))) {
		struct fabric_link *link = container_of(node, struct fabric_link, node);
		fabric->rail.completions++;
		link->link.events->closed(link->link.owner);
		link->state = LINK_RELEASED;
		fabric->endpoint_ops->release(link);
	}
	while ((node = list_pop(&fabric->broken))) {
		struct fabric_link *link = container_of(node, struct fabric_link, node);
		link->link.events->broken(link->link.owner, link->failure);
	}
}

static bool has_ending_links(const struct fabric *fabric)
{
	return !list_empty(&fabric->broken) || !list_empty(&fabric->closed);
}

/* ---- Polling and sleeping ---- */

bool progress_poll(struct fabric *fabric, bool found_work)
{
	found_work |= read_completions(fabric) > 0;
	if (!fabric->provider->sends_in_place)
		packets_retry(fabric);
	list_each (node, &fabric->closing)
		continue_closing(fabric, container_of(node, struct fabric_link, node));
	if (has_ending_links(fabric)) {
		end_links(fabric);
		found_work = true;
	}
	if (found_work)
		fabric->idle_polls = 0;
	return found_work;
}

bool progress_may_wait(struct fabric *fabric, struct fid *queue)
{
	return fi_trywait(fabric->fabric, &queue, 1) == FI_SUCCESS;
}

/* When to poll for work that no fd would signal, or NEVER. */
static uint64_t next_poll_at(struct fabric *fabric)
{
	uint64_t retry_at = packets_retry_at(fabric);
	bool must_poll = (!fabric->cq_watch.slot && !lacks_endpoint(fabric)) ||
			 !list_empty(&fabric->closing);
	if (!must_poll && list_empty(&fabric->packets.unposted))
		return retry_at;
	const struct loop *loop = fabric->loop;
	if (loop_awaits_peers(loop) && fabric->open_links > 0)
		fabric->idle_polls = 0; /* an answer may arrive at any moment */
	uint64_t interval = backoff(loop->settings.min_poll_us * MICROSECOND,
				    loop->settings.max_poll_us * MICROSECOND, fabric->idle_polls);
	fabric->idle_polls += must_poll;
	return min_u64(retry_at, loop->now + interval);
}

bool progress_arm(struct fabric *fabric)
{
	if (has_ending_links(fabric))
		return false;
	fabric->poller.poll_at = next_poll_at(fabric);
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
	return rc < 0 ? fabric_fail(rc, "provide a queue's wait fd")
		      : loop_watch(fabric->loop, watch);
}

int progress_watch_cq(struct fabric *fabric)
{
	if (fabric->caps.is_polled)
		return 0;
	fabric->cq_watch.ready = on_cq_ready;
	return progress_watch(fabric, fabric->link_eq ? &fabric->link_eq->fid : &fabric->cq->fid,
			      &fabric->cq_watch);
}

int progress_start(struct fabric *fabric, bool (*poll)(struct poller *poller),
		   bool (*arm)(struct poller *poller))
{
	fabric->poller = (struct poller){.poll = poll, .arm = arm};
	list_append(&fabric->loop->pollers, &fabric->poller.node);
	loop_wake_host(fabric->loop);
	return progress_watch_cq(fabric);
}

void progress_stop(struct fabric *fabric)
{
	loop_unwatch(fabric->loop, &fabric->cq_watch);
	list_remove(&fabric->poller.node);
}
