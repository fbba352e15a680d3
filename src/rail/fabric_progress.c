/* Reads a rail's completion and event queues, and readies them for sleep. */
#include <poll.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_errno.h>
#include <stdalign.h>

#include "rail/fabric.h"
#include "runtime/heap.h"

/* Reading the event queue on every turn would cost up to a quarter of a round trip. */
#define EVENTS_EVERY (500 * MICROSECOND)
#define EVENTS_REST (20 * MILLISECOND)

enum {
	BURST = 64,
	MOST_TOKEN = 256
};

static void mark_broken(struct fabric *fabric, struct fabric_link *link, int error)
{
	if (link->failure || link->closing)
		return;
	/* Posts are cancelled because the connection has ended. */
	link->failure = error == FI_ECANCELED || error <= 0 ? -ECONNRESET : fabric_status(-error);
	list_append(&fabric->broken, &link->ending);
}

static void complete(const struct fi_cq_msg_entry *entry)
{
	struct post *post = entry->op_context;
	if (!post)
		return; /* a write with remote data, which fabrt never sends */
	struct fabric_link *link = fabric_link_of(post->link);
	if (link->closing)
		return;
	if (entry->flags & FI_SEND)
		link->injected = 0;
	if (entry->flags & FI_READ)
		link->reads--;
	post->done(post, entry->len);
}

/* Returns how many entries it took. */
static ssize_t read_completions(struct fabric *fabric)
{
	struct fi_cq_msg_entry entries[BURST];
	ssize_t count = fi_cq_read(fabric->cq, entries, BURST);
	for (ssize_t i = 0; i < count; i++)
		complete(&entries[i]);
	if (count != -FI_EAVAIL)
		return count > 0 ? count : 0;
	struct fi_cq_err_entry error = {0};
	for (count = 0; count < BURST && fi_cq_readerr(fabric->cq, &error, 0) > 0; count++) {
		struct post *post = error.op_context;
		if (post)
			mark_broken(fabric, fabric_link_of(post->link), error.err);
		error = (struct fi_cq_err_entry){0};
	}
	return count;
}

static void take_request(struct fabric *fabric, const struct fi_eq_cm_entry *entry, size_t len)
{
	struct fabric_request request = {
		.request = {.rail = &fabric->rail, .token = entry->data, .len = len},
		.info = entry->info,
	};
	gate_saw_request(&fabric->gate);
	fabric->rail.events->requested(fabric->rail.owner, &request.request);
	if (!request.accepted)
		fi_reject(fabric->listener, entry->info->handle, NULL, 0);
	fi_freeinfo(entry->info);
}

static void take_event(struct fabric *fabric, uint32_t event, const struct fi_eq_cm_entry *entry,
		       size_t len)
{
	if (event == FI_CONNREQ) {
		take_request(fabric, entry, len);
		return;
	}
	struct fabric_link *link = entry->fid->context;
	if (event == FI_CONNECTED)
		link->link.events->up(link->link.owner, entry->data, len);
	else if (event == FI_SHUTDOWN)
		mark_broken(fabric, link, FI_ECONNRESET);
}

static void take_event_error(struct fabric *fabric)
{
	uint8_t refusal[MOST_TOKEN];
	struct fi_eq_err_entry error = {.err_data = refusal, .err_data_size = sizeof refusal};
	if (fi_eq_readerr(fabric->eq, &error, 0) > 0 && error.fid &&
	    error.fid->fclass == FI_CLASS_EP)
		mark_broken(fabric, error.fid->context, error.err);
}

/* Whether the provider may work on its connections now. */
static bool open_gate(struct fabric *fabric)
{
	if (timer_running(&fabric->eq_rest))
		return false;
	if (gate_admit(&fabric->gate)) {
		/* 1.17 takes a stale EAGAIN for the result of reading a socket that has ended. */
		errno = 0;
		return true;
	}
	loop_unwatch(fabric->loop, &fabric->eq_watch);
	loop_timer(fabric->loop, &fabric->eq_rest, EVENTS_REST);
	fabric->rail.events->starved(fabric->rail.owner);
	return false;
}

static bool read_event(struct fabric *fabric)
{
	alignas(struct fi_eq_cm_entry) uint8_t bytes[sizeof(struct fi_eq_cm_entry) + MOST_TOKEN];
	const struct fi_eq_cm_entry *entry = (const void *)bytes;
	uint32_t event;
	errno = 0;
	ssize_t len = fi_eq_read(fabric->eq, &event, bytes, sizeof bytes, 0);
	if (len == -FI_EAVAIL)
		take_event_error(fabric);
	else if (len >= (ssize_t)sizeof *entry)
		take_event(fabric, event, entry, (size_t)len - sizeof *entry);
	else if (gate_sweep(&fabric->gate))
		return true; /* the provider has sockets to close */
	return len > 0 || len == -FI_EAVAIL;
}

