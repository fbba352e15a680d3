#include "rail/local/progress.h"

#include "rail/local/inflow.h"
#include "rail/local/links.h"
#include "rail/local/naps.h"
#include "rail/local/outflow.h"

/* For which a quiet link is still polled, while other work keeps the loop awake. */
#define MIN_VIGIL (200 * MICROSECOND)

/* False if it has work after all. */
static bool try_nap(struct local_link *link)
{
	if (link->state != LOCAL_UP || link->link.has_ended)
		return false;
	link_nap(link, NAP_ASLEEP | (outflow_waits(link) ? NAP_AWAITS_ROOM : 0));
	if (!inflow_has_entry(link) && outflow_is_stuck(link))
		return true;
	link_rouse(link);
	return false;
}

static void after_idle_poll(struct local_link *link, const struct loop *loop)
{
	uint64_t vigil = max_u64(MIN_VIGIL, loop->settings.spin_us * MICROSECOND);
	if (link->link.has_ended)
		link_fail(link, -ECONNRESET);
	else if (loop->now - link->busy_at > vigil)
		try_nap(link);
}

static bool poll_link(struct local_link *link, const struct loop *loop)
{
	if (link->state != LOCAL_UP) {
		local_link_report(link);
		return true;
	}
	bool worked = inflow_has_entry(link);
	if (worked)
		inflow_poll(link);
	if (outflow_waits(link) && link->state == LOCAL_UP)
		worked |= outflow_poll(link);
	if (worked)
		link->busy_at = loop->now;
	else
		after_idle_poll(link, loop);
	return worked;
}

/* Each goes to the back before its poll, so those that miss this slice come first in the next. */
static bool poll_links(struct poller *source)
{
	struct local *local = container_of(source, struct local, source);
	struct list end, *node;
	bool worked = false;
	list_append(&local->awake, &end);
	while ((node = list_pop(&local->awake)) != &end) {
		list_append(&local->awake, node);
		if (!poll_link(container_of(node, struct local_link, node), local->loop))
			continue;
		worked = true;
		if (local->awake.next != &end && !loop_has_time(local->loop)) {
			list_remove(&end);
			break;
		}
	}
	return worked;
}

static bool arm_links(struct poller *source)
{
	struct local *local = container_of(source, struct local, source);
	while (!list_empty(&local->awake))
		if (!try_nap(list_first(&local->awake, struct local_link, node)))
			return false;
	return true;
}

void local_progress_start(struct local *local)
{
	local->source = (struct poller){.poll = poll_links, .arm = arm_links};
	list_init(&local->awake);
	list_append(&local->loop->pollers, &local->source.node);
}

void local_progress_stop(struct local *local)
{
	list_remove(&local->source.node);
}
