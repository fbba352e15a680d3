#include "peer/barrier.h"

#include "peer/peer.h"

struct flush {
	struct op op;
	struct peer *peer;
	struct list node;
	uint64_t serial;
	uint64_t replied;
	struct failure first; /* among the entries that it has waited for */
	uint64_t told_from;   /* the earliest entry whose failure has reached it */
	struct failure owed;  /* of an operation without a callback, which no other flush reports */
	bool inherited;	      /* that failure came before the flush did */
	struct failure abort; /* if the peer goes first */
	int cancel_status;
};

_Static_assert(sizeof(struct flush) <= OP_SIZE, "a flush must fit in the table of operations");

static struct flush *flush_at(struct list *node)
{
	return container_of(node, struct flush, node);
}

static uint64_t first_unsettled(const struct ledger *ledger)
{
	if (list_empty(&ledger->unsettled))
		return UINT64_MAX;
	return list_first(&ledger->unsettled, struct entry, unsettled)->serial;
}

static void cancel_fence(struct entry *entry)
{
	list_remove(&entry->held);
	entry->why = "an operation before its fence has failed";
	entry->op.type->cancel(&entry->op, -ECANCELED);
}

void fence_submit(struct entry *entry)
{
	struct ledger *ledger = &entry->peer->ledger;
	if (ledger->unflushed.status || ledger->flushes_owing)
		cancel_fence(entry);
	else if (first_unsettled(ledger) == entry->serial)
		entry_type(entry)->start(entry);
	else
		list_append(&ledger->fences, &entry->held);
}

/* Gives the failure to the first flush after @serial, or keeps it for the next to come. */
static void owe(struct ledger *ledger, uint64_t serial, const struct failure *failure)
{
	list_each (node, &ledger->flushes) {
		struct flush *flush = flush_at(node);
		if (flush->serial < serial)
			continue;
		if (!flush->owed.status) {
			flush->owed = *failure;
			ledger->flushes_owing++;
		}
		flush->owed.in_doubt |= failure->in_doubt;
		return;
	}
	if (!ledger->unflushed.status)
		ledger->unflushed = *failure;
	ledger->unflushed.in_doubt |= failure->in_doubt;
}

/* From the back, and no further than an earlier entry's failure has come: so a thousand failures
 * before a thousand flushes take a thousand steps. */
static void tell_flushes(struct ledger *ledger, uint64_t serial, const struct failure *failure)
{
	for (struct list *node = ledger->flushes.prev; node != &ledger->flushes;
	     node = node->prev) {
		struct flush *flush = flush_at(node);
		bool has_news =
			flush->told_from > serial || failure->in_doubt > flush->first.in_doubt;
		if (flush->serial < serial || !has_news)
			return;
		if (!flush->first.status)
			flush->first = *failure;
		flush->first.in_doubt |= failure->in_doubt;
		flush->told_from = min_u64(flush->told_from, serial);
	}
}

static void cancel_fences_after(struct ledger *ledger, uint64_t serial)
{
	struct list *first = &ledger->fences;
	while (first->prev != &ledger->fences &&
	       container_of(first->prev, struct entry, held)->serial > serial)
		first = first->prev;
	while (first != &ledger->fences) {
		struct entry *entry = container_of(first, struct entry, held);
		first = first->next;
		cancel_fence(entry);
	}
}

void barriers_fail(struct entry *entry, const struct failure *failure, bool silent)
{
	struct ledger *ledger = &entry->peer->ledger;
	bool awaited = list_linked(&entry->unsettled);
	if (silent)
		owe(ledger, entry->serial, failure);
	if (awaited && !entry_type(entry)->awaits_reply)
		tell_flushes(ledger, entry->serial, failure);
	if (awaited || silent)
		cancel_fences_after(ledger, entry->serial);
}

/* Whether an operation before @flush has a buffer that only the flush's callback returns. */
static bool has_buffers_out(const struct flush *flush)
{
	list_each (node, &flush->peer->ledger.unsettled) {
		const struct entry *entry = container_of(node, struct entry, unsettled);
		if (entry->serial > flush->serial)
			break;
		if (entry_type(entry)->lends_buffer && !entry->op.done && !entry->op.reported)
			return true;
	}
	return false;
}

static void end_flush(struct flush *flush)
{
	list_remove(&flush->node);
	op_end(&flush->op, 0);
}

