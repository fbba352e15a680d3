#include "system/posts.h"

#include "core/dice.h"
#include "core/report.h"
#include "core/tally.h"

/* Long enough for the library to have tried again, however far it has backed off. */
#define RETRY_ALLOWANCE (6 * MILLISECOND)

static void on_refusal_over(struct timer *event)
{
	(void)event;
}

static int refuse_for_now(struct endpoint *ep)
{
	TRACE(LINK_FORMAT " refuses a post for now", LINK_ARGS(ep));
	tally("faults", ep->batched ? "refusal in a run" : "refused post");
	schedule_work(&ep->refusal, clock_now() + RETRY_ALLOWANCE, on_refusal_over);
	return -EAGAIN;
}

/* The error may be all that this end ever hears of it. */
static int fail_post(struct endpoint *ep)
{
	TRACE(LINK_FORMAT " fails a post", LINK_ARGS(ep));
	tally("faults", ep->batched ? "error in a run" : "failed post");
	endpoint_cut(ep);
	if (rng_percent(70))
		endpoint_break(ep, -EIO);
	return -EIO;
}

int admit_post(struct endpoint *ep)
{
	CHECK(ep->up, LINK_FORMAT " gets a post before it is up", LINK_ARGS(ep));
	if (ep->broken && rng_percent(50))
		return rng_percent(50) ? -ENOTCONN : -EAGAIN;
	if (ep->fails_at && --ep->fails_at == 0)
		return fail_post(ep);
	if (process_is_denied("post"))
		return -ENOMEM;
	if (rng_percent(config.post_refusal_chance))
		return refuse_for_now(ep);
	ep->posts++;
	return 0;
}

void completion_deliver(struct nic_event *entry)
{
	struct completion *completion = container_of(entry, struct completion, entry);
	if (!entry->ep->closing)
		completion->post->done(completion->post, completion->received);
}

struct completion completion_of(struct endpoint *ep, struct post *post)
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

void completion_send(struct completion *completion)
{
	schedule_work(&completion->timer, choose_arrival(), on_completed);
}
