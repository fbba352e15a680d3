/* What progress=thread does while the application does not step. Both sides are in this process,
 * since the test decides which of them steps. */
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "harness.h"

enum {
	SHORT_TIMEOUT_MS = 1000,
};

static struct {
	fabrt_t *rt;
	uint8_t *memory;
	fabrt_key_t key;
	unsigned handled;
} server;

/* Waits without stepping either side. The compiler must read memory again after usleep. */
#define sleep_until(condition)                                                                     \
	for (uint64_t deadline_ms = now_ms() + WAIT_TIMEOUT_MS; !(condition); usleep(1000))        \
	assert_at_most(now_ms(), deadline_ms)

static void await_on_client_alone(const struct outcome *outcome)
{
	sleep_until(fabrt_step(pair.rt, 1) >= 0 && outcome->calls > 0);
	assert_ok(outcome->result.status);
}

static void count_message(void *arg, const fabrt_message_t *message)
{
	(void)arg;
	(void)message;
	server.handled++;
}

/* Steps neither side. */
static void open_both(const char *settings)
{
	fabrt_region_t region = {.addr = buffer_new(LARGE), .len = LARGE, .access = ALL_RIGHTS};
	fabrt_mem_t mem;

	setenv("FABRT_PROGRESS", "thread", 1);
	server.rt = runtime_open(settings);
	server.memory = region.addr;
	assert_ok(fabrt_register(server.rt, &region, &mem));
	assert_ok(fabrt_key(server.rt, mem, &server.key));
	assert_ok(fabrt_serve(server.rt, METHOD_NOTE, count_message, NULL));
	pair.rt = runtime_open(settings);
	pair.key = &server.key;
	assert_ok(fabrt_connect(pair.rt,
				text_new("127.0.0.1:%d", fabrt_listen(server.rt, "127.0.0.1:0")),
				&pair.peer, NULL));
}

static struct outcome *start_add(uint64_t offset, struct outcome *outcome)
{
	static const fabrt_atomic_t add = {.kind = FABRT_ATOMIC_ADD, .width = 8, .operand = 1};

	assert_ok(fabrt_atomic(pair.rt, pair.peer, &add, pair.key, offset, &outcome->op));
	return outcome;
}

static uint64_t server_word(size_t offset)
{
	return __atomic_load_n((uint64_t *)(void *)(server.memory + offset), __ATOMIC_ACQUIRE);
}

static bool is_readable(int fd)
{
	return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 0) > 0;
}

Scenario(background, fences_and_chains_advance_while_neither_side_steps)
{
	const size_t len = 3 * MIB;
	uint8_t *data = pattern_new(len, 1), *copy = buffer_new(len);
	struct outcome *read = outcome_with(FABRT_FENCE), *add = outcome_new();

	open_both(NULL);
	start_write(data, len, pair.key, 0);
	assert_ok(fabrt_read(pair.rt, pair.peer, copy, len, pair.key, 0, &read->op));
	add->op.after = read->ticket;
	start_add(len, add);
	sleep_until(server_word(len) == 1);
	assert_bytes(copy, data, len);
	assert_equal(read->calls, 0);
	assert_equal(journal_count(events_of(server.rt), FABRT_EVENT_PEER_UP), 0);
	await_on_client_alone(add);
}

Scenario(background, a_message_waits_for_a_step_and_holds_back_only_later_atomics)
{
	struct outcome *add;

	open_both(text_new("peer_timeout_ms=%d", SHORT_TIMEOUT_MS));
	start_send(METHOD_NOTE, NULL, 0);
	add = start_add(0, outcome_new());
	await_on_client_alone(start_write(pattern_new(SMALL, 1), SMALL, pair.key, 8));
	usleep(SHORT_TIMEOUT_MS * 1500);
	assert_equal(server.handled, 0);
	assert_equal(server_word(0), 0);
	assert_ends(add, 0);
	assert_equal(server.handled, 1);
}

static void wait_for_write(void *arg, const fabrt_message_t *message)
{
	(void)arg;
	assert_ok(fabrt_reply(message->rt, message->request, 0, NULL, 0));
	sleep_until(server_word(0) != 0);
	server.handled++;
}

