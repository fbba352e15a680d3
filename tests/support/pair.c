#include "pair.h"

#include "loop.h"
#include "scenario.h"

struct pair pair;

static void pair_forget(void *arg)
{
	(void)arg;
	pair = (struct pair){
		0}; /* Otherwise LeakSanitizer would treat memory reachable from here as in use. */
}

void pair_form(fabrt_t *rt, struct target *target)
{
	target_await_ready(target);
	pair.rt = rt;
	pair.target = target;
	pair.events = events_of(pair.rt);
	pair.target_journal = &pair.target->shared->journal;
	pair.target_memory = pair.target->shared->memory;
	pair.key = &pair.target->shared->key;
	defer(pair_forget, NULL);
}

void pair_prepare(const char *settings, const char *target_settings)
{
	/* libfabric is slow to start, so both sides do that at once. */
	struct target *target = target_spawn("127.0.0.1:0", target_settings);

	pair_form(runtime_open(settings), target);
}

void pair_open_with(const char *settings, const char *target_settings)
{
	pair_prepare(settings, target_settings);
	pair.peer = connect_now(pair.rt, pair.target->address);
}

void pair_open(void)
{
	pair_open_with(NULL, NULL);
}

fabrt_peer_t connect_now(fabrt_t *rt, const char *address)
{
	struct outcome *connected = outcome_new();
	fabrt_peer_t peer = {0};

	assert_ok(fabrt_connect(rt, address, &peer, &connected->op));
	assert_ends(connected, 0);
	return peer;
}

void assert_echoes(fabrt_t *rt, fabrt_peer_t peer)
{
	struct outcome *echoed = outcome_new();

	assert_ok(fabrt_call(rt, peer, METHOD_ECHO, "ping", 4, &echoed->op));
	assert_ends(echoed, 0);
	assert_equal(echoed->result.len, 4);
	assert_bytes(echoed->result.data, "ping", 4);
}

int write_now(const void *from, size_t len, const fabrt_key_t *key, uint64_t offset)
{
	struct outcome *wrote = outcome_without_ticket();

	return settle(wrote, fabrt_write(pair.rt, pair.peer, from, len, key, offset, &wrote->op));
}

int read_now(void *to, size_t len, const fabrt_key_t *key, uint64_t offset)
{
	struct outcome *read = outcome_without_ticket();

	return settle(read, fabrt_read(pair.rt, pair.peer, to, len, key, offset, &read->op));
}

int writev_now(const fabrt_segment_t *segments, size_t count)
{
	struct outcome *wrote = outcome_new();

	return settle(wrote, fabrt_writev(pair.rt, pair.peer, segments, count, &wrote->op));
}

int readv_now(const fabrt_segment_t *segments, size_t count)
{
	struct outcome *read = outcome_new();

	return settle(read, fabrt_readv(pair.rt, pair.peer, segments, count, &read->op));
}

int atomic_now(fabrt_atomic_t what, const fabrt_key_t *key, uint64_t offset, uint64_t *old)
{
	struct outcome *applied = outcome_without_ticket();
	int rc = fabrt_atomic(pair.rt, pair.peer, &what, key, offset, &applied->op);
	int status = settle(applied, rc);

	if (old)
		*old = applied->result.value;
	return status;
}

int flush_now(void)
{
	return await(start_flush());
}

struct outcome *start_send(uint32_t method, const void *data, size_t len)
{
	struct outcome *sent = outcome_new();

	assert_ok(fabrt_send(pair.rt, pair.peer, method, data, len, &sent->op));
	return sent;
}

struct outcome *start_call(uint32_t method, const void *data, size_t len)
{
	struct outcome *called = outcome_new();

	assert_ok(fabrt_call(pair.rt, pair.peer, method, data, len, &called->op));
	return called;
}

struct outcome *start_write(const void *from, size_t len, const fabrt_key_t *key, uint64_t offset)
{
	struct outcome *wrote = outcome_new();

	assert_ok(fabrt_write(pair.rt, pair.peer, from, len, key, offset, &wrote->op));
	return wrote;
}

struct outcome *start_read(void *to, size_t len, const fabrt_key_t *key, uint64_t offset)
{
	struct outcome *read = outcome_new();

	assert_ok(fabrt_read(pair.rt, pair.peer, to, len, key, offset, &read->op));
	return read;
}

struct outcome *start_flush(void)
{
	struct outcome *flushed = outcome_new();

	assert_ok(fabrt_flush(pair.rt, pair.peer, &flushed->op));
	return flushed;
}

const void *command(uint32_t method, const void *data, size_t len)
{
	struct outcome *called = start_call(method, data, len);

	assert_ends(called, 0);
	assert_ok(-(int)called->result.value);
	return called->result.data;
}

const struct registration *target_register(size_t offset, size_t len, uint32_t access)
{
	struct range range = {.offset = offset, .len = len, .access = access};

	return command(METHOD_REGISTER, &range, sizeof(range));
}

const struct registration *target_register_on(size_t offset, size_t len, struct rail_list rails)
{
	struct listed_range range = {.offset = offset, .len = len, .rails = rails};

	return command(METHOD_REGISTER_ON, &range, sizeof(range));
}

const struct registration *target_window(fabrt_mem_t of, size_t offset, size_t len, uint32_t access)
{
	struct range range = {.mem = of, .offset = offset, .len = len, .access = access};

	return command(METHOD_WINDOW, &range, sizeof(range));
}

void target_deregister(fabrt_mem_t mem)
{
	struct range range = {.mem = mem};

	command(METHOD_DEREGISTER, &range, sizeof(range));
}

const fabrt_key_t *revoked_key(void)
{
	const struct registration *region = target_register(0, TARGET_MEMORY, ALL_RIGHTS);

	target_deregister(region->mem);
	return &region->key;
}

struct registration register_local(void *addr, size_t len, uint32_t access)
{
	fabrt_region_t region = {.addr = addr, .len = len, .access = access};
	struct registration registration;

	assert_ok(fabrt_register(pair.rt, &region, &registration.mem));
	assert_ok(fabrt_key(pair.rt, registration.mem, &registration.key));
	return registration;
}

struct registration register_local_on(void *addr, size_t len, struct rail_list rails)
{
	fabrt_region_t region = {.addr = addr, .len = len, .access = ALL_RIGHTS};
	struct registration registration;

	assert_ok(fabrt_register_on(pair.rt, &region, rails.at, rails.count, &registration.mem));
	assert_ok(fabrt_key(pair.rt, registration.mem, &registration.key));
	return registration;
}
