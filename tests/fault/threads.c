/* A runtime outlives the thread that opened it, and with that the polls which the thread armed. */
#include <poll.h>
#include <pthread.h>

#include "fault.h"

struct handover {
	bool is_embedded;
	int host_fd;
	int port;
	struct outcome *echoed;
};

/* Sleeps only as a host's loop would, so a lost wake-up fails the test. */
static void host_until_ended(int host_fd, const struct outcome *outcome)
{
	struct pollfd host = {.fd = host_fd, .events = POLLIN};

	while (outcome->calls == 0) {
		assert_equal(TEMP_FAILURE_RETRY(poll(&host, 1, WAIT_TIMEOUT_MS)), 1);
		turn(0);
	}
}

/* Leaves the runtime ready to sleep, with a call to a stopped target in flight. */
static void *open_and_exit(void *arg)
{
	struct handover *handover = arg;
	struct pollfd host = {.fd = -1, .events = POLLIN};

	pair.rt = runtime_open(LONG_TIMEOUT);
	if (handover->is_embedded)
		host.fd = handover->host_fd = fabrt_fd(pair.rt);
	handover->port = fabrt_listen(pair.rt, "127.0.0.1:0");
	pair.peer = connect_now(pair.rt, pair.target->address);
	target_stop(pair.target);
	handover->echoed = start_call(METHOD_ECHO, NULL, 0);
	turn_for_ms(20);
	while (poll(&host, 1, 20) != 0)
		turn(0);
	return NULL;
}

static struct handover *take_over_from_thread(bool is_embedded)
{
	struct handover *handover = buffer_new(sizeof(*handover));
	pthread_t opener;

	pair_prepare(NULL, NULL);
	runtime_close(pair.rt);
	handover->is_embedded = is_embedded;
	assert_ok(-pthread_create(&opener, NULL, open_and_exit, handover));
	assert_ok(-pthread_join(opener, NULL));
	return handover;
}

/* The peer timeout is long, because a liveness tick would end the sleep and hide a lost wake-up. */
static void assert_prompt(uint64_t start_ms)
{
	assert_at_most(now_ms() - start_ms, 10000);
}

Scenario(threads, a_runtime_survives_the_exit_of_its_opener)
{
	struct handover *handover = take_over_from_thread(false);
	uint64_t start_ms = now_ms();
	struct outcome *timer = outcome_new();

	assert_ok(fabrt_after(pair.rt, 20000, &timer->op));
	assert_ends(timer, 0);
	assert_does_not_spin(getpid());
	target_resume(pair.target);
	assert_ends(handover->echoed, 0);
	assert_echoes(pair.rt, connect_now(pair.rt, loopback_address(handover->port)));
	assert_carries_data(pair.peer, pair.key);
	assert_prompt(start_ms);
}

/* The new thread has made no call on the runtime when it starts to wait. */
Scenario(threads, an_embedded_runtime_survives_the_exit_of_its_opener)
{
	struct handover *handover = take_over_from_thread(true);
	uint64_t start_ms = now_ms();
	struct outcome *connected = outcome_new();
	fabrt_peer_t peer;

	target_resume(pair.target);
	host_until_ended(handover->host_fd, handover->echoed);
	assert_ends(handover->echoed, 0);

	assert_ok(fabrt_connect(pair.rt, loopback_address(handover->port), &peer, &connected->op));
	host_until_ended(handover->host_fd, connected);
	assert_ends(connected, 0);
	assert_prompt(start_ms);
}