/* The write starts only once the handler's reply has arrived, and the handler waits for it. */
Scenario(background, a_slow_handler_does_not_stop_the_thread)
{
	static const uint64_t one = 1;

	open_both(NULL);
	assert_ok(fabrt_serve(server.rt, METHOD_HOLD, wait_for_write, NULL));
	for (unsigned timeout_ms = 0; timeout_ms < 2; timeout_ms++) {
		struct outcome *write = outcome_new();

		in_case("a step with a timeout of %u ms", timeout_ms);
		memset(server.memory, 0, sizeof(one));
		write->op.after = start_call(METHOD_HOLD, NULL, 0)->ticket;
		assert_ok(fabrt_write(pair.rt, pair.peer, &one, 8, pair.key, 0, &write->op));
		sleep_until(fabrt_step(server.rt, (int)timeout_ms) >= 0 &&
			    server.handled > timeout_ms);
		assert_ends(write, 0);
	}
}

Scenario(background, a_timeout_is_enforced_before_the_next_step)
{
	struct outcome *call = outcome_new();
	int fd;

	open_both(NULL);
	assert_echoes(pair.rt, pair.peer);
	fd = fabrt_fd(pair.rt);
	call->op.timeout_ms = 10;
	assert_ok(fabrt_call(pair.rt, pair.peer, METHOD_ECHO, NULL, 0, &call->op));
	sleep_until(is_readable(fd) && fabrt_step(pair.rt, 0) >= 0 && call->calls > 0);
	assert_status(call->result.status, -ETIMEDOUT);
}

Scenario(background, the_fd_is_readable_only_while_callbacks_are_due)
{
	int fd;

	inject_no_errors();
	open_both(NULL);
	assert_echoes(pair.rt, pair.peer);
	fd = fabrt_fd(server.rt);
	await_on_client_alone(start_write(pattern_new(LARGE, 1), LARGE, pair.key, 0));
	cr_assert_not(is_readable(fd));
	start_send(METHOD_NOTE, NULL, 0);
	sleep_until(is_readable(fd));
	assert_equal(fabrt_step(server.rt, 0), 1);
	cr_assert_not(is_readable(fd));
}

Scenario(background, a_write_with_a_notification_ends_only_after_the_event)
{
	static const uint64_t one = 1;
	struct outcome *write = outcome_with(FABRT_NOTIFY);

	open_both(NULL);
	assert_ok(fabrt_write(pair.rt, pair.peer, &one, 8, pair.key, 0, &write->op));
	sleep_until(server_word(0) == 1);
	await_on_client_alone(start_write(&one, 8, pair.key, 8));
	assert_equal(write->calls, 0);
	assert_ends(write, 0);
	assert_equal(journal_count(events_of(server.rt), FABRT_EVENT_NOTIFY), 1);
}

Scenario(background, operations_that_only_await_their_callbacks_do_not_wait_for_the_peer)
{
	struct outcome *send, *timer = outcome_new(), *chained = outcome_new();

	setenv("FABRT_PROGRESS", "thread", 1);
	inject_no_errors();
	pair_open_with(text_new("peer_timeout_ms=%d", SHORT_TIMEOUT_MS), NULL);
	send = start_send(METHOD_ECHO, NULL, 0);
	sleep_until(is_readable(fabrt_fd(pair.rt)));
	target_stop(pair.target);
	assert_ok(fabrt_after(pair.rt, UINT32_MAX, &timer->op));
	chained->op.after = timer->ticket;
	assert_ok(fabrt_send(pair.rt, pair.peer, METHOD_ECHO, NULL, 0, &chained->op));
	usleep(SHORT_TIMEOUT_MS * 1500);
	target_resume(pair.target);
	assert_ends(send, 0);
	assert_echoes(pair.rt, pair.peer);
}

Scenario(background, the_messages_of_a_peer_that_has_left_are_still_handled)
{
	inject_no_errors();
	open_both(NULL);
	assert_ok(fabrt_send(pair.rt, pair.peer, METHOD_NOTE, NULL, 0, NULL));
	await_on_client_alone(start_write(buffer_new(8), 8, pair.key, 0));
	runtime_close(pair.rt);
	usleep(300 * 1000);
	await_item(events_of(server.rt), FABRT_EVENT_PEER_DOWN, 0);
	assert_equal(server.handled, 1);
}
