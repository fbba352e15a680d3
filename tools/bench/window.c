#include "window.h"

#include "../clock.h"
#include "pattern.h"
#include "protocol.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

/* The current operation of one slot of the window. */
struct operation {
	uint64_t slot;
	uint64_t number;	   /* Counts the window's operations, in submit order. */
	bool compared;		   /* Not timed: check every byte. */
	struct ends expected;	   /* The stamp bytes that a read must return. */
	fabrt_segment_t *segments; /* Of all vectors; see shuffle_pages. */
	const fabrt_strided_t *strided;
};

struct workload_steps {
	/* Returns the result of the fabrt call. May be called again after -EAGAIN. */
	int (*submit)(struct connection *connection, const struct operation *operation,
		      fabrt_op_t *op);
	/* Whether a successful result is correct. NULL if only the server can tell. */
	bool (*check)(struct connection *connection, struct operation *operation,
		      const fabrt_result_t *result);
};

static uint32_t method_for(const struct operation *operation)
{
	return operation->compared ? METHOD_COMPARED_MESSAGE : METHOD_MESSAGE;
}

static int submit_call(struct connection *connection, const struct operation *operation,
		       fabrt_op_t *op)
{
	stamp_put(connection->memory.base, connection->plan.size, operation->number);
	return fabrt_call(connection->loop.rt, connection->peer, method_for(operation),
			  connection->memory.base, connection->plan.size, op);
}

static bool check_call(struct connection *connection, struct operation *operation,
		       const fabrt_result_t *result)
{
	if (result->value != REPLY_OK || result->len != connection->plan.size)
		return false;
	if (operation->compared)
		return pattern_holds(result->data, connection->memory.base, result->len,
				     operation->number);
	return stamp_holds(result->data, result->len, operation->number);
}

static int submit_send(struct connection *connection, const struct operation *operation,
		       fabrt_op_t *op)
{
	stamp_put(connection->memory.base, connection->plan.size, operation->number);
	return fabrt_send(connection->loop.rt, connection->peer, method_for(operation),
			  connection->memory.base, connection->plan.size, op);
}

static int submit_atomic(struct connection *connection, const struct operation *operation,
			 fabrt_op_t *op)
{
	fabrt_atomic_t add = {
		.kind = FABRT_ATOMIC_ADD,
		.width = (uint32_t)connection->plan.size,
		.operand = 1,
	};

	(void)operation;
	return fabrt_atomic(connection->loop.rt, connection->peer, &add, connection->keys, 0, op);
}

static uint64_t counter_after(const struct plan *plan, uint64_t additions)
{
	return plan->size == 4 ? (uint32_t)additions : additions;
}

static bool check_atomic(struct connection *connection, struct operation *operation,
			 const fabrt_result_t *result)
{
	return result->value == counter_after(&connection->plan, operation->number);
}

static inline void stamp_page(const struct plan *plan, unsigned char *page, uint64_t number)
{
	if (plan_uses_stamps(plan))
		stamp_put(page, plan->size, number);
}

static int submit_write(struct connection *connection, const struct operation *operation,
			fabrt_op_t *op)
{
	uint64_t size = connection->plan.size;
	uint64_t offset = operation->slot * size;

	stamp_page(&connection->plan, connection->memory.base + offset, operation->number);
	return fabrt_write(connection->loop.rt, connection->peer, connection->memory.base + offset,
			   size, connection->keys, offset, op);
}

static int submit_notify(struct connection *connection, const struct operation *operation,
			 fabrt_op_t *op)
{
	op->flags |= FABRT_NOTIFY;
	op->notify = notify_value(operation->number, operation->slot);
	return submit_write(connection, operation, op);
}

static int submit_read(struct connection *connection, const struct operation *operation,
		       fabrt_op_t *op)
{
	uint64_t size = connection->plan.size;
	uint64_t offset = operation->slot * size;

	/* Overwrite part of the previous read's data, so that a lost read is noticed. */
	stamp_page(&connection->plan, connection->memory.base + offset, operation->number);
	return fabrt_read(connection->loop.rt, connection->peer, connection->memory.base + offset,
			  size, connection->keys, offset, op);
}

static bool check_read(struct connection *connection, struct operation *operation,
		       const fabrt_result_t *result)
{
	uint64_t size = connection->plan.size;

	(void)result;
	if (!plan_uses_stamps(&connection->plan))
		return true;
	struct ends received = ends_of(connection->memory.base + operation->slot * size, size);
	/* connection_compare verifies a compared read, and the timed reads must then match that
	 * one. */
	if (operation->compared)
		operation->expected = received;
	return ends_equal(received, operation->expected);
}

