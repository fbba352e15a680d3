/* The rules that hold for every call. */
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "harness.h"

#define UNKNOWN_FLAG (1u << 31)

static const fabrt_atomic_t add_one = {.kind = FABRT_ATOMIC_ADD, .width = 8, .operand = 1};

static void assert_all_but_writes_refused(fabrt_peer_t peer, const fabrt_op_t *op, int status)
{
	static char byte;
	fabrt_segment_t segment = {.addr = &byte, .len = 1, .key = pair.key};

	assert_status(fabrt_send(pair.rt, peer, METHOD_NOTE, "x", 1, op), status);
	assert_status(fabrt_call(pair.rt, peer, METHOD_NOTE, "x", 1, op), status);
	assert_status(fabrt_read(pair.rt, peer, &byte, 1, pair.key, 0, op), status);
	assert_status(fabrt_readv(pair.rt, peer, &segment, 1, op), status);
	assert_status(fabrt_atomic(pair.rt, peer, &add_one, pair.key, 0, op), status);
	assert_status(fabrt_flush(pair.rt, peer, op), status);
}

static void assert_peer_operations_refused(fabrt_peer_t peer, const fabrt_op_t *op, int status)
{
	fabrt_segment_t segment = {.addr = "x", .len = 1, .key = pair.key};

	assert_all_but_writes_refused(peer, op, status);
	assert_status(fabrt_write(pair.rt, peer, "x", 1, pair.key, 0, op), status);
	assert_status(fabrt_writev(pair.rt, peer, &segment, 1, op), status);
}

static void assert_other_operations_invalid(const fabrt_op_t *op)
{
	fabrt_mem_t mem = register_local(buffer_new(8), 8, 0).mem;
	fabrt_peer_t peer;

	assert_status(fabrt_after(pair.rt, 0, op), -EINVAL);
	assert_status(fabrt_ready(pair.rt, STDERR_FILENO, POLLOUT, op), -EINVAL);
	assert_status(fabrt_connect(pair.rt, pair.target->address, &peer, op), -EINVAL);
	assert_status(fabrt_deregister(pair.rt, mem, op), -EINVAL);
}

static void assert_target_untouched(void)
{
	assert_ok(flush_now());
	assert_echoes(pair.rt, pair.peer);
	assert_filled(pair.target_memory, 4 * KIB, 0);
	assert_equal(journal_count(pair.target_journal, ITEM_MESSAGE), 0);
}

Scenario(rules, unknown_and_unsuitable_flags_are_invalid)
{
	static const uint32_t for_peers_only[] = {FABRT_FENCE, FABRT_NOTIFY, FABRT_HIGH_PPS,
						  FABRT_HARD_TIMEOUT};
	struct outcome *hinted = outcome_with(FABRT_HIGH_PPS);
	fabrt_op_t op = *never();

	pair_open();
	op.flags = UNKNOWN_FLAG;
	assert_peer_operations_refused(pair.peer, &op, -EINVAL);
	assert_other_operations_invalid(&op);
	op.flags = FABRT_NOTIFY;
	assert_all_but_writes_refused(pair.peer, &op, -EINVAL);
	for (size_t i = 0; i < LENGTH(for_peers_only); i++) {
		op.flags = for_peers_only[i];
		in_case("flags %#x", op.flags);
		assert_other_operations_invalid(&op);
	}
	assert_target_untouched();

	in_case("a hint that does not suit is ignored");
	assert_ok(fabrt_call(pair.rt, pair.peer, METHOD_ECHO, NULL, 0, &hinted->op));
	assert_ends(hinted, 0);
}

Scenario(rules, reserved_fields_must_be_zero)
{
	fabrt_segment_t segment = {.addr = buffer_new(1), .len = 1, .reserved = 1};
	fabrt_atomic_t what = add_one;
	fabrt_mem_t mem;

	pair_open();
	for (size_t i = 0; i < LENGTH(never()->reserved); i++) {
		fabrt_op_t op = *never();

		in_case("an op's reserved[%zu]", i);
		op.reserved[i] = 1;
		assert_peer_operations_refused(pair.peer, &op, -EINVAL);
		assert_other_operations_invalid(&op);
	}
	for (size_t i = 0; i < LENGTH((fabrt_region_t){0}.reserved); i++) {
		fabrt_region_t region = {.addr = segment.addr, .len = 1};

		in_case("a region's reserved[%zu]", i);
		region.reserved[i] = 1;
		assert_status(fabrt_register(pair.rt, &region, &mem), -EINVAL);
	}
	segment.key = pair.key;
	what.reserved = 1;
	assert_status(fabrt_writev(pair.rt, pair.peer, &segment, 1, never()), -EINVAL);
	assert_status(fabrt_readv(pair.rt, pair.peer, &segment, 1, never()), -EINVAL);
	assert_status(fabrt_atomic(pair.rt, pair.peer, &what, pair.key, 0, never()), -EINVAL);
	assert_target_untouched();
}

