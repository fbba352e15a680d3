/* <fabrt/runtime.h>: fabrt_open and fabrt_close set up and tear down every layer. */
#include "api/runtime.h"

#include <sodium.h>
#include <stdio.h>

#include "core/dispatch.h"
#include "core/lifecycle.h"
#include "core/listener.h"
#include "rma/rkeys.h"
#include "runtime/heap.h"
#include "runtime/log.h"
#include "runtime/progress_thread.h"
#include "runtime/waits.h"

static int open_parts(fabrt_t *rt, const char *options)
{
	int rc = loop_open(&rt->loop, rt, options, OP_SIZE);
	if (rc < 0)
		return rc;
	if (rt->loop.settings.secret_overridden_by)
		log_line(&rt->loop.settings, LOG_WARN,
			 "%s overrides the secret in this runtime's options: env=0 prevents that",
			 rt->loop.settings.secret_overridden_by);
	rc = rails_open(&rt->rails, &rt->loop, &listener_rail_events, rt);
	if (rc < 0) {
		loop_close(&rt->loop);
		return rc;
	}
	regions_open(&rt->regions, &rt->loop, &rt->rails, rkeys_revoke);
	peers_open(rt);
	channels_init(&rt->channels, dispatch_on_frame);
	am_open(&rt->am, &rt->regions);
	rma_open(&rt->rma, &rt->regions);
	listeners_open(rt);
	return 0;
}

static bool has_no_peers(fabrt_t *rt)
{
	return rt->peers.allocated == 0;
}

static void close_parts(fabrt_t *rt)
{
	listeners_close(rt);
	peers_drop_all(rt);
	op_cancel_all(&rt->loop);
	rkeys_forget_stragglers(&rt->rma);
	loop_drain(&rt->loop, has_no_peers);

	regions_close(&rt->regions);
	rails_close(&rt->rails);
	rma_close(&rt->rma);
	am_close(&rt->am);
	channels_destroy(&rt->channels);
	peers_close(rt);
	events_clear(&rt->loop);
	loop_close(&rt->loop);
}

static void free_runtime(fabrt_t *rt)
{
	sodium_memzero(rt, sizeof *rt); /* wipes the secret's key and the unused entropy */
	heap_free(rt);
}

int fabrt_open(fabrt_t **rt, const char *options)
{
	return fabrt_open_with_log(rt, options, NULL, NULL);
}

int fabrt_open_with_log(fabrt_t **rt, const char *options,
			void (*fn)(void *arg, int level, const char *line), void *arg)
{
	int rc = check_given(rt, "rt");
	if (rc < 0)
		return finish_call(rc);
	*rt = NULL;
	fabrt_t *opened = heap_alloc_zeroed(sizeof *opened);
	if (!opened)
		return finish_call(fail(-ENOMEM, "no memory for a runtime"));
	opened->loop.settings.log_fn = fn;
	opened->loop.settings.log_arg = arg;
	rc = open_parts(opened, options);
	if (rc == 0 && opened->loop.settings.progress == PROGRESS_THREAD) {
		rc = progress_thread_start(&opened->loop);
		if (rc < 0)
			close_parts(opened);
	}
	if (rc < 0)
		free_runtime(opened);
	else
		*rt = opened;
	return finish_call(rc);
}

static int check_may_turn(fabrt_t *rt, const char *call)
{
	int rc = check_runtime(rt);
	if (rc < 0)
		return rc;
	return rt->loop.progress_thread ? progress_thread_check_outside(&rt->loop, call)
					: loop_check_outside(&rt->loop, call);
}

static int begin_closing(fabrt_t *rt)
{
	LOCK_RUNTIME(rt);
	int rc = check_may_turn(rt, "fabrt_close");
	if (rc == 0)
		rt->loop.closing = true;
	return rc;
}

int fabrt_close(fabrt_t *rt)
{
	if (!rt || loop_inherited(&rt->loop))
		return 0;
	int rc = begin_closing(rt);
	if (rc < 0)
		return finish_call(rc);
	if (rt->loop.progress_thread)
		progress_thread_stop(&rt->loop);
	close_parts(rt);
	free_runtime(rt);
	return 0;
}

const char *fabrt_error(void)
{
	return error_published();
}

void fabrt_set_error(const char *why)
{
	error_set("%s", why ? why : "");
	error_publish();
}

int fabrt_run(fabrt_t *rt)
{
	LOCK_RUNTIME(rt);
	int rc = check_may_turn(rt, "fabrt_run");
	if (rc == 0)
		(rt->loop.progress_thread ? progress_thread_run : loop_run)(&rt->loop);
	return finish_call(rc);
}

void fabrt_stop(fabrt_t *rt)
{
	if (rt && !loop_inherited(&rt->loop))
		loop_stop(&rt->loop);
}

