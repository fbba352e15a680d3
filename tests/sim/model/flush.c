#include "model/flush.h"

#include "core/report.h"
#include "model/messages.h"
#include "model/order.h"

static bool explains_failure(const struct job *flush, int status)
{
	for (struct list *node = flush->in_side.prev; node != &flush->side->jobs;
	     node = node->prev) {
		const struct job *job = job_in_side(node);
		if (!order_may_fail(job, flush))
			continue;
		/* A message that was given up may be refused later, which only barriers hear of. */
		if (job->status == status ||
		    (job->kind->is_ordered && job->kind->explains_failure(job, status)))
			return true;
	}
	return false;
}

/* A flush that was cut short has waited only for the buffers that it returns. */
static void check_waited_for(struct job *job, const struct job *flush, bool maybe_cut_short)
{
	if (job->kind->is_call)
		CHECK(maybe_cut_short || job->ended || job->has_effect,
		      JOB " ends before " JOB " has reached its handler", JOB_OF(flush),
		      JOB_OF(job));
	else if (!maybe_cut_short || (job_is_silent(job) && job->kind->take_back))
		job_conclude(job);
	if (flush->status == 0 && job->kind->is_ordered && !job->has_effect)
		job->is_barred = true;
}

static void check_reported(const struct job *job, const struct job *flush)
{
	if (!order_must_fail(job, flush))
		return;
	CHECK(flush->status < 0, JOB " succeeds, though " JOB " has failed", JOB_OF(flush),
	      JOB_OF(job));
	CHECK(flush->in_doubt || !job->in_doubt || job->ended < flush->submitted,
	      JOB " is not in doubt, though " JOB " is", JOB_OF(flush), JOB_OF(job));
}

/* If the flush was cut short, the failure falls to the next. Its status does not always tell. */
static void note_flushed(struct job *job, const struct job *flush, bool surely_cut_short)
{
	if (!job_is_silent(job) || !job_has_failed(job))
		return;
	if (!job->maybe_flushed && flush->status < 0 && !surely_cut_short)
		job->maybe_flushed = flush->ended;
	if (!job->surely_flushed && !job_is_given_up(flush) && job->ended < flush->submitted)
		job->surely_flushed = flush->ended;
}

static void check_end(struct job *flush, const fabrt_result_t *result)
{
	bool maybe_cut_short = job_explains_giving_up(flush, result->status);
	bool surely_cut_short = maybe_cut_short && !explains_failure(flush, result->status);
	for (struct list *node = flush->side->jobs.next; node != &flush->in_side;
	     node = node->next) {
		struct job *job = job_in_side(node);
		if (job->kind->is_flush && !job_is_silent(job))
			continue;
		check_waited_for(job, flush, maybe_cut_short);
		check_reported(job, flush);
		note_flushed(job, flush, surely_cut_short);
	}
	if (result->status == 0)
		messages_check_replies_arrived(flush->side, flush->submitted);
}

void flush_start(struct side *side)
{
	static const struct job_kind kind = {.name = "flush",
					     .is_flush = true,
					     .explains_failure = explains_failure,
					     .check_end = check_end};
	struct job *job = job_new(sizeof *job, &kind, side->node, side);
	job_submitted(job, fabrt_flush(side->node->rt, side->peer, &job->options));
}
