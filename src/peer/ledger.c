#include "peer/ledger.h"

#include "peer/barrier.h"
#include "peer/peer.h"

/* With nothing copied, any size fits, or a large operation could never be submitted. */
static bool fits(const struct peer *peer, size_t bytes)
{
	const struct ledger *ledger = &peer->ledger;
	const struct settings *settings = &peer->loop->settings;
	return ledger->ops < settings->queue_ops &&
	       (ledger->bytes == 0 || bytes == 0 || ledger->bytes + bytes <= settings->queue_bytes);
}

static void say_writable(struct task *task)
{
	struct peer *peer = container_of(task, struct peer, ledger.writable);
	struct ledger *ledger = &peer->ledger;
	if (peer->state == PEER_DROPPED || !fits(peer, ledger->refused_bytes))
		return;
	ledger->refused = false;
	ledger->refused_bytes = 0;
	fabrt_result_t result = {0};
	peer_describe(peer, &result);
	events_emit(peer->loop, FABRT_EVENT_WRITABLE, &result);
}

static void notice_room(struct peer *peer)
{
	if (peer->ledger.refused && fits(peer, peer->ledger.refused_bytes))
		loop_defer(peer->loop, &peer->ledger.writable);
}

void ledger_init(struct ledger *ledger)
{
	list_init(&ledger->entries);
	list_init(&ledger->unsettled);
	list_init(&ledger->lent);
	list_init(&ledger->cancelled_flushes);
	list_init(&ledger->fences);
	list_init(&ledger->flushes);
	task_init(&ledger->writable, say_writable);
}

int ledger_check_room(struct peer *peer, size_t bytes)
{
	struct ledger *ledger = &peer->ledger;
	if (fits(peer, bytes))
		return 0;
	ledger->refused = true;
	ledger->refused_bytes = max_u64(ledger->refused_bytes, bytes);
	return fail(-EAGAIN, "the queue of peer %s is at its %s: wait for FABRT_EVENT_WRITABLE",
		    peer->address,
		    ledger->ops < peer->loop->settings.queue_ops ? "queue_bytes" : "queue_ops");
}

static void settle(struct entry *entry)
{
	struct peer *peer = entry->peer;
	peer->ledger.bytes -= entry->bytes;
	entry->bytes = 0;
	list_remove(&entry->unsettled);
	if (barriers_waiting(&peer->ledger))
		barriers_advance(peer);
	notice_room(peer);
}

static void free_entry(struct entry *entry)
{
	entry->peer->ledger.ops--;
	list_remove(&entry->in_ledger);
	settle(entry);
	op_free(&entry->op);
}

const char *status_why(int status)
{
	switch (status) {
	case -EACCES:
		return "the key is wrong or revoked, or lacks the right";
	case -ERANGE:
		return "the range reaches past the end of the key's memory";
	case -EINVAL:
		return "the address is not aligned to the width";
	case -ENOSYS:
		return "no handler serves the method there";
	case -ENOTSUP:
		return "device memory takes no atomics, and a dmabuf that cannot be mapped needs a "
		       "NIC";
	case -EIO:
		return "a device has failed to copy or flush: log=warn on its side says why";
	case -EBUSY:
		return "it holds its max_requests of unanswered calls";
	case -ETIMEDOUT:
		return "its timeout_ms has passed";
	case -ECANCELED:
		return "it has been cancelled";
	default:
		return status_text(status);
	}
}

static void report(struct entry *entry, fabrt_result_t *result)
{
	struct peer *peer = entry->peer;
	struct callback callback = op_callback(&entry->op);
	char detail[DETAIL_SIZE];
	entry->op.reported = true;
	list_remove(&entry->lent);
	if (result->status < 0) {
		struct failure failure = entry_failure(entry, result->status);
		result->in_doubt = failure.in_doubt;
		result->detail = peer_explain(peer, &failure, detail);
		barriers_fail(entry, &failure, !callback.done);
	}
	if (entry->retired)
		free_entry(entry);
	peer_describe(peer, result);
	callback_run(peer->loop, callback, result);
	result->detail = NULL;
}

FAST_PATH static void report_ended(struct task *task)
{
	struct entry *entry = container_of(task, struct entry, op.report);
	report(entry, &(fabrt_result_t){.status = entry->op.status});
}

struct entry *entry_new(struct peer *peer, const struct entry_type *type, size_t bytes)
{
	struct op *op = op_new(peer->loop, &type->op, report_ended);
	if (!op)
		return NULL;
	struct entry *entry = container_of(op, struct entry, op);
	entry->peer = peer;
	entry->bytes = bytes;
	entry->why = NULL;
	entry->doom = 0;
	entry->in_doubt = false;
	entry->retired = false;
	list_init(&entry->held);
	list_init(&entry->lent);
	return entry;
}

void entry_submit(struct entry *entry, const fabrt_op_t *options)
{
	struct ledger *ledger = &entry->peer->ledger;
	op_accept(&entry->op, options);
	entry->serial = ++ledger->submitted;
	ledger->ops++;
	ledger->bytes += entry->bytes;
	list_append(&ledger->entries, &entry->in_ledger);
	list_append(&ledger->unsettled, &entry->unsettled);
	if (!options->done && entry_type(entry)->lends_buffer)
		list_append(&ledger->lent, &entry->lent);
	peer_await(entry->peer);
	if (options->flags & FABRT_FENCE)
		fence_submit(entry);
	else
		entry_type(entry)->start(entry);
}

void entry_end(struct entry *entry, int status)
{
	list_remove(&entry->held);
	op_end(&entry->op, status);
}

void entry_retire(struct entry *entry)
{
	entry->retired = true;
	if (entry->op.reported)
		free_entry(entry);
}

void entry_finish(struct entry *entry, fabrt_result_t *result)
{
	if (!entry->op.ended) {
		entry->op.ended = true;
		entry->retired = true;
		report(entry, result);
		return;
	}
	/* Its caller has given up on it, but barriers that came since have waited for the outcome.
	 */
	if (result->status < 0) {
		struct failure failure = entry_failure(entry, result->status);
		barriers_fail(entry, &failure, false);
	}
	entry_retire(entry);
}

void entry_reached(struct entry *entry)
{
	if (entry->op.ended)
		entry_retire(entry);
	else
		settle(entry);
}

struct entry *entry_find(const struct peer *peer, uint64_t id)
{
	struct op *op = table_find(&peer->loop->ops, id);
	if (!op || op->report.run != report_ended)
		return NULL;
	struct entry *entry = container_of(op, struct entry, op);
	return entry->peer == peer && !entry->retired ? entry : NULL;
}

void ledger_abort(struct peer *peer)
{
	list_each (node, &peer->ledger.entries) {
		struct entry *entry = container_of(node, struct entry, in_ledger);
		if (!entry->op.ended && !entry->doom)
			entry->why = peer->why;
		entry_end(entry, entry->doom ? entry->doom : peer->status);
		if (!entry->retired) {
			entry_type(entry)->discard(entry);
			entry_retire(entry);
		}
	}
	flushes_abort(peer);
}
