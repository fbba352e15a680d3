#include "system/bandwidth.h"

#include "core/report.h"
#include "system/outages.h"
#include "wire/frame.h"

/* Without byte counts, a link is alive only by whole posts, so these must fit in a link check. */
enum {
	SPEEDUP_WITHOUT_COUNTS = 1024
};

static uint64_t busy_until;

void bandwidth_reset(void)
{
	busy_until = 0;
}

uint64_t bandwidth_busy_until(void)
{
	return busy_until;
}

static uint64_t byte_time(const struct endpoint *ep)
{
	if (endpoint_is_local(ep))
		return 0;
	return config.byte_time / (ep->nic->provider->counts_bytes ? 1 : SPEEDUP_WITHOUT_COUNTS);
}

uint64_t bandwidth_transmit(struct endpoint *from, size_t len)
{
	from->bytes_queued += len;
	from->busy_until = max_u64(from->busy_until, clock_now()) + len * byte_time(from);
	if (len > FRAME_HEADER_SIZE && byte_time(from))
		busy_until = max_u64(busy_until, from->busy_until);
	return from->busy_until - clock_now();
}

static uint64_t bytes_sent(const struct endpoint *ep)
{
	uint64_t time = byte_time(ep);
	if (time == 0 || ep->busy_until <= clock_now())
		return ep->bytes_queued;
	return ep->bytes_queued - 1 - (ep->busy_until - clock_now() - 1) / time;
}

/* As with a kernel, the counts advance even while the remote process is stalled. */
bool bandwidth_progress(struct link *link, struct link_progress *progress)
{
	struct endpoint *ep = endpoint_of(link);
	CHECK(ep->up, LINK_FORMAT " is asked for its progress before it is up", LINK_ARGS(ep));
	if (!outages_affect(ep) && !ep->broken && ep->other->link) {
		ep->progress.received = bytes_sent(ep->other);
		ep->progress.acked = bytes_sent(ep);
	}
	ep->progress.received_ago = clock_now() - min_u64(ep->other->busy_until, clock_now());
	ep->progress.unacked = ep->bytes_queued - ep->progress.acked;
	/* A write is queued part by part. */
	ep->progress.has_unsent = ep->progress.unacked > 0 || !list_empty(&ep->rmas);
	*progress = ep->progress;
	return true;
}
