/* Sends, calls and replies. */
#include "harness.h"

static void assert_carries(const uint8_t *data, size_t len)
{
	size_t earlier = journal_count(pair.target_journal, ITEM_MESSAGE);
	struct outcome *sent = start_send(METHOD_NOTE, data, len);
	struct outcome *echoed = start_call(METHOD_ECHO, data, len);
	const struct journal_item *noted;

	in_case("%zu bytes", len);
	assert_ends(sent, 0);
	/* A send is done only once its handler has run. */
	assert_equal(journal_count(pair.target_journal, ITEM_MESSAGE), earlier + 1);
	noted = await_item(pair.target_journal, ITEM_MESSAGE, earlier);
	assert_equal(noted->method, METHOD_NOTE);
	assert_equal(noted->len, len);
	assert_equal(noted->digest, digest_of(data, len));
	cr_assert(noted->is_aligned && !noted->is_call);

	assert_ends(echoed, 0);
	assert_equal(echoed->result.value, ECHO_CODE);
	assert_equal(echoed->result.len, len);
	assert_bytes(echoed->result.data, data, len);
}

Scenario(messages, arrive_whole_at_every_size_around_a_frames_edge)
{
	static const size_t edges[] = {8 * KIB, 64 * KIB, 128 * KIB, 256 * KIB};
	uint8_t *data = pattern_new(MIB, 1);

	pair_open();
	assert_carries(NULL, 0);
	for (size_t len = 1; len <= 33; len++)
		assert_carries(data + len, len);
	/* Headers take up part of a frame, so the real limit of a payload is somewhat lower. */
	for (size_t i = 0; i < LENGTH(edges); i++) {
		for (size_t len = edges[i] - 128; len <= edges[i] + 8; len += 8) {
			assert_carries(data + len, len);
			assert_carries(data + len, len + 1);
		}
	}
}

Scenario(messages, hold_up_to_16_mib)
{
	uint8_t *data = pattern_new(FABRT_MESSAGE_MAX + 1, 1);
	size_t too_long = FABRT_MESSAGE_MAX + 1;

	pair_open();
	assert_equal(FABRT_MESSAGE_MAX, 16 * MIB);
	assert_status(fabrt_send(pair.rt, pair.peer, METHOD_NOTE, data, too_long, never()),
		      -EMSGSIZE);
	assert_status(fabrt_call(pair.rt, pair.peer, METHOD_NOTE, data, too_long, never()),
		      -EMSGSIZE);
	assert_carries(data, MIB + 1);
	assert_carries(data + 1, FABRT_MESSAGE_MAX);
}

/* A small message must not overtake a large one. */
static size_t mixed_len(uint64_t number)
{
	return number % 97 == 0 ? 300 * KIB : 8 + number * 37 % 3000;
}

Scenario(messages, keep_their_order_far_beyond_the_credits)
{
	const uint64_t count = 5000;
	uint8_t *data = pattern_new(300 * KIB, 1);
	struct outcome *last = NULL;

	pair_open();
	target_stop(pair.target);
	for (uint64_t number = 0; number < count; number++) {
		memcpy(data, &number, sizeof(number));
		last = (number % 3 ? start_send : start_call)(METHOD_NOTE, data, mixed_len(number));
		if (number % 50 == 0)
			turn(0);
	}
	target_resume(pair.target);
	assert_ends(last, 0);

	assert_equal(journal_count_besides_rails(pair.target_journal), 1 + count);
	for (uint64_t number = 0; number < count; number++) {
		const struct journal_item *noted =
			await_item(pair.target_journal, ITEM_MESSAGE, number);

		memcpy(data, &number, sizeof(number));
		assert_equal(noted->value, number);
		assert_equal(noted->digest, digest_of(data, mixed_len(number)));
		assert_equal(noted->is_call, number % 3 == 0);
		cr_assert(noted->is_aligned);
	}
}

Scenario(messages, late_replies_find_their_calls_in_any_order)
{
	struct outcome *held[500];

	pair_open();
	for (uint64_t i = 0; i < LENGTH(held); i++)
		held[i] = start_call(METHOD_HOLD, &i, sizeof(i));
	assert_echoes(pair.rt, pair.peer);
	assert_equal(journal_count(pair.target_journal, ITEM_MESSAGE), LENGTH(held));
	for (size_t i = 0; i < LENGTH(held); i++)
		assert_equal(held[i]->calls, 0);

	command(METHOD_RELEASE, NULL, 0);
	for (uint64_t i = 0; i < LENGTH(held); i++) {
		assert_ends(held[i], 0);
		assert_equal(held[i]->result.len, sizeof(i));
		assert_bytes(held[i]->result.data, &i, sizeof(i));
	}
}