static int submit_pages(struct connection *connection, const struct operation *operation,
			fabrt_op_t *op)
{
	const struct plan *plan = &connection->plan;
	const fabrt_segment_t *vector = operation->segments + operation->slot * plan->pages;

	stamp_page(plan, vector[0].addr, operation->number);
	stamp_page(plan, vector[plan->pages - 1].addr, operation->number);
	return fabrt_writev(connection->loop.rt, connection->peer, vector, plan->pages, op);
}

static const fabrt_segment_t *vector_in_pool(const struct plan *plan,
					     const struct operation *operation)
{
	return operation->segments + operation->number % plan_pass_len(plan) * plan->pages;
}

static int submit_writev(struct connection *connection, const struct operation *operation,
			 fabrt_op_t *op)
{
	return fabrt_writev(connection->loop.rt, connection->peer,
			    vector_in_pool(&connection->plan, operation), connection->plan.pages,
			    op);
}

static int submit_readv(struct connection *connection, const struct operation *operation,
			fabrt_op_t *op)
{
	return fabrt_readv(connection->loop.rt, connection->peer,
			   vector_in_pool(&connection->plan, operation), connection->plan.pages,
			   op);
}

static int submit_strided(struct connection *connection, const struct operation *operation,
			  fabrt_op_t *op)
{
	return fabrt_write_strided(connection->loop.rt, connection->peer, operation->strided, op);
}

/* WORKLOAD_PACED has no window. */
static const struct workload_steps workload_steps[WORKLOAD_COUNT] = {
	[WORKLOAD_CALL] = {submit_call, check_call},
	[WORKLOAD_SEND] = {submit_send, NULL},
	[WORKLOAD_ATOMIC] = {submit_atomic, check_atomic},
	[WORKLOAD_WRITE] = {submit_write, NULL},
	[WORKLOAD_NOTIFY] = {submit_notify, NULL},
	[WORKLOAD_READ] = {submit_read, check_read},
	[WORKLOAD_PAGES] = {submit_pages, NULL},
	[WORKLOAD_WRITEV] = {submit_writev, NULL},
	[WORKLOAD_READV] = {submit_readv, NULL},
	[WORKLOAD_STRIDED] = {submit_strided, NULL},
};

/* Returns a segment for each page of the connection's memory, in random order, or NULL if out of
 * memory. The segments of a pool do not name their region, so fabrt has to look it up. */
static fabrt_segment_t *shuffle_pages(const struct connection *connection)
{
	const struct plan *plan = &connection->plan;
	uint64_t count = plan_buffers(plan);
	uint64_t stride = plan->size + plan_gap(plan);
	uint64_t pages_per_region = count / plan->regions;
	fabrt_segment_t *segments = calloc(count, sizeof *segments);
	uint64_t random = 0;

	for (uint64_t page = 0; segments && page < count; page++) {
		uint64_t index = random_next(&random) % (page + 1);

		segments[page] = segments[index];
		segments[index] = (fabrt_segment_t){
			.mem = plan_uses_pool(plan) ? (fabrt_mem_t){0}
						    : connection->memory.regions[0],
			.addr = connection->memory.base + page * stride,
			.len = plan->size,
			.key = &connection->keys[page / pages_per_region],
			.offset = page % pages_per_region * stride,
		};
	}
	return segments;
}

/* Returns a request for all of the connection's memory, with its pages in random order, or NULL if
 * out of memory. The same allocation holds the request's arrays. */
static fabrt_strided_t *shuffle_strided(const struct connection *connection)
{
	const struct plan *plan = &connection->plan;
	uint64_t count = plan->pages / plan->regions / PLAN_SLICES;
	uint64_t stride = plan->size + plan_gap(plan);
	fabrt_strided_t *request =
		calloc(1, sizeof *request + plan->regions * sizeof(fabrt_layer_t) +
				  count * sizeof(uint32_t));
	uint64_t random = 0;

	if (!request)
		return NULL;
	fabrt_layer_t *layers = (fabrt_layer_t *)(request + 1);
	uint32_t *pages = (uint32_t *)(layers + plan->regions);
	for (uint64_t i = 0; i < plan->regions; i++)
		layers[i] = (fabrt_layer_t){.addr = connection->memory.base +
						    i * count * PLAN_SLICES * stride,
					    .key = &connection->keys[i]};
	for (uint32_t page = 0; page < count; page++) {
		uint64_t index = random_next(&random) % (page + 1);

		pages[page] = pages[index];
		pages[index] = page;
	}
	*request = (fabrt_strided_t){.layers = layers,
				     .layer_count = plan->regions,
				     .page_count = count,
				     .slice_count = PLAN_SLICES,
				     .slice_size = plan->size,
				     .local = {.pages = pages, .slice_stride = stride},
				     .remote = {.pages = pages, .slice_stride = stride}};
	return request;
}

