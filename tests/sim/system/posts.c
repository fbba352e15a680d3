#include "system/posts.h"

#include "core/dice.h"
#include "core/report.h"
#include "core/tally.h"

/* Long enough for the library to have tried again, however far it has backed off. */
#define REFUSAL_LINGERS (6 * MILLISECOND)

static void on_refusal_over(struct timer *event)
{
	(void)event;
}

static int refuse_for_now(struct plug *plug)
{
	TRACE(PLUG " refuses a post for now", PLUG_OF(plug));
	tally("faults", plug->unrung ? "refusal in a run" : "refused post");
	agenda_traffic(&plug->refusal, clock_now() + REFUSAL_LINGERS, on_refusal_over);
	return -EAGAIN;
}

/* The error may be all that this end ever hears of it. */
static int refuse_for_good(struct plug *plug)
{
	TRACE(PLUG " fails a post", PLUG_OF(plug));
	tally("faults", plug->unrung ? "error in a run" : "failed post");
	plug_sever(plug);
	if (dice_percent(70))
		plug_break(plug, -EIO);
	return -EIO;
}

int posts_admit(struct plug *plug)
{
	CHECK(plug->up, PLUG " gets a post before it is up", PLUG_OF(plug));
	if (plug->broken && dice_percent(50))
		return dice_percent(50) ? -ENOTCONN : -EAGAIN;
	if (plug->fails_at && --plug->fails_at == 0)
		return refuse_for_good(plug);
	if (process_is_denied("post"))
		return -ENOMEM;
	if (dice_percent(plan.post_refusal_chance))
		return refuse_for_now(plug);
	plug->posts++;
	return 0;
}

void completion_tell(struct news *news)
{
	struct completion *completion = container_of(news, struct completion, news);
	if (!news->plug->closing)
		completion->post->done(completion->post, completion->received);
}

struct completion completion_of(struct plug *plug, struct post *post)
{
	if (post)
		post->link = plug->link;
	return (struct completion){.news = {.plug = plug, .tell = completion_tell}, .post = post};
}

static void on_completed(struct timer *event)
{
	struct news *news = &container_of(event, struct completion, journey)->news;
	if (news->plug->link && !news->plug->broken)
		nic_announce(news->plug->nic, news);
}

void completion_send(struct completion *completion)
{
	agenda_traffic(&completion->journey, plan_arrival(), on_completed);
}