int fabrt_step(fabrt_t *rt, int timeout_ms)
{
	LOCK_RUNTIME(rt);
	int rc = check_may_turn(rt, "fabrt_step");
	if (rc < 0)
		return finish_call(rc);
	return finish_call(rt->loop.progress_thread ? progress_thread_step(&rt->loop, timeout_ms)
						    : loop_step(&rt->loop, timeout_ms));
}

int fabrt_fd(fabrt_t *rt)
{
	LOCK_RUNTIME(rt);
	int rc = check_runtime(rt);
	if (rc < 0)
		return finish_call(rc);
	return finish_call(rt->loop.progress_thread ? progress_thread_fd(&rt->loop)
						    : loop_fd(&rt->loop));
}

int fabrt_post(fabrt_t *rt, fabrt_done_fn done, void *arg)
{
	int rc = check_running(rt);
	if (rc == 0 && !done)
		rc = fail(-EINVAL, "a post needs a function");
	return finish_call(rc < 0 ? rc : wait_post(&rt->loop, done, arg));
}

int fabrt_after(fabrt_t *rt, uint64_t microseconds, const fabrt_op_t *op)
{
	LOCK_RUNTIME(rt);
	int rc = check_submit(rt, &op, 0);
	return finish_call(rc < 0 ? rc : wait_after(&rt->loop, microseconds, op));
}

int fabrt_ready(fabrt_t *rt, int fd, short poll_events, const fabrt_op_t *op)
{
	LOCK_RUNTIME(rt);
	int rc = check_submit(rt, &op, 0);
	return finish_call(rc < 0 ? rc : wait_ready(&rt->loop, fd, poll_events, op));
}

int fabrt_cancel(fabrt_t *rt, fabrt_ticket_t ticket)
{
	LOCK_RUNTIME(rt);
	int rc = check_runtime(rt);
	return finish_call(rc < 0 ? rc : op_cancel(&rt->loop, ticket.id));
}

static int check_listener(const fabrt_t *rt, fabrt_event_fn fn)
{
	int rc = check_runtime(rt);
	return rc == 0 && !fn ? fail(-EINVAL, "a listener needs a function") : rc;
}

int fabrt_on_event(fabrt_t *rt, fabrt_event_fn fn, void *arg)
{
	LOCK_RUNTIME(rt);
	int rc = check_listener(rt, fn);
	return finish_call(rc < 0 ? rc : events_listen(&rt->loop, fn, arg));
}

int fabrt_off_event(fabrt_t *rt, fabrt_event_fn fn, void *arg)
{
	LOCK_RUNTIME(rt);
	int rc = check_listener(rt, fn);
	return finish_call(rc < 0 ? rc : events_unlisten(&rt->loop, fn, arg));
}

int fabrt_on_log(fabrt_t *rt, void (*fn)(void *arg, int level, const char *line), void *arg)
{
	LOCK_RUNTIME(rt);
	int rc = check_runtime(rt);
	if (rc < 0)
		return finish_call(rc);
	rt->loop.settings.log_fn = fn;
	rt->loop.settings.log_arg = arg;
	return 0;
}

typedef void (*counter_fn)(void *arg, const char *name, uint64_t value);

static void count_rail(const struct rail *rail, counter_fn fn, void *arg)
{
	const struct {
		const char *name;
		uint64_t value;
	} counters[] = {
		{"tx_bytes", rail->tx_bytes},
		{"rx_bytes", rail->rx_bytes},
		{"posts", rail->posts},
		{"doorbells", rail->doorbells},
	};
	for (size_t i = 0; i < COUNT_OF(counters); i++) {
		char name[32];
		snprintf(name, sizeof name, "rail.%u.%s", rail->index, counters[i].name);
		fn(arg, name, counters[i].value);
	}
}

int fabrt_stats(fabrt_t *rt, counter_fn fn, void *arg)
{
	LOCK_RUNTIME(rt);
	int rc = check_runtime(rt);
	if (rc < 0)
		return finish_call(rc);
	if (!fn)
		return finish_call(fail(-EINVAL, "fabrt_stats needs a function"));
	sharing_update_all_counters(&rt->peers);
	fn(arg, "ops.mapped", rt->rma.mapped_ops);
	fn(arg, "ops.native", rt->rma.native_ops);
	fn(arg, "ops.emulated", rt->rma.emulated_ops);
	fn(arg, "bytes.staged", rt->rma.staged_bytes);
	fn(arg, "frames.sent", rt->channels.frames_sent);
	fn(arg, "frames.received", rt->channels.frames_received);
	fn(arg, "frames.resent", rt->channels.frames_resent);
	fn(arg, "peers.open", rt->peers.open);
	list_each (node, &rt->rails.all)
		count_rail(container_of(node, struct rail, node), fn, arg);
	return 0;
}