static void assert_no_such_peer(fabrt_peer_t peer)
{
	char address[64];

	assert_peer_operations_refused(peer, never(), -ENOTCONN);
	assert_status(fabrt_peer_attach(pair.rt, peer, NULL), -ENOTCONN);
	assert_status(fabrt_peer_address(pair.rt, peer, address, sizeof(address)), -ENOTCONN);
	assert_status(fabrt_peer_watch(pair.rt, peer, 1000), -ENOTCONN);
	assert_status(fabrt_disconnect(pair.rt, peer), -ENOTCONN);
}

static void assert_no_such_mem(fabrt_mem_t mem)
{
	fabrt_mem_t window;
	fabrt_key_t key;

	assert_status(fabrt_key(pair.rt, mem, &key), -ENOENT);
	assert_status(fabrt_window(pair.rt, mem, 0, 1, 0, &window), -ENOENT);
	assert_status(fabrt_deregister(pair.rt, mem, never()), -ENOENT);
}

static struct outcome *start_long_timer(fabrt_t *rt)
{
	struct outcome *timer = outcome_new();

	assert_ok(fabrt_after(rt, UINT32_MAX, &timer->op));
	return timer;
}

Scenario(rules, zero_and_stale_handles_get_an_error)
{
	struct outcome *deregistered = outcome_new();
	struct outcome *echoed;
	fabrt_peer_t peer;
	fabrt_mem_t mem;

	pair_open();
	assert_no_such_peer((fabrt_peer_t){0});
	assert_no_such_mem((fabrt_mem_t){0});
	assert_status(fabrt_cancel(pair.rt, (fabrt_ticket_t){0}), -ENOENT);
	assert_status(fabrt_reply(pair.rt, (fabrt_request_t){0}, 0, NULL, 0), -ENOENT);

	peer = connect_now(pair.rt, pair.target->address);
	mem = register_local(buffer_new(8), 8, 0).mem;
	echoed = start_call(METHOD_ECHO, NULL, 0);
	assert_ok(fabrt_disconnect(pair.rt, peer));
	assert_ok(settle(deregistered, fabrt_deregister(pair.rt, mem, &deregistered->op)));
	assert_ends(echoed, 0);
	await_item(pair.events, FABRT_EVENT_PEER_DOWN, 0);

	/* New objects may reuse the table slots of the old ones, but not their handles. */
	connect_now(pair.rt, pair.target->address);
	register_local(buffer_new(8), 8, 0);
	for (int i = 0; i < 8; i++)
		start_long_timer(pair.rt);
	assert_no_such_peer(peer);
	assert_no_such_mem(mem);
	assert_status(fabrt_cancel(pair.rt, echoed->ticket), -ENOENT);
	assert_target_untouched();
}

static void keep_request(void *request, const fabrt_message_t *message)
{
	*(fabrt_request_t *)request = message->request;
}

/* Each runtime makes the same handles in the same order, the likeliest way for them to match. */
struct handles {
	fabrt_peer_t peer;
	fabrt_mem_t mem;
	fabrt_ticket_t ticket;
	fabrt_request_t request;
};

static const struct handles *make_handles(fabrt_t *rt)
{
	struct handles *handles = buffer_new(sizeof(*handles));
	fabrt_region_t region = {.addr = buffer_new(8), .len = 8};

	handles->ticket = start_long_timer(rt)->ticket;
	handles->peer = connect_now(rt, pair.target->address);
	assert_ok(fabrt_register(rt, &region, &handles->mem));
	assert_ok(fabrt_serve(rt, METHOD_ECHO, keep_request, &handles->request));
	assert_ok(fabrt_send(rt, handles->peer, METHOD_CALL_BACK, NULL, 0, NULL));
	turn_until(handles->request.id != 0);
	return handles;
}

Scenario(rules, another_runtimes_handles_get_an_error)
{
	const struct handles *foreign;

	pair_prepare(NULL, NULL);
	pair.peer = make_handles(pair.rt)->peer;
	foreign = make_handles(runtime_open(NULL));

	assert_no_such_peer(foreign->peer);
	assert_no_such_mem(foreign->mem);
	assert_status(fabrt_cancel(pair.rt, foreign->ticket), -ENOENT);
	assert_status(fabrt_reply(pair.rt, foreign->request, 0, NULL, 0), -ENOENT);
	assert_target_untouched();
}

static void submit_and_try_to_nest(void *outcome, const fabrt_result_t *result)
{
	struct outcome *timer = outcome_new();
	struct outcome *flushed = start_flush();

	assert_ok(fabrt_after(result->rt, 0, &timer->op));
	assert_status(fabrt_step(result->rt, 0), -EDEADLK);
	assert_status(fabrt_run(result->rt), -EDEADLK);
	assert_status(fabrt_close(result->rt), -EDEADLK);
	assert_equal(timer->calls + flushed->calls, 0);
	outcome_record(outcome, result);
}