enum {
	/* Two clock reads cost a good part of a small operation, so only about 1 in 32 is timed.
	 * The gaps are random, because a fixed gap could always hit the same position in a
	 * batch. */
	SAMPLE_GAP_MASK = 63,
};

struct slot {
	struct window *window;
	struct slot *next_idle;
	bool in_flight;
	uint64_t submitted_ns; /* 0: this operation is not timed. */
	struct operation operation;
	fabrt_op_t op;
};

struct window {
	struct connection *connection;
	struct workload_steps steps;
	uint64_t submitted;
	uint64_t ended;
	uint64_t limit; /* Submitting stops here. */
	bool comparing;
	bool drained;

	/* A FIFO, so that every slot is used even when the peer's queue is full. */
	struct slot *first_idle;
	struct slot **idle_end;

	struct window_timing *timing;
	uint64_t next_sample; /* The number of the next operation to time. */
	uint64_t gap_mask;
	uint64_t random;

	fabrt_segment_t *segments;
	fabrt_strided_t *strided;
	struct slot slots[];
};

static void add_idle(struct window *window, struct slot *slot)
{
	slot->in_flight = false;
	slot->next_idle = NULL;
	*window->idle_end = slot;
	window->idle_end = &slot->next_idle;
}

static void remove_first_idle(struct window *window)
{
	window->first_idle->in_flight = true;
	window->first_idle = window->first_idle->next_idle;
	if (!window->first_idle)
		window->idle_end = &window->first_idle;
}

static inline int submit(struct window *window, struct slot *slot)
{
	bool timed = window->submitted == window->next_sample;

	slot->operation.number = window->submitted;
	slot->operation.compared = window->comparing;
	slot->submitted_ns = timed ? now_ns() : 0;
	int rc = window->steps.submit(window->connection, &slot->operation, &slot->op);
	if (rc < 0)
		return rc;
	window->submitted++;
	if (!timed)
		return 0;
	window->next_sample += 1 + (random_next(&window->random) & window->gap_mask);
	if (plan_uses_pool(&window->connection->plan))
		latency_add(&window->timing->submit, now_ns() - slot->submitted_ns);
	return 0;
}

static inline bool try_submit(struct window *window, struct slot *slot)
{
	int rc = window->submitted < window->limit ? submit(window, slot) : -EAGAIN;

	if (rc < 0 && rc != -EAGAIN)
		connection_fail(window->connection, "%s", fabrt_error());
	return rc == 0;
}

static void refill(struct window *window)
{
	while (window->first_idle && try_submit(window, window->first_idle))
		remove_first_idle(window);
}

/* The slot's operation has ended. */
static void reuse(struct window *window, struct slot *slot)
{
	if (window->first_idle) {
		add_idle(window, slot);
		refill(window);
	} else if (!try_submit(window, slot)) {
		add_idle(window, slot);
	}
}

static bool check_result(struct window *window, struct slot *slot, const fabrt_result_t *result)
{
	struct connection *connection = window->connection;
	uint64_t number = slot->operation.number;

	if (connection->failed)
		return false;
	if (!slot->in_flight)
		return connection_fail(connection, "operation %" PRIu64 " ended twice", number);
	if (result->status < 0)
		return connection_fail(connection, "%s", result->detail);
	if (window->steps.check && !window->steps.check(connection, &slot->operation, result))
		return connection_fail(connection, "operation %" PRIu64 " brought wrong data",
				       number);
	return true;
}

static void on_done(void *arg, const fabrt_result_t *result)
{
	struct slot *slot = arg;
	struct window *window = slot->window;

	if (!check_result(window, slot, result))
		return;
	if (slot->submitted_ns)
		latency_add(&window->timing->completion, now_ns() - slot->submitted_ns);
	if (++window->ended < window->limit) {
		reuse(window, slot);
	} else {
		add_idle(window, slot);
		window->drained = true;
		loop_stop(&window->connection->loop);
	}
}

