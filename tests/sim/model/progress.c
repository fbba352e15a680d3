#include "model/progress.h"

#include <stdio.h>

#include "model/failover.h"
#include "model/job.h"

static char complaint[128];

static const char *complain_of_job(const struct job *job, const char *what)
{
	snprintf(complaint, sizeof complaint, JOB " on host %u %s", JOB_OF(job),
		 node_host(job->node), what);
	return complaint;
}

static const char *complain_of_side(const struct side *side, const char *what)
{
	snprintf(complaint, sizeof complaint, "peer %u on host %u %s", side->number, side->host,
		 what);
	return complaint;
}

/* A deregister has no peer, but may wait for any. */
static bool is_troubled(const struct job *job)
{
	if (job->side)
		return connection_may_dawdle(job->side->connection);
	for (unsigned i = 0; job->kind->is_certain && i < 2 * connection_count; i++)
		if (side_numbered(i)->node == job->node &&
		    connection_may_dawdle(connections[i / 2]))
			return true;
	return false;
}

static bool is_late(const struct job *job, enum patience patience)
{
	const struct job_kind *kind = job->kind;
	bool given_up = job_is_given_up(job);
	bool ends_at_once = given_up && (kind->is_ordered || !job->side);
	if (job->ended || (patience == EXCUSE_TROUBLE && is_troubled(job) && !ends_at_once))
		return false;
	if (job_is_silent(job) && (kind->is_flush || kind->is_complete(job)))
		return false;
	return given_up || patience == EXCUSE_NOTHING || !kind->may_wait || !kind->may_wait(job);
}

static bool owes_notice(const struct job *job, enum patience patience)
{
	return (job->options.flags & FABRT_NOTIFY) && !job->is_notified && side_is_up(job->side) &&
	       (patience == EXCUSE_NOTHING || !is_troubled(job));
}

static const char *overdue_job(struct node *node, enum patience patience)
{
	list_each (at, &node->jobs) {
		const struct job *job = container_of(at, struct job, in_node);
		if (is_late(job, patience))
			return complain_of_job(job, "has not ended");
		if (owes_notice(job, patience))
			return complain_of_job(job, "has not been notified");
	}
	return NULL;
}

/* Calls whose handlers hold their replies back keep their places in the queue. */
static bool is_full_of_calls(struct side *side)
{
	unsigned calls = 0, queue_ops = side->node->host->queue_ops;
	list_each (node, &side->jobs) {
		const struct job *job = job_in_side(node);
		calls += job->kind->is_call && !job->ended && job->kind->may_wait(job);
	}
	return queue_ops && calls >= queue_ops;
}

static const char *overdue_event(struct side *side)
{
	if (!side_is_up(side))
		return NULL;
	if (side->has_left || side->seen_gone || !side_is_up(side->twin))
		return complain_of_side(side, "has had no PEER_DOWN");
	if (side->watch_ms && side->connection->is_severed)
		return complain_of_side(side, "is watched and cut off, but still up");
	if (failover_owes_rail_up(side))
		return complain_of_side(side, "has a rail that has not rejoined");
	if (side->awaits_writable && !is_full_of_calls(side))
		return complain_of_side(side, "has not become writable");
	return NULL;
}

const char *progress_overdue(enum patience patience)
{
	const char *overdue = NULL;
	for (unsigned host = 0; host < plan.hosts && !overdue; host++)
		if (hosts[host].node)
			overdue = overdue_job(hosts[host].node, patience);
	for (unsigned i = 0; i < 2 * connection_count && !overdue; i++)
		if (patience == EXCUSE_NOTHING || !connection_may_dawdle(connections[i / 2]))
			overdue = overdue_event(side_numbered(i));
	return overdue;
}
