#include "model/order.h"

#include "core/report.h"
#include "core/tally.h"

/* In submit order, so that effects which show together count as in order. */
static struct list unobserved;

void order_reset(void)
{
	list_init(&unobserved);
}

void order_watch(struct job *job)
{
	list_append(&unobserved, &job->unobserved);
}

void order_observe(void)
{
	list_each (node, &unobserved) {
		struct job *job = container_of(node, struct job, unobserved);
		if (job->kind->shows_effect(job))
			order_note_effect(job);
	}
}

/* ---- Barriers ---- */

static bool is_before(moment_t moment, moment_t other)
{
	return moment && moment < other;
}

/* A flush with a callback has passed its failure on to that. */
static bool has_failure_to_pass_on(const struct job *job)
{
	return job_has_failed(job) && (job->kind->is_queued || job_is_silent(job));
}

bool order_may_fail(const struct job *job, const struct job *barrier)
{
	if (!has_failure_to_pass_on(job))
		return false;
	bool may_yet_be_refused = job->kind->is_ordered && job->in_doubt && !job->has_effect;
	return job->ended > barrier->submitted || may_yet_be_refused ||
	       (job_is_silent(job) && !is_before(job->surely_flushed, barrier->submitted));
}

/* A barrier does not wait for a call's reply or for a flush, so it may miss their failures. */
bool order_must_fail(const struct job *job, const struct job *barrier)
{
	if (!has_failure_to_pass_on(job))
		return false;
	if (job->ended > barrier->submitted)
		return job->kind->is_queued && !job->kind->is_call;
	return job_is_silent(job) && !job->maybe_flushed;
}

bool order_may_cancel_fence(const struct job *job)
{
	if (!(job->options.flags & FABRT_FENCE))
		return false;
	for (struct list *node = job->in_side.prev; node != &job->side->jobs; node = node->prev)
		if (order_may_fail(job_in_side(node), job))
			return true;
	return false;
}

static void check_fence(const struct job *fenced)
{
	tally("events", "fence passed");
	for (struct list *node = fenced->in_side.prev; node != &fenced->side->jobs;
	     node = node->prev) {
		const struct job *job = job_in_side(node);
		bool flushed_too_late =
			job->ended < fenced->submitted && job->maybe_flushed > fenced->submitted;
		CHECK(!order_must_fail(job, fenced) && !flushed_too_late,
		      JOB " passes its fence, though " JOB " has failed", JOB_OF(fenced),
		      JOB_OF(job));
		bool failed_earlier = job_has_failed(job) && job->ended < fenced->submitted;
		CHECK(job->kind->is_flush || failed_earlier || (job->ended && !job->status) ||
			      job->kind->is_complete(job),
		      JOB " passes its fence before " JOB " has taken effect", JOB_OF(fenced),
		      JOB_OF(job));
	}
}

/* ---- Effects ---- */

void order_check_notices(const struct job *job)
{
	for (struct list *node = job->in_side.prev; node != &job->side->jobs; node = node->prev) {
		const struct job *write = job_in_side(node);
		CHECK(!(write->options.flags & FABRT_NOTIFY) || write->is_notified ||
			      !is_before(write->ended, job->submitted),
		      JOB " overtakes the notice of " JOB, JOB_OF(job), JOB_OF(write));
	}
}

/* Even one that was given up keeps its place before later messages, atomics and fences. */
static void check_place(const struct job *job)
{
	for (struct list *node = job->in_side.next; node != &job->side->jobs; node = node->next) {
		const struct job *later = job_in_side(node);
		bool follows = later->kind->is_ordered || (later->options.flags & FABRT_FENCE);
		CHECK(!follows || !later->has_effect, JOB " takes effect after " JOB, JOB_OF(job),
		      JOB_OF(later));
	}
}

void order_note_effect(struct job *job)
{
	TRACE(JOB " takes effect", JOB_OF(job));
	CHECK(!job->has_effect, JOB " takes effect twice", JOB_OF(job));
	CHECK(!job->is_barred, JOB " takes effect, though it was said to be over without one",
	      JOB_OF(job));
	CHECK(job->side->twin->was_up, JOB " takes effect before PEER_UP", JOB_OF(job));
	job->has_effect = true;
	list_remove(&job->unobserved);
	order_check_notices(job);
	if (job->kind->is_ordered)
		check_place(job);
	if (job->options.flags & FABRT_FENCE)
		check_fence(job);
}

void order_note_end(struct job *job)
{
	if (list_linked(&job->unobserved) && job->kind->shows_effect(job))
		order_note_effect(job);
	if (job->status == 0 || job->in_doubt)
		return;
	CHECK(!job->has_effect || job->kind->spares_peer,
	      JOB " has had an effect, but is not in doubt", JOB_OF(job));
	job->is_barred = true;
	/* The others have had their memory poisoned. */
	if (!job->kind->is_ordered)
		list_remove(&job->unobserved);
}