static void on_event(void *arg, fabrt_event_t event, const fabrt_result_t *result)
{
	struct window *window = arg;

	if (window->connection->failed)
		return;
	if (event == FABRT_EVENT_WRITABLE)
		refill(window);
	else if (event == FABRT_EVENT_PEER_DOWN)
		connection_fail(window->connection, "lost the server: %s",
				strerror(-result->status));
}

/* Allows at least one more operation, because an operation that got -EAGAIN has already stamped
 * its memory. A pool finishes its pass, so that every vector length transfers the same memory. */
static void stop_submitting(struct window *window)
{
	const struct plan *plan = &window->connection->plan;
	uint64_t multiple = plan_uses_pool(plan) ? plan_pass_len(plan) : 1;

	window->limit = (window->submitted / multiple + 1) * multiple;
}

static void on_time_up(void *window, const fabrt_result_t *result)
{
	(void)result;
	stop_submitting(window);
}

static void start_until(struct window *window, uint64_t limit)
{
	window->limit = limit;
	window->drained = false;
	refill(window);
}

static bool run_until(struct window *window, uint64_t limit)
{
	start_until(window, limit);
	return connection_wait(window->connection, &window->drained);
}

void window_start(struct window *window)
{
	start_until(window, UINT64_MAX);
}

bool window_finish(struct window *window)
{
	stop_submitting(window);
	return connection_wait(window->connection, &window->drained);
}

bool window_run_count(struct window *window, uint64_t count)
{
	uint64_t room = UINT64_MAX - window->submitted;

	return run_until(window, window->submitted + (count < room ? count : room));
}

bool window_run_for(struct window *window, uint64_t microseconds)
{
	fabrt_op_t op = {.done = on_time_up, .arg = window};

	if (fabrt_after(window->connection->loop.rt, microseconds, &op) < 0)
		return connection_fail(window->connection, "%s", fabrt_error());
	return run_until(window, UINT64_MAX);
}

bool window_run_compared(struct window *window)
{
	window->comparing = true;
	bool ran = window_run_count(window, plan_pass_len(&window->connection->plan));
	window->comparing = false;
	return ran;
}

uint64_t window_submitted(const struct window *window)
{
	return window->submitted;
}

bool window_check_stats(struct window *window, const struct server_stats *stats)
{
	const struct plan *plan = &window->connection->plan;
	uint64_t expected = window->submitted;

	if (plan->workload == WORKLOAD_ATOMIC)
		expected = counter_after(plan, window->submitted);
	else if (plan_copies_memory(plan) && plan->workload != WORKLOAD_NOTIFY)
		expected = 0;
	if (stats->operations != expected)
		return connection_fail(window->connection,
				       "lost or repeated operations: the server counted %" PRIu64
				       ", not %" PRIu64,
				       stats->operations, expected);
	return true;
}

void window_record(struct window *window, struct window_timing *timing, bool every)
{
	window->timing = timing;
	window->next_sample = timing ? window->submitted : UINT64_MAX;
	window->gap_mask = every ? 0 : SAMPLE_GAP_MASK;
}

static void set_up_slots(struct window *window)
{
	const struct plan *plan = &window->connection->plan;

	window->idle_end = &window->first_idle;
	for (uint64_t i = 0; i < plan->window; i++) {
		struct slot *slot = &window->slots[i];

		slot->window = window;
		slot->op = (fabrt_op_t){
			.done = on_done, .arg = slot, .flags = plan->high_pps ? FABRT_HIGH_PPS : 0};
		slot->operation.slot = i;
		slot->operation.segments = window->segments;
		slot->operation.strided = window->strided;
		add_idle(window, slot);
	}
}

struct window *window_open(struct connection *connection)
{
	const struct plan *plan = &connection->plan;
	struct window *window = calloc(1, sizeof *window + plan->window * sizeof(struct slot));
	bool paged = plan_uses_vectors(plan);

	if (window && plan->workload == WORKLOAD_STRIDED)
		window->strided = shuffle_strided(connection);
	else if (window && paged)
		window->segments = shuffle_pages(connection);
	if (!window || (paged && !window->segments && !window->strided) ||
	    fabrt_on_event(connection->loop.rt, on_event, window) < 0) {
		window_close(window);
		connection_fail(connection, "out of memory");
		return NULL;
	}
	window->connection = connection;
	window->steps = workload_steps[plan->workload];
	window_record(window, NULL, false);
	set_up_slots(window);
	return window;
}

void window_close(struct window *window)
{
	if (!window)
		return;
	free(window->segments);
	free(window->strided);
	free(window);
}
