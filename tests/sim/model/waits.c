#include "model/waits.h"

#include "core/dice.h"
#include "core/report.h"
#include "model/job.h"

struct delay {
	struct job job;
	uint64_t due;
};

static bool is_early(const struct job *job)
{
	return clock_now() < container_of(job, const struct delay, job)->due;
}

static void check_not_early(struct job *job, const fabrt_result_t *result)
{
	CHECK(result->status < 0 || !is_early(job), JOB " ends early", JOB_OF(job));
}

void waits_after(struct node *node)
{
	static const struct job_kind kind = {.name = "timer",
					     .is_ended_by_close = true,
					     .may_wait = is_early,
					     .check_end = check_not_early};
	uint64_t microseconds = dice_scaled(20000);
	struct delay *delay = job_new(sizeof *delay, &kind, node, NULL);
	delay->due = clock_now() + microseconds * MICROSECOND;
	job_submitted(&delay->job, fabrt_after(node->rt, microseconds, &delay->job.options));
}

void waits_post(struct node *node)
{
	static const struct job_kind kind = {
		.name = "post", .is_certain = true, .is_ended_by_close = true};
	struct job *job = job_new(sizeof *job, &kind, node, NULL);
	job_submitted(job, fabrt_post(node->rt, job->options.done, job));
}
