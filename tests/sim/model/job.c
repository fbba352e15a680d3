#include "model/job.h"

#include "core/arena.h"
#include "core/dice.h"
#include "core/report.h"
#include "core/tally.h"
#include "model/order.h"

static moment_t last_moment;

void jobs_reset(void)
{
	last_moment = 0;
}

moment_t moment_next(void)
{
	return ++last_moment;
}

/* ---- Ending ---- */

bool job_explains_giving_up(const struct job *job, int status)
{
	return (status == -ECANCELED && job->cancelled) ||
	       (status == -ETIMEDOUT && job->deadline <= clock_now());
}

static bool has_cause(const struct job *job, int status)
{
	if (job_explains_giving_up(job, status))
		return true;
	if (job->kind->explains_failure && job->kind->explains_failure(job, status))
		return true;
	if (!job->side)
		return status == -ECANCELED && job->node->state == NODE_CLOSING &&
		       job->kind->is_ended_by_close;
	return side_explains(job->side, status) ||
	       (status == -ECANCELED && order_may_cancel_fence(job));
}

static void check_failure(struct job *job, const fabrt_result_t *result)
{
	CHECK(result->detail && *result->detail, JOB " fails without a detail", JOB_OF(job));
	CHECK(has_cause(job, result->status), JOB " fails with %s for no cause: %s", JOB_OF(job),
	      status_name(result->status), result->detail);
	if (job->kind->is_queued)
		tally("in doubt", result->in_doubt ? "yes" : "no");
}

static void check_success(struct job *job)
{
	CHECK(!job->side || job->side->was_up, JOB " succeeds on a peer that was never up",
	      JOB_OF(job));
	CHECK(!job->kind->is_complete || job->kind->is_complete(job),
	      JOB " succeeds before it has had all its effect", JOB_OF(job));
}

static void end(struct job *job, const fabrt_result_t *result)
{
	TRACE("host %u: " JOB " ends: %s%s", node_host(job->node), JOB_OF(job),
	      status_name(result->status), result->in_doubt ? ", in doubt" : "");
	CHECK(!job->ended, JOB " ends twice, or though it was refused", JOB_OF(job));
	CHECK(!job->side || !job->side->was_up || !job->side->is_down,
	      JOB " ends after its PEER_DOWN", JOB_OF(job));
	tally(job->kind->name, status_name(result->status));
	if (result->status < 0)
		check_failure(job, result);
	job->ended = moment_next();
	job->status = result->status;
	job->in_doubt = result->in_doubt;
	if (job->kind->take_back)
		job->kind->take_back(job);
	if (job->kind->check_end)
		job->kind->check_end(job, result);
	if (result->status == 0)
		check_success(job);
	if (job->kind->is_queued)
		order_note_end(job);
}

static void check_names(const struct job *job, const fabrt_result_t *result)
{
	CHECK(result->op_arg == job && result->peer_data == job->side &&
		      result->peer.id == (job->side ? job->side->peer.id : 0),
	      "the result of " JOB " names another operation or peer", JOB_OF(job));
}

static void on_done(void *arg, const fabrt_result_t *result)
{
	struct job *job = arg;
	node_enter_callback(job->node, result->rt);
	check_names(job, result);
	end(job, result);
	node_leave_callback(job->node, job->side);
}

void job_hear_error(const fabrt_result_t *result)
{
	struct job *job = result->op_arg;
	CHECK(job && job_is_silent(job) && result->status < 0,
	      "an ERROR event is about no silent failure");
	check_names(job, result);
	tally("events", "error");
	end(job, result);
}

void job_conclude(struct job *job)
{
	if (job->ended)
		return;
	CHECK(job_is_silent(job), JOB " has not had its callback by now", JOB_OF(job));
	end(job, &(fabrt_result_t){0});
}

void jobs_conclude(struct node *node, const struct side *side)
{
	list_each (at, &node->jobs) {
		struct job *job = container_of(at, struct job, in_node);
		if (!side || job->side == side)
			job_conclude(job);
	}
}

/* ---- Submitting ---- */