bool fabric_read_events(struct fabric *fabric)
{
	int count = 0;
	while (count < BURST && open_gate(fabric) && read_event(fabric))
		count++;
	fabric->eq_due = count > 0 ? 0 : fabric->loop->now + EVENTS_EVERY;
	fabric->eq_armed = false;
	return count > 0;
}

/* Even a starved provider must get to close the connections that have ended, which frees fds. */
static void end_rest(struct timer *timer)
{
	struct fabric *fabric = container_of(timer, struct fabric, eq_rest);
	int count = 0;
	do
		gate_admit(&fabric->gate);
	while (read_event(fabric) && ++count < BURST);
	fabric->eq_due = 0;
	if (loop_watch(fabric->loop, &fabric->eq_watch) < 0)
		loop_timer(fabric->loop, &fabric->eq_rest, EVENTS_REST);
}

/* What a link received before it broke counts, and nothing may name a link that has been freed: so
 * first empty the queue. That ends, since a peer may send only so much until it hears from here. */
static void end_links(struct fabric *fabric)
{
	struct list closed, *node;
	list_take(&closed, &fabric->closing); /* one that a callback closes has entries to come */
	while (read_completions(fabric) > 0)
		continue;
	while ((node = list_pop(&closed))) {
		struct fabric_link *link = container_of(node, struct fabric_link, ending);
		link->link.events->closed(link->link.owner);
		heap_free(link);
	}
	while ((node = list_pop(&fabric->broken))) {
		struct fabric_link *link = container_of(node, struct fabric_link, ending);
		link->link.events->broken(link->link.owner, link->failure);
	}
}

static bool has_ending_links(const struct fabric *fabric)
{
	return !list_empty(&fabric->broken) || !list_empty(&fabric->closing);
}

static bool poll_queues(struct source *source)
{
	struct fabric *fabric = container_of(source, struct fabric, source);
	bool worked = read_completions(fabric) > 0;
	if (fabric->loop->now >= fabric->eq_due)
		worked |= fabric_read_events(fabric);
	if (!has_ending_links(fabric))
		return worked;
	end_links(fabric);
	return true;
}

static bool try_wait(struct fabric *fabric, struct fid *queue)
{
	return fi_trywait(fabric->fabric, &queue, 1) == FI_SUCCESS;
}

/* The event queue first: working on it may fill the completion queue. The reverse signals its fd.
 */
static bool arm_queues(struct source *source)
{
	struct fabric *fabric = container_of(source, struct fabric, source);
	if (fabric->eq_due == 0)
		return false;
	if (!fabric->eq_armed && open_gate(fabric)) {
		fabric->eq_armed = try_wait(fabric, &fabric->eq->fid);
		if (!fabric->eq_armed) {
			fabric->eq_due = 0;
			return false;
		}
	}
	return !has_ending_links(fabric) && try_wait(fabric, &fabric->cq->fid);
}

static void on_cq_ready(struct watch *watch, short events)
{
	(void)watch; /* every turn reads the completion queue anyway */
	(void)events;
}

static void on_eq_ready(struct watch *watch, short events)
{
	(void)events;
	container_of(watch, struct fabric, eq_watch)->eq_due = 0;
}

static int watch_queue(struct fabric *fabric, struct fid *queue, struct watch *watch)
{
	watch->events = POLLIN;
	watch->kind = WATCH_ASLEEP;
	int rc = fi_control(queue, FI_GETWAIT, &watch->fd);
	return rc < 0 ? fabric_fail(rc, "give a queue's fd") : loop_watch(fabric->loop, watch);
}

static void look_again(struct gate *gate)
{
	container_of(gate, struct fabric, gate)->eq_due = 0;
}

void fabric_init_polling(struct fabric *fabric)
{
	fabric->source = (struct source){.poll = poll_queues, .arm = arm_queues};
	fabric->cq_watch.ready = on_cq_ready;
	fabric->eq_watch.ready = on_eq_ready;
	list_init(&fabric->source.node);
	list_init(&fabric->broken);
	list_init(&fabric->closing);
	timer_init(&fabric->eq_rest, end_rest);
	gate_init(&fabric->gate, fabric->loop, look_again);
}

int fabric_start_polling(struct fabric *fabric)
{
	list_append(&fabric->loop->sources, &fabric->source.node);
	int rc = watch_queue(fabric, &fabric->cq->fid, &fabric->cq_watch);
	return rc < 0 ? rc : watch_queue(fabric, &fabric->eq->fid, &fabric->eq_watch);
}

void fabric_stop_polling(struct fabric *fabric)
{
	loop_timer_stop(fabric->loop, &fabric->eq_rest);
	loop_unwatch(fabric->loop, &fabric->eq_watch);
	loop_unwatch(fabric->loop, &fabric->cq_watch);
	list_remove(&fabric->source.node);
}
