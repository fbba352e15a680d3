#include "bulk.h"

#include <fabrt/info.h>
#include <unistd.h>

#include "harness.h"

static const char *const direction_names[] = {"we write", "we read", "the target writes",
					      "the target reads"};

static bool lands_locally(const struct bulk *bulk)
{
	return bulk->direction == WE_READ || bulk->direction == TARGET_WRITES;
}

static uint8_t *destination_of(const struct bulk *bulk)
{
	return lands_locally(bulk) ? bulk->local : bulk->remote;
}

size_t bulk_landed(const struct bulk *bulk)
{
	return strnlen((const char *)destination_of(bulk), BULK);
}

void bulk_take_back(struct bulk *bulk)
{
	bulk->is_back = true;
	bulk->landed = bulk_landed(bulk);
	memset(bulk->local, POISON, BULK);
}

struct return_of_buffer {
	struct bulk *bulk;
	struct outcome *outcome;
};

static void on_handed_back(void *arg, const fabrt_result_t *result)
{
	struct return_of_buffer *awaited = arg;

	bulk_take_back(awaited->bulk);
	outcome_record(awaited->outcome, result);
}

static struct outcome *outcome_that_hands_back(struct bulk *bulk)
{
	struct return_of_buffer *awaited = buffer_new(sizeof(*awaited));

	*awaited = (struct return_of_buffer){bulk, outcome_new()};
	awaited->outcome->op.done = on_handed_back;
	awaited->outcome->op.arg = awaited;
	return awaited->outcome;
}

void need_stalled_transfers(void)
{
	need_target_to_serve();
	if (stopped_peer_serves(BULK))
		cr_skip_test("a stopped peer's NIC goes on serving native transfers");
}

struct bulk *bulk_new(enum direction direction)
{
	struct bulk *bulk = buffer_new(sizeof(*bulk));

	in_case("%s", direction_names[direction]);
	bulk->direction = direction;
	bulk->local = buffer_new(BULK);
	bulk->remote = pair.target_memory;
	pattern_fill(lands_locally(bulk) ? bulk->remote : bulk->local, BULK, direction);
	memset(destination_of(bulk), 0, BULK);
	if (direction == WE_WRITE || direction == WE_READ) {
		bulk->outcome = outcome_that_hands_back(bulk);
	} else {
		bulk->region = register_local(bulk->local, BULK, ALL_RIGHTS);
		bulk->outcome = outcome_new();
	}
	return bulk;
}

void bulk_start(struct bulk *bulk)
{
	const fabrt_op_t *op = &bulk->outcome->op;
	struct transfer asked = {.key = bulk->region.key, .len = BULK};
	uint32_t method = lands_locally(bulk) ? METHOD_WRITE_BACK : METHOD_READ_BACK;

	if (bulk->direction == WE_WRITE)
		assert_ok(fabrt_write(pair.rt, pair.peer, bulk->local, BULK, pair.key, 0, op));
	else if (bulk->direction == WE_READ)
		assert_ok(fabrt_read(pair.rt, pair.peer, bulk->local, BULK, pair.key, 0, op));
	else
		assert_ok(fabrt_call(pair.rt, pair.peer, method, &asked, sizeof(asked), op));
}

/* The two sides never run at the same time, and neither side gets far alone. So under any
 * scheduling, the test sees the transfer before it finishes. */
void bulk_start_and_freeze(struct bulk *bulk)
{
	uint64_t deadline_ms = now_ms() + WAIT_TIMEOUT_MS;

	bulk_start(bulk);
	for (;;) {
		target_stop(pair.target);
		turn_before(SOURCE_LINE(bulk), deadline_ms, 0);
		if (destination_of(bulk)[0] != 0)
			break;
		target_resume(pair.target);
		usleep(1000);
	}
	assert_equal(bulk->outcome->calls, 0);
	assert_at_most(bulk_landed(bulk), BULK - 1);
}

struct bulk *bulk_frozen(enum direction direction)
{
	struct bulk *bulk = bulk_new(direction);

	bulk_start_and_freeze(bulk);
	return bulk;
}

struct outcome *bulk_deregister(struct bulk *bulk)
{
	struct outcome *deregistered = outcome_that_hands_back(bulk);

	assert_ok(fabrt_deregister(pair.rt, bulk->region.mem, &deregistered->op));
	return deregistered;
}

void assert_left_alone(const struct bulk *bulk)
{
	in_case("%s", direction_names[bulk->direction]);
	cr_assert(bulk->is_back, "the buffer has not been handed back");
	assert_filled(bulk->local, BULK, POISON);
	if (memchr(bulk->remote, POISON, BULK))
		fail_at(SOURCE_LINE(bulk), "the buffer was read after it had been handed back");
}

void assert_carries_data(fabrt_peer_t peer, const fabrt_key_t *key)
{
	const uint64_t offset = TARGET_MEMORY - LARGE;
	uint8_t *sent = pattern_new(LARGE, next_moment());
	uint8_t *fetched = buffer_new(LARGE);
	struct outcome *wrote = outcome_new();
	struct outcome *read = outcome_with(FABRT_FENCE);

	assert_ok(fabrt_write(pair.rt, peer, sent, LARGE, key, offset, &wrote->op));
	assert_ok(fabrt_read(pair.rt, peer, fetched, LARGE, key, offset, &read->op));
	assert_echoes(pair.rt, peer);
	assert_ends(wrote, 0);
	assert_ends(read, 0);
	assert_bytes(fetched, sent, LARGE);
}

static bool is_used_by_a_read(const char *posts, uint8_t *buffer)
{
	assert_ok(read_now(buffer, LARGE, pair.key, 0));
	return counter(pair.rt, posts) > 0;
}

/* Under provider=auto, the runtime's first rails may be NICs that this peer does not use. */
static void copy_first_rail(void *first, const fabrt_connection_t *connection)
{
	*(unsigned *)first = connection->rails[0];
}

void await_every_link(void)
{
	uint8_t *buffer = buffer_new(LARGE);
	unsigned first;

	assert_echoes(pair.rt, pair.peer);
	assert_ok(fabrt_peer_describe(pair.rt, pair.peer, copy_first_rail, &first));
	for (unsigned rail = first; rail < first + rail_count(); rail++) {
		const char *posts = text_new("rail.%u.posts", rail);

		turn_until(counter(pair.rt, posts) > 0 || is_used_by_a_read(posts, buffer));
	}
}