Scenario(rules, callbacks_run_only_from_the_loop_and_never_nested)
{
	struct outcome *posted = outcome_new();
	struct outcome *called = outcome_new();
	struct outcome *empty = outcome_new();
	struct outcome *flushed;

	pair_open();
	/* Neither has anything to wait for. */
	flushed = start_flush();
	assert_ok(fabrt_writev(pair.rt, pair.peer, NULL, 0, &empty->op));
	called->op.done = submit_and_try_to_nest;
	assert_ok(fabrt_call(pair.rt, pair.peer, METHOD_ECHO, NULL, 0, &called->op));
	assert_ok(fabrt_post(pair.rt, submit_and_try_to_nest, posted));
	assert_equal(flushed->calls + empty->calls + called->calls + posted->calls, 0);

	assert_ends(flushed, 0);
	assert_ends(empty, 0);
	assert_ends(posted, 0);
	assert_ends(called, 0);
	cr_assert_eq(called->result.rt, pair.rt);
	cr_assert_eq(called->result.op_arg, called);
	assert_equal(called->result.peer.id, pair.peer.id);
}

static void assert_arguments_are_copied(size_t len, size_t offset)
{
	struct arguments {
		fabrt_op_t send_op, write_op, atomic_op;
		fabrt_key_t key;
		fabrt_segment_t segment;
		fabrt_atomic_t what;
	} *given = buffer_new(sizeof(*given));
	struct outcome *called = outcome_new(), *wrote = outcome_new(), *added = outcome_new();
	uint8_t *message = pattern_new(len, 1);
	uint8_t *data_out = pattern_new(len, 1);
	uint64_t sum;

	*given = (struct arguments){called->op, wrote->op, added->op, *pair.key, .what = add_one};
	given->segment = (fabrt_segment_t){
		.addr = data_out, .len = len, .key = &given->key, .offset = offset + 8};
	assert_ok(fabrt_call(pair.rt, pair.peer, METHOD_ECHO, message, len, &given->send_op));
	assert_ok(fabrt_writev(pair.rt, pair.peer, &given->segment, 1, &given->write_op));
	assert_ok(fabrt_atomic(pair.rt, pair.peer, &given->what, &given->key, offset,
			       &given->atomic_op));
	memset(given, POISON, sizeof(*given));
	memset(message, POISON, len);

	assert_ends(called, 0);
	assert_ends(wrote, 0);
	assert_ends(added, 0);
	assert_bytes(called->result.data, data_out, len);
	assert_bytes(pair.target_memory + offset + 8, data_out, len);
	memcpy(&sum, pair.target_memory + offset, sizeof(sum));
	assert_equal(sum, 1);
}

Scenario(rules, arguments_are_copied_before_the_call_returns)
{
	char *address;

	pair_prepare(NULL, NULL);
	address = text_new("%s", pair.target->address);
	assert_ok(fabrt_connect(pair.rt, address, &pair.peer, NULL));
	memset(address, '?', strlen(address));

	in_case("behind the handshake");
	assert_arguments_are_copied(SMALL, 0);
	in_case("small");
	assert_arguments_are_copied(SMALL, MIB);
	in_case("large");
	assert_arguments_are_copied(LARGE, 2 * MIB);
}

struct guarded {
	void *pages;
	size_t len;
	struct outcome *outcome;
};

static void protect_buffer(void *arg, const fabrt_result_t *result)
{
	struct guarded *guarded = arg;

	assert_ok(mprotect(guarded->pages, guarded->len, PROT_NONE));
	outcome_record(guarded->outcome, result);
}