static void choose_options(struct job *job)
{
	const struct job_kind *kind = job->kind;
	fabrt_op_t *options = &job->options;
	*options = (fabrt_op_t){.done = on_done, .arg = job, .ticket = &job->ticket};
	if ((kind->is_queued || kind->is_flush) && dice_percent(plan.silent_chance))
		options->done = NULL;
	if (kind->is_queued && dice_percent(plan.fence_chance))
		options->flags |= FABRT_FENCE;
	if (kind->may_notify && dice_percent(plan.notify_chance)) {
		options->flags |= FABRT_NOTIFY;
		options->notify = job->submitted;
	}
	if (!kind->is_certain && dice_percent(plan.timeout_chance))
		options->timeout_ms = 1 + (uint32_t)dice_scaled(30);
	job->deadline =
		options->timeout_ms ? clock_now() + options->timeout_ms * MILLISECOND : NEVER;
}

void *job_new(size_t size, const struct job_kind *kind, struct node *node, struct side *side)
{
	struct job *job = arena_new(size);
	*job = (struct job){.kind = kind, .node = node, .side = side, .submitted = moment_next()};
	list_init(&job->unobserved);
	choose_options(job);
	return job;
}

/* The library counts more: silent ones, and those that linger after their callback. */
static unsigned count_queued(struct side *side)
{
	unsigned count = 0;
	list_each (node, &side->jobs) {
		const struct job *job = job_in_side(node);
		count += job->kind->is_queued && !job->ended && !job_is_silent(job);
	}
	return count;
}

static bool explains_full_queue(const struct job *job)
{
	const struct host *host = job->node->host;
	return job->kind->is_queued && !list_empty(&job->side->jobs) &&
	       (host->queue_ops || host->queue_bytes);
}

static void check_refusal(struct job *job, int rc)
{
	if (job->kind->explains_refusal && job->kind->explains_refusal(job, rc))
		return;
	if (node_explains_refusal(job->node, rc))
		return;
	if (job->side && rc == -ENOTCONN) {
		side_note_result(job->side, rc);
		return;
	}
	CHECK(job->side && rc == -EAGAIN && explains_full_queue(job),
	      JOB " is refused with %s for no cause: %s", JOB_OF(job), status_name(rc),
	      fabrt_error());
	job->side->awaits_writable = true;
}

static void refuse(struct job *job, int rc)
{
	check_refusal(job, rc);
	tally("refused", status_name(rc));
	job->ended = moment_next();
	job->status = rc;
	job->is_barred = true;
	if (job->kind->take_back)
		job->kind->take_back(job);
}

static void join_side(struct job *job)
{
	struct side *side = job->side;
	unsigned queue_ops = job->node->host->queue_ops;
	side_note_result(side, 0);
	list_append(&side->jobs, &job->in_side);
	CHECK(!queue_ops || count_queued(side) <= queue_ops, "peer %u takes more than queue_ops",
	      side->number);
}

bool job_submitted(struct job *job, int rc)
{
	const fabrt_op_t *options = &job->options;
	TRACE("host %u: " JOB " on peer %d%s%s%s, timeout %u: %s", node_host(job->node),
	      JOB_OF(job), job->side ? (int)job->side->number : -1, options->done ? "" : ", silent",
	      options->flags & FABRT_FENCE ? ", fence" : "",
	      options->flags & FABRT_NOTIFY ? ", notify" : "", options->timeout_ms,
	      status_name(rc));
	if (rc < 0) {
		refuse(job, rc);
		return false;
	}
	list_append(&job->node->jobs, &job->in_node);
	if (job->side) {
		node_explains_refusal(job->node, rc);
		join_side(job);
	}
	if (job->kind->shows_effect)
		order_watch(job);
	return true;
}

/* ---- Cancelling ---- */

static struct job *pick_job(struct node *node)
{
	bool stale_will_do = dice_percent(10);
	struct job *picked = NULL;
	unsigned seen = 0;
	list_each (at, &node->jobs) {
		struct job *job = container_of(at, struct job, in_node);
		if (job->ticket.id && (stale_will_do || !job->ended) && !dice_below(++seen))
			picked = job;
	}
	return picked;
}

void job_cancel_any(struct node *node)
{
	struct job *job = pick_job(node);
	if (!job)
		return;
	int rc = fabrt_cancel(node->rt, job->ticket);
	TRACE("host %u cancels " JOB ": %s", node_host(node), JOB_OF(job), status_name(rc));
	tally("cancel", status_name(rc));
	if (rc == -ENOENT && job_is_silent(job))
		job_conclude(job);
	int expected = job->kind->is_certain ? -EINVAL : 0;
	CHECK(rc == (job->ended ? -ENOENT : expected), "cancelling " JOB " gets %s", JOB_OF(job),
	      status_name(rc));
	job->cancelled |= rc == 0;
}
