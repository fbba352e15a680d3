/* libuv as a host loop, and the tests specific to its adapter. */
#include <fabrt/uv.h>

#include "host.h"

static uv_loop_t loop;
static uv_timer_t timer;
static uv_handle_t *attached;
static void (*timer_fn)(void);

static void open_loop(void)
{
	assert_ok(uv_loop_init(&loop));
	assert_ok(uv_timer_init(&loop, &timer));
}

static void close_loop(void)
{
	uv_close((uv_handle_t *)&timer, NULL);
	assert_equal(uv_run(&loop, UV_RUN_DEFAULT), 0);
	assert_ok(uv_loop_close(&loop));
}

static void attach(fabrt_t *rt)
{
	assert_ok(fabrt_uv_attach(rt, &loop, &attached));
}

static void detach(void)
{
	fabrt_uv_detach(attached);
	attached = NULL;
}

/* Without uv_stop, libuv would sleep after a timer that was due at the start of an iteration. */
static void on_timer(uv_timer_t *fired)
{
	timer_fn();
	uv_stop(fired->loop);
}

static void after(unsigned delay_ms, void (*fn)(void))
{
	timer_fn = fn;
	uv_update_time(&loop);
	assert_ok(uv_timer_start(&timer, on_timer, delay_ms, 0));
}

static void iterate(void)
{
	uv_run(&loop, UV_RUN_ONCE);
}

const struct host uv_host = {open_loop, close_loop, attach, detach, after, iterate};

static void detach_in_callback(void *outcome, const fabrt_result_t *result)
{
	detach();
	outcome_record(outcome, result);
}

Scenario(uv, run_lasts_until_the_detach_unless_the_handle_is_unreferenced)
{
	struct outcome *waited = outcome_new();
	fabrt_t *rt = runtime_open(NULL);

	open_loop();
	attach(rt);
	cr_assert_null(attached->data);
	attached->data = &loop;
	waited->op.done = detach_in_callback;
	assert_ok(fabrt_after(rt, 5000, &waited->op));

	uv_unref(attached);
	assert_equal(uv_run(&loop, UV_RUN_DEFAULT), 0);
	assert_equal(waited->calls, 0);

	uv_ref(attached);
	assert_equal(uv_run(&loop, UV_RUN_DEFAULT), 0);
	assert_equal(waited->calls, 1);
	close_loop();
}

Scenario(uv, attach_refuses_null_and_a_second_time)
{
	fabrt_t *rt = runtime_open(NULL);
	uv_handle_t *refused = (uv_handle_t *)&timer;

	open_loop();
	assert_status(fabrt_uv_attach(NULL, &loop, &refused), -EINVAL);
	cr_assert_null(refused);
	assert_status(fabrt_uv_attach(rt, NULL, &refused), -EINVAL);
	cr_assert(strstr(fabrt_error(), "libuv loop"), "%s", fabrt_error());
	assert_status(fabrt_uv_attach(rt, &loop, NULL), -EINVAL);
	attach(rt);
	assert_status(fabrt_uv_attach(rt, &loop, &refused), -EEXIST);
	cr_assert(strstr(fabrt_error(), "already attached"), "%s", fabrt_error());
	fabrt_uv_detach(refused);
	detach();
	close_loop();
}