Scenario(messages, tell_the_handler_how_long_the_caller_waits)
{
	const uint32_t timeout_ms = 3600 * 1000;
	struct outcome *hurried = outcome_new();
	uint32_t told_ms;

	pair_open();
	assert_ends(start_call(METHOD_NOTE, NULL, 0), 0);
	assert_equal(await_item(pair.target_journal, ITEM_MESSAGE, 0)->timeout_ms, 0);

	hurried->op.timeout_ms = timeout_ms;
	assert_ok(fabrt_call(pair.rt, pair.peer, METHOD_NOTE, NULL, 0, &hurried->op));
	assert_ends(hurried, 0);
	told_ms = await_item(pair.target_journal, ITEM_MESSAGE, 1)->timeout_ms;
	assert_at_most(told_ms, timeout_ms);
	assert_at_least(told_ms, timeout_ms - WAIT_TIMEOUT_MS);
}

static void reply_with_code(void *code, const fabrt_message_t *message)
{
	assert_ok(fabrt_reply(message->rt, message->request, *(uint32_t *)code, NULL, 0));
}

static uint64_t code_of_call_back(void)
{
	struct outcome *called = start_call(METHOD_CALL_BACK, NULL, 0);

	assert_ends(called, 0);
	return called->result.value;
}

Scenario(messages, go_to_the_current_handler_or_fail_with_enosys)
{
	static uint32_t code = 12345;

	pair_open();
	assert_ends(start_send(METHOD_UNSERVED, NULL, 0), -ENOSYS);
	assert_ends(start_call(METHOD_UNSERVED, NULL, 0), -ENOSYS);
	assert_ends(start_call(METHOD_UNSERVED, buffer_new(LARGE), LARGE), -ENOSYS);

	assert_equal(code_of_call_back(), ECHO_CODE);
	assert_ok(fabrt_serve(pair.rt, METHOD_ECHO, reply_with_code, &code));
	assert_equal(code_of_call_back(), code);
	assert_ok(fabrt_serve(pair.rt, METHOD_ECHO, NULL, NULL));
	assert_equal(code_of_call_back(), ENOSYS);
}

Scenario(messages, any_number_can_be_a_method)
{
	static uint32_t methods[] = {0, 255, 256, 65536, 1u << 31, UINT32_MAX};

	pair.rt = runtime_open(NULL);
	pair.peer = connect_now(pair.rt,
				text_new("127.0.0.1:%d", fabrt_listen(pair.rt, "127.0.0.1:0")));
	for (size_t i = 0; i < LENGTH(methods); i++)
		assert_ok(fabrt_serve(pair.rt, methods[i], reply_with_code, &methods[i]));
	for (size_t i = 0; i < LENGTH(methods); i++) {
		struct outcome *called = start_call(methods[i], NULL, 0);

		assert_ends(called, 0);
		assert_equal(called->result.value, methods[i]);
	}
}

static void keep_request(void *request, const fabrt_message_t *message)
{
	*(fabrt_request_t *)request = message->request;
}

Scenario(messages, a_request_is_answered_once_and_only_while_its_peer_is_up)
{
	fabrt_request_t *request = buffer_new(sizeof(*request));
	uint8_t *reply = pattern_new(FABRT_MESSAGE_MAX + 1, 1);
	struct outcome *called;

	pair_open();
	assert_ok(fabrt_serve(pair.rt, METHOD_ECHO, keep_request, request));
	called = start_call(METHOD_CALL_BACK, NULL, 0);
	turn_until(request->id != 0);
	assert_status(fabrt_reply(pair.rt, *request, 1, reply, FABRT_MESSAGE_MAX + 1), -EMSGSIZE);
	assert_ok(fabrt_reply(pair.rt, *request, 2, reply, LARGE));
	memset(reply, 0, LARGE);
	assert_status(fabrt_reply(pair.rt, *request, 3, NULL, 0), -ENOENT);
	assert_ends(called, 0);
	assert_equal(called->result.value, 2);
	assert_bytes(called->result.data, pattern_new(LARGE, 1), LARGE);

	request->id = 0;
	start_call(METHOD_CALL_BACK, NULL, 0);
	turn_until(request->id != 0);
	target_kill(pair.target);
	await_item(pair.events, FABRT_EVENT_PEER_DOWN, 0);
	assert_status(fabrt_reply(pair.rt, *request, 0, NULL, 0), -ENOENT);
}

Scenario(messages, both_sides_can_call_at_once)
{
	const size_t len = 200 * KIB;
	uint8_t *data = pattern_new(len + 100, 1);
	struct outcome *called[100];

	pair_open();
	for (size_t i = 0; i < LENGTH(called); i++)
		called[i] = start_call(i % 2 ? METHOD_CALL_BACK : METHOD_ECHO, data + i, len);
	for (size_t i = 0; i < LENGTH(called); i++) {
		assert_ends(called[i], 0);
		assert_equal(called[i]->result.len, len);
		assert_bytes(called[i]->result.data, data + i, len);
	}
}
