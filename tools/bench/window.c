#include "window.h"

#include "../clock.h"
#include "workload.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

enum {
	/* Two clock reads cost a good part of a small operation, so about one in 32 is timed. The
	 * gaps are random, since a fixed one could keep hitting the same place in a batch. */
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
	struct session *session;
	struct workload_steps steps;
	uint64_t submitted;
	uint64_t ended;
	uint64_t limit; /* Submitting stops here. */
	bool comparing;
	bool drained;

	/* First in, first out, so that every slot has its turn when the peer's queue is full. */
	struct slot *first_idle;
	struct slot **idle_end;

	struct latency *latency;
	uint64_t next_sample; /* The number of the next operation to time. */
	uint64_t gap_mask;
	uint64_t random;

	fabrt_segment_t *segments;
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

static int submit(struct window *window, struct slot *slot)
{
	bool timed = window->submitted == window->next_sample;

	slot->operation.number = window->submitted;
	slot->operation.compared = window->comparing;
	slot->submitted_ns = timed ? now_ns() : 0;
	int rc = window->steps.submit(window->session, &slot->operation, &slot->op);
	if (rc < 0)
		return rc;
	window->submitted++;
	if (timed)
		window->next_sample += 1 + (random_next(&window->random) & window->gap_mask);
	return 0;
}

static void refill(struct window *window)
{
	while (window->first_idle && window->submitted < window->limit) {
		int rc = submit(window, window->first_idle);

		if (rc < 0) {
			if (rc != -EAGAIN)
				session_fail(window->session, "%s", fabrt_error());
			return;
		}
		remove_first_idle(window);
	}
}

static bool ended_well(struct window *window, struct slot *slot, const fabrt_result_t *result)
{
	struct session *session = window->session;
	uint64_t number = slot->operation.number;

	if (session->failed)
		return false;
	if (!slot->in_flight)
		return session_fail(session, "operation %" PRIu64 " ended twice", number);
	if (result->status < 0)
		return session_fail(session, "%s", result->detail);
	if (window->steps.check && !window->steps.check(session, &slot->operation, result))
		return session_fail(session, "operation %" PRIu64 " brought wrong data", number);
	return true;
}

static void on_done(void *arg, const fabrt_result_t *result)
{
	struct slot *slot = arg;
	struct window *window = slot->window;

	if (!ended_well(window, slot, result))
		return;
	if (slot->submitted_ns)
		latency_add(window->latency, now_ns() - slot->submitted_ns);
	add_idle(window, slot);
	if (++window->ended < window->limit) {
		refill(window);
	} else {
		window->drained = true;
		fabrt_stop(result->rt);
	}
}

static void on_event(void *arg, fabrt_event_t event, const fabrt_result_t *result)
{
	struct window *window = arg;

	if (window->session->failed)
		return;
	if (event == FABRT_EVENT_WRITABLE)
		refill(window);
	else if (event == FABRT_EVENT_PEER_DOWN)
		session_fail(window->session, "lost the server: %s", strerror(-result->status));
}

static void on_time_up(void *arg, const fabrt_result_t *result)
{
	struct window *window = arg;

	(void)result;
	/* One more, since an operation that got -EAGAIN has already stamped its memory. */
	window->limit = window->submitted + 1;
}

static bool run_until(struct window *window, uint64_t limit)
{
	window->limit = limit;
	window->drained = false;
	refill(window);
	return session_wait(window->session, &window->drained);
}

bool window_run_count(struct window *window, uint64_t count)
{
	uint64_t room = UINT64_MAX - window->submitted;

	return run_until(window, window->submitted + (count < room ? count : room));
}

bool window_run_for(struct window *window, uint64_t microseconds)
{
	fabrt_op_t op = {.done = on_time_up, .arg = window};

	if (fabrt_after(window->session->rt, microseconds, &op) < 0)
		return session_fail(window->session, "%s", fabrt_error());
	return run_until(window, UINT64_MAX);
}

bool window_run_compared(struct window *window)
{
	window->comparing = true;
	bool ran = window_run_count(window, window->session->plan.window);
	window->comparing = false;
	return ran;
}

uint64_t window_submitted(const struct window *window)
{
	return window->submitted;
}

void window_record(struct window *window, struct latency *latency, bool every)
{
	window->latency = latency;
	window->next_sample = latency ? window->submitted : UINT64_MAX;
	window->gap_mask = every ? 0 : SAMPLE_GAP_MASK;
}

static void set_up_slots(struct window *window)
{
	const struct plan *plan = &window->session->plan;

	window->idle_end = &window->first_idle;
	for (uint64_t i = 0; i < plan->window; i++) {
		struct slot *slot = &window->slots[i];

		slot->window = window;
		slot->op = (fabrt_op_t){
			.done = on_done, .arg = slot, .flags = plan->high_pps ? FABRT_HIGH_PPS : 0};
		slot->operation.slot = i;
		if (window->segments)
			slot->operation.segments = window->segments + i * plan->pages;
		add_idle(window, slot);
	}
}

struct window *window_open(struct session *session)
{
	const struct plan *plan = &session->plan;
	struct window *window = calloc(1, sizeof *window + plan->window * sizeof(struct slot));
	bool paged = plan->workload == WORKLOAD_PAGES;

	if (window && paged)
		window->segments = workload_scatter(session);
	if (!window || (paged && !window->segments) ||
	    fabrt_on_event(session->rt, on_event, window) < 0) {
		window_close(window);
		session_fail(session, "out of memory");
		return NULL;
	}
	window->session = session;
	window->steps = workload_steps(plan->workload);
	window_record(window, NULL, false);
	set_up_slots(window);
	return window;
}

void window_close(struct window *window)
{
	if (window)
		free(window->segments);
	free(window);
}