/* Any touch of the buffer after the callback is a crash, or an error on the connection. */
static int transfer_and_lock(bool is_write, size_t len, const fabrt_key_t *key)
{
	struct guarded guarded = {
		mmap(NULL, len, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
		len,
		outcome_new(),
	};
	fabrt_op_t op = {.done = protect_buffer, .arg = &guarded};

	cr_assert_neq(guarded.pages, MAP_FAILED);
	if (is_write)
		assert_ok(fabrt_write(pair.rt, pair.peer, guarded.pages, len, key, 0, &op));
	else
		assert_ok(fabrt_read(pair.rt, pair.peer, guarded.pages, len, key, 0, &op));
	return await(guarded.outcome);
}

Scenario(rules, a_buffer_is_not_touched_after_its_callback)
{
	static const size_t sizes[] = {SMALL, LARGE, 32 * MIB};
	const fabrt_key_t *revoked;

	pair_open();
	revoked = revoked_key();
	for (size_t i = 0; i < 2 * LENGTH(sizes); i++) {
		bool is_write = i % 2;

		in_case("%s of %zu bytes", is_write ? "write" : "read", sizes[i / 2]);
		assert_ok(transfer_and_lock(is_write, sizes[i / 2], pair.key));
		assert_status(transfer_and_lock(is_write, sizes[i / 2], revoked), -EACCES);
		assert_echoes(pair.rt, pair.peer);
	}
}

static void *fail_on_another_thread(void *error)
{
	fabrt_t *rt;

	fabrt_open(&rt, "elsewhere=1");
	snprintf(error, 256, "%s", fabrt_error());
	return NULL;
}

Scenario(rules, each_thread_has_its_own_last_error)
{
	char error_elsewhere[256];
	pthread_t thread;
	fabrt_t *rt;

	assert_status(fabrt_open(&rt, "nearby=1"), -EINVAL);
	assert_ok(pthread_create(&thread, NULL, fail_on_another_thread, error_elsewhere));
	assert_ok(pthread_join(thread, NULL));
	cr_assert(strstr(error_elsewhere, "elsewhere"));
	cr_assert(strstr(fabrt_error(), "nearby"));
}

static void ignore_finding(void *arg, const fabrt_finding_t *finding)
{
	(void)arg;
	(void)finding;
}

Scenario(rules, only_a_function_that_fails_changes_the_last_error)
{
	fabrt_t *rt;

	assert_status(fabrt_open(&rt, "first=1"), -EINVAL);
	const char *error = text_new("%s", fabrt_error());

	assert_ok(fabrt_survey(NULL, ignore_finding, NULL));
	pair_open();
	assert_echoes(pair.rt,
		      connect_now(pair.rt,
				  text_new("127.0.0.1:%d", fabrt_listen(pair.rt, "127.0.0.1:0"))));
	assert_ok(write_now(buffer_new(LARGE), LARGE, pair.key, 0));
	assert_status(write_now("x", 1, revoked_key(), 0), -EACCES);
	runtime_close(pair.rt);
	cr_assert_str_eq(fabrt_error(), error);

	assert_status(fabrt_step(NULL, 0), -EINVAL);
	cr_assert_str_eq(fabrt_error(), "the runtime is NULL");
}

static void *run_loop(void *rt)
{
	return fabrt_run(rt) == 0 ? rt : NULL;
}

static void record_and_stop(void *outcome, const fabrt_result_t *result)
{
	outcome_record(outcome, result);
	fabrt_stop(result->rt);
}

Scenario(rules, threads_may_take_turns_with_a_runtime)
{
	pair_open_with("spin_us=0", NULL);
	for (int round = 0; round < 10; round++) {
		struct outcome *called = outcome_new();
		pthread_t thread;
		void *ran;

		called->op.done = record_and_stop;
		assert_ok(fabrt_call(pair.rt, pair.peer, METHOD_ECHO, NULL, 0, &called->op));
		assert_ok(pthread_create(&thread, NULL, run_loop, pair.rt));
		assert_ok(pthread_join(thread, &ran));
		cr_assert_not_null(ran);
		assert_equal(called->calls, 1);
		assert_ends(called, 0);
		assert_echoes(pair.rt, pair.peer);
	}
}

Scenario(rules, nothing_is_done_until_the_target_turns_its_loop)
{
	uint8_t *data = pattern_new(LARGE, 1);
	struct outcome *added = outcome_new();
	struct outcome *started[7];

	need_target_to_serve();
	pair_open();
	/* After this a native transfer needs nothing more from the target's runtime to start. */
	assert_ok(write_now(buffer_new(LARGE), LARGE, pair.key, 0));
	target_stop(pair.target);
	started[0] = start_write(data, SMALL, pair.key, 0);
	started[1] = start_write(data, 64 * KIB, pair.key, MIB);
	started[2] = start_write(data, LARGE, pair.key, 2 * MIB);
	started[3] = start_read(buffer_new(SMALL), SMALL, pair.key, 0);
	started[4] = start_send(METHOD_NOTE, NULL, 0);
	started[5] = added;
	assert_ok(fabrt_atomic(pair.rt, pair.peer, &add_one, pair.key, 8 * MIB, &added->op));
	started[6] = start_flush();
	turn_for_ms(100);
	for (size_t i = 0; i < LENGTH(started); i++)
		cr_assert_eq(started[i]->calls, 0, "operation %zu is done", i);

	target_resume(pair.target);
	for (size_t i = 0; i < LENGTH(started); i++)
		assert_ends(started[i], 0);
	assert_bytes(pair.target_memory, data, SMALL);
	assert_bytes(pair.target_memory + MIB, data, 64 * KIB);
	assert_bytes(pair.target_memory + 2 * MIB, data, LARGE);
}