/* It reports only that it was cancelled, so what it owed falls to the next. */
static void end_cancelled_flush(struct flush *flush)
{
	struct ledger *ledger = &flush->peer->ledger;
	bool timed_out = flush->cancel_status == -ETIMEDOUT;
	ledger->flushes_cancelled--;
	flush->first = (struct failure){
		.status = flush->cancel_status,
		.in_doubt = first_unsettled(ledger) < flush->serial || flush->first.status ||
			    flush->replied > ledger->replies_received,
		.what = "flush",
		.why = timed_out ? "its timeout_ms has passed" : "it has been cancelled",
	};
	end_flush(flush);
	if (flush->owed.status) {
		ledger->flushes_owing--;
		owe(ledger, flush->serial, &flush->owed);
		flush->owed.status = 0;
	}
}

static void end_cancelled_flushes(struct ledger *ledger)
{
	list_each (node, &ledger->flushes) {
		if (ledger->flushes_cancelled == 0)
			return;
		if (!flush_at(node)->cancel_status)
			continue;
		if (has_buffers_out(flush_at(node)))
			return;
		end_cancelled_flush(flush_at(node));
	}
}

void barriers_advance(struct peer *peer)
{
	struct ledger *ledger = &peer->ledger;
	if (peer->state == PEER_DROPPED)
		return;
	end_cancelled_flushes(ledger);
	uint64_t first = first_unsettled(ledger);
	list_each (node, &ledger->flushes) {
		struct flush *flush = flush_at(node);
		if (!peer_is_up(peer) || flush->serial > first ||
		    flush->replied > ledger->replies_received)
			break;
		end_flush(flush);
	}
	if (list_empty(&ledger->fences))
		return;
	struct entry *fenced = list_first(&ledger->fences, struct entry, held);
	if (fenced->serial == first) {
		list_remove(&fenced->held);
		entry_type(fenced)->start(fenced);
	}
}

uint64_t barriers_await_replies(const struct ledger *ledger)
{
	return list_empty(&ledger->flushes) ? 0 : flush_at(ledger->flushes.prev)->replied;
}

static void cancel_flush(struct op *op, int status)
{
	struct flush *flush = container_of(op, struct flush, op);
	if (flush->cancel_status)
		return;
	flush->cancel_status = status;
	flush->peer->ledger.flushes_cancelled++;
	barriers_advance(flush->peer);
}

/* They stay in the list, where the failures that are reported before them still reach them. */
void flushes_abort(struct peer *peer, int status, const char *why)
{
	list_each (node, &peer->ledger.flushes) {
		struct flush *flush = flush_at(node);
		flush->abort = (struct failure){.status = status, .what = "flush", .why = why};
		flush->abort.in_doubt = flush->replied > peer->ledger.replies_received;
		op_end(&flush->op, status);
	}
}

static struct failure outcome_of(const struct flush *flush)
{
	struct failure failure = flush->first.status ? flush->first : flush->abort;
	/* A failure from before the flush was submitted came before any that it waited for. */
	if (flush->owed.status && (flush->inherited || !flush->first.status))
		failure = flush->owed;
	if (flush->cancel_status)
		failure.status = flush->cancel_status;
	failure.in_doubt = flush->first.in_doubt || flush->abort.in_doubt ||
			   (flush->owed.status && flush->owed.in_doubt);
	return failure;
}

static void report_flush(struct task *task)
{
	struct flush *flush = container_of(task, struct flush, op.report);
	struct peer *peer = flush->peer;
	struct failure failure = outcome_of(flush);
	struct callback callback = op_callback(&flush->op);
	peer->ledger.flushes_owing -= flush->owed.status != 0;
	list_remove(&flush->node);
	op_free(&flush->op);

	char detail[DETAIL_SIZE];
	fabrt_result_t result = {.status = failure.status, .in_doubt = failure.in_doubt};
	if (failure.status < 0)
		result.detail = peer_explain(peer, &failure, detail);
	peer_describe(peer, &result);
	callback_run(peer->loop, callback, &result);
}

int flush_submit(struct peer *peer, const fabrt_op_t *options)
{
	static const struct op_type type = {"flush", cancel_flush};
	struct ledger *ledger = &peer->ledger;
	struct op *op = op_new(peer->loop, &type, report_flush);
	if (!op)
		return -ENOMEM;
	struct flush *flush = container_of(op, struct flush, op);
	flush->peer = peer;
	flush->serial = ++ledger->submitted;
	flush->replied = ledger->replied;
	flush->first = flush->abort = (struct failure){0};
	flush->told_from = UINT64_MAX;
	flush->cancel_status = 0;
	flush->owed = ledger->unflushed;
	flush->inherited = flush->owed.status != 0;
	ledger->flushes_owing += flush->inherited;
	ledger->unflushed = (struct failure){0};
	list_append(&ledger->flushes, &flush->node);
	op_accept(op, options);
	peer_await(peer);
	peer_wake(peer);
	barriers_advance(peer);
	return 0;
}
