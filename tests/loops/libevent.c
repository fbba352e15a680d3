/* libevent as a host loop, and the tests specific to its adapter. */
#include <fabrt/libevent.h>

#include "flood.h"
#include "host.h"

enum {
	PRIORITIES = 3,
	LOWEST = PRIORITIES - 1,
};

static struct event_base *base;
static struct event *timer, *attached;
static void (*timer_fn)(void);

static void on_timer(evutil_socket_t fd, short events, void *arg)
{
	(void)fd, (void)events, (void)arg;
	timer_fn();
}

static void open_loop(void)
{
	base = event_base_new();
	cr_assert_not_null(base);
	assert_ok(event_base_priority_init(base, PRIORITIES));
	timer = evtimer_new(base, on_timer, NULL);
}

/* 1 means that no event is left to wait for. */
static void close_loop(void)
{
	event_free(timer);
	assert_equal(event_base_loop(base, EVLOOP_NONBLOCK), 1);
	event_base_free(base);
}

static void attach(fabrt_t *rt)
{
	assert_ok(fabrt_libevent_attach(rt, base, &attached));
}

static void detach(void)
{
	fabrt_libevent_detach(attached);
	attached = NULL;
}

static void after(unsigned delay_ms, void (*fn)(void))
{
	timer_fn = fn;
	assert_ok(
		evtimer_add(timer, (&(struct timeval){delay_ms / 1000, delay_ms % 1000 * 1000L})));
}

static void iterate(void)
{
	assert_ok(event_base_loop(base, EVLOOP_ONCE));
}

const struct host libevent_host = {open_loop, close_loop, attach, detach, after, iterate};

Scenario(libevent, at_the_lowest_priority_a_saturated_runtime_starves_nothing)
{
	host_start(&libevent_host);
	assert_ok(event_priority_set(attached, LOWEST));
	assert_ok(event_priority_set(timer, LOWEST));
	flood_start();
	while (flood_replies() == 0)
		iterate();

	flood_mark(now_us());
	host_run_for_ms(0);
	assert_at_most(flood_replies_past_mark(), FLOOD_MAX_WHILE_DUE);
	host_finish();
}

Scenario(libevent, attach_refuses_null)
{
	fabrt_t *rt = runtime_open(NULL);

	open_loop();
	struct event *refused = timer;
	assert_status(fabrt_libevent_attach(NULL, base, &refused), -EINVAL);
	cr_assert_null(refused);
	assert_status(fabrt_libevent_attach(rt, NULL, &refused), -EINVAL);
	cr_assert(strstr(fabrt_error(), "libevent base"), "%s", fabrt_error());
	assert_status(fabrt_libevent_attach(rt, base, NULL), -EINVAL);
	fabrt_libevent_detach(refused);
	close_loop();
}
