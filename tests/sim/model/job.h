/* What the model knows of one operation, and what holds for every kind: one end each, a cause for
 * each failure, and an honest in_doubt. */
#ifndef SIM_MODEL_JOB_H
#define SIM_MODEL_JOB_H

#include "model/side.h"

struct job;

/* Any function may be NULL. */
struct job_kind {
	const char *name;
	bool is_queued;	 /* it counts against queue_ops, and has an effect */
	bool is_ordered; /* a send, call or atomic */
	bool is_call, is_flush, may_notify;
	bool spares_peer;	/* its effect is on this side, so in_doubt says nothing of it */
	bool is_certain;	/* it cannot be cancelled, and has no timeout */
	bool is_ended_by_close; /* though it has no peer */

	/* Whether some, or all, of its effect is there to see. */
	bool (*shows_effect)(const struct job *job);
	bool (*is_complete)(const struct job *job);
	/* Causes of its own: for a refusal by the call, and for a failure later. */
	bool (*explains_refusal)(const struct job *job, int status);
	bool (*explains_failure)(const struct job *job, int status);
	/* Whether it has a reason to go on when all is quiet. */
	bool (*may_wait)(const struct job *job);
	/* The result of a silent success has only the status. */
	void (*check_end)(struct job *job, const fabrt_result_t *result);
	/* Poisons the memory that it was lent. More than once is fine. */
	void (*take_back)(struct job *job);
};

/* A moment counts what the model has seen, so that no two are equal. 0 is never. */
typedef uint64_t moment_t;

struct job {
	const struct job_kind *kind;
	struct node *node;
	struct side *side; /* NULL if it has no peer */
	struct list in_node, in_side, unobserved;
	fabrt_op_t options;
	fabrt_ticket_t ticket;
	uint64_t deadline;

	moment_t submitted, ended;
	int status;
	bool in_doubt, cancelled;
	bool has_effect;
	bool is_barred; /* it has had no effect, and may never have any */
	bool is_notified;
	/* Of a silent failure: by when a flush may have reported it, and by when one must have. */
	moment_t maybe_flushed, surely_flushed;
};

void jobs_reset(void);
moment_t moment_next(void);

/* The first member of @size bytes, with options of chance's choosing. */
void *job_new(size_t size, const struct job_kind *kind, struct node *node, struct side *side);
/* Takes the result of the call. Returns whether that has accepted it. */
bool job_submitted(struct job *job, int rc);
void job_cancel_any(struct node *node);

void job_hear_error(const fabrt_result_t *result);
/* Word has come that a silent job is over: since it has reported no failure, it has succeeded. */
void job_conclude(struct job *job);
/* All of a side's jobs must be over by now; with NULL, all of the node's. */
void jobs_conclude(struct node *node, const struct side *side);

bool job_explains_giving_up(const struct job *job, int status);

static inline bool job_is_given_up(const struct job *job)
{
	return job->cancelled || job->deadline <= clock_now();
}

static inline bool job_is_silent(const struct job *job)
{
	return !job->options.done;
}

static inline bool job_has_failed(const struct job *job)
{
	return job->ended && job->status < 0;
}

static inline struct job *job_in_side(struct list *node)
{
	return container_of(node, struct job, in_side);
}

/* Names a job in a message. */
#define JOB "%s #%u"
#define JOB_OF(job) (job)->kind->name, (unsigned)(job)->submitted

#endif
