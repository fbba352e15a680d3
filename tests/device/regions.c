/* What a region of device memory allows, and what it refuses. */
#include <unistd.h>

#include "rig/pairings.h"

#define LEN (300 * KIB)

static void assert_refuses_atomics(const struct mr *mr)
{
	fabrt_atomic_t swap = {.kind = FABRT_ATOMIC_SWAP, .width = 8, .operand = 1};

	mr_fill(mr, 0, 64, POISON);
	assert_status(atomic_now(swap, &mr->key, 0, NULL), -ENOTSUP);
	assert_status(atomic_now(swap, mr_window(mr, 8, 8, ALL_RIGHTS), 0, NULL), -ENOTSUP);
	assert_filled(mr_load(mr, 0, 64), 64, POISON);
}

Scenario(regions, on_a_device_refuse_atomics)
{
	static const enum kind kinds[] = {CUDA, GAUDI, DMABUF, CUDA_MANAGED};

	sides_open();
	for (size_t i = 0; i < LENGTH(kinds); i++) {
		in_case("%s", kind_name(kinds[i]));
		assert_refuses_atomics(mr_new(REMOTE, kinds[i], LEN));
	}
	assert_calls_are_answered();
}

static void assert_segment_refused(fabrt_segment_t segment, int status)
{
	assert_status(segment_submit(true, segment, never()), status);
	assert_status(segment_submit(false, segment, never()), status);
}

static void assert_refuses_overruns(const struct mr *mr, const fabrt_key_t *key)
{
	fabrt_segment_t early = segment_of(mr, 0, 2, key, 0);
	fabrt_segment_t named = segment_of(mr, LEN - 1, 2, key, 0);

	early.addr = (uint8_t *)early.addr - 1;
	named.mem = mr->mem;
	assert_segment_refused(segment_of(mr, LEN - 1, 2, key, 0), -ERANGE);
	assert_segment_refused(segment_of(mr, 0, LEN + 1, key, 0), -ERANGE);
	assert_segment_refused(early, -ERANGE);
	early.len = LEN + 2; /* so that only its middle is on the device */
	assert_segment_refused(early, -ERANGE);
	assert_segment_refused(named, -ERANGE);
}

static void reply_from_device(void *mr, const fabrt_message_t *message)
{
	const uint8_t *data = ((struct mr *)mr)->pool.addr;

	assert_status(fabrt_reply(message->rt, message->request, 0, data, 8), -EINVAL);
	assert_ok(fabrt_reply(message->rt, message->request, 0, NULL, 0));
}

static void assert_refuses_messages(struct mr *mr, fabrt_peer_t itself)
{
	struct outcome *called = outcome_new();
	const uint8_t *data = mr->pool.addr;

	assert_status(fabrt_send(pair.rt, pair.peer, METHOD_ECHO, data + 5, 8, never()), -EINVAL);
	assert_status(fabrt_call(pair.rt, pair.peer, METHOD_ECHO, data, LEN, never()), -EINVAL);
	assert_status(fabrt_call(pair.rt, pair.peer, METHOD_ECHO, data + LEN - 1, 8, never()),
		      -EINVAL);
	assert_ok(fabrt_serve(pair.rt, METHOD_NOTE, reply_from_device, mr));
	assert_ok(fabrt_call(pair.rt, itself, METHOD_NOTE, NULL, 0, &called->op));
	assert_ends(called, 0);
}

Scenario(regions, on_a_device_are_never_touched_by_the_cpu)
{
	const struct mr *remote;
	fabrt_peer_t itself;

	sides_open();
	remote = mr_new(REMOTE, HOST, 2 * LEN);
	itself = connect_now(pair.rt,
			     text_new("127.0.0.1:%d", fabrt_listen(pair.rt, "127.0.0.1:0")));
	for (enum kind kind = CUDA; kind <= DMABUF; kind++) {
		struct mr *mr = mr_new(LOCAL, kind, LEN);

		in_case("%s", kind_name(kind));
		assert_refuses_overruns(mr, &remote->key);
		if (kind != DMABUF)
			assert_refuses_messages(mr, itself);
	}
	assert_calls_are_answered();
}

static void deregister_now(fabrt_mem_t mem)
{
	struct outcome *gone = outcome_new();

	assert_ok(fabrt_deregister(pair.rt, mem, &gone->op));
	assert_ends(gone, 0);
}

/* The region begins `skew` bytes into the pool. */
static void assert_dmabuf_moves_at(void *addr, size_t skew, const struct mr *remote)
{
	const struct pool *pool = local_pool(DMABUF, skew + LEN);
	const uint8_t *sent = pattern_new(LEN, skew + (uintptr_t)addr);
	fabrt_region_t region = pool_region(pool, 0);
	fabrt_segment_t segment = {.addr = addr, .len = LEN, .key = &remote->key};
	uint64_t native = counter(pair.rt, "ops.native");

	in_case("at %p, %zu bytes in", addr, skew);
	region.addr = addr;
	region.len = LEN;
	region.dmabuf_offset += skew;
	assert_ok(fabrt_register(pair.rt, &region, &segment.mem));
	pool_store(pool, skew, sent, LEN);
	assert_ok(segment_now(true, segment));
	assert_bytes(mr_load(remote, 0, LEN), sent, LEN);

	memset(pool->bytes, 0, pool->len);
	assert_ok(segment_now(false, segment));
	assert_filled(pool->bytes, skew, 0);
	assert_bytes(pool->bytes + skew, sent, LEN);
	assert_equal(counter(pair.rt, "ops.native") - native, goes_direct(DMABUF) ? 2 : 0);
	deregister_now(segment.mem);
}

/* A segment that does not name the dmabuf means the host memory at that address. */
static void assert_dmabuf_hides_nothing(const struct mr *remote)
{
	const struct pool *pool = local_pool(DMABUF, LEN);
	fabrt_region_t region = pool_region(pool, 0);
	fabrt_mem_t mem;

	region.addr = pattern_new(LEN, 7);
	assert_ok(fabrt_register(pair.rt, &region, &mem));
	assert_ok(write_now(region.addr, LEN, &remote->key, 0));
	assert_bytes(mr_load(remote, 0, LEN), region.addr, LEN);
	assert_ok(read_now(region.addr, LEN, &remote->key, 0));
	assert_filled(pool->bytes, LEN, 0);
	assert_ends(start_call(METHOD_ECHO, region.addr, 8), 0);
}

Scenario(regions, a_dmabuf_goes_by_its_name_at_any_address)
{
	const struct mr *remote;

	sides_open();
	remote = mr_new(REMOTE, HOST, LEN);
	assert_dmabuf_moves_at(NULL, 0, remote);
	assert_dmabuf_moves_at(NULL, 123, remote);
	assert_dmabuf_moves_at((void *)0x1001, 0, remote);
	assert_dmabuf_moves_at(buffer_new(LEN), 4099, remote);
	assert_dmabuf_hides_nothing(remote);
}

Scenario(regions, a_dmabufs_fd_stays_the_callers)
{
	const struct mr *remote;
	const struct pool *pool;
	fabrt_region_t region;
	fabrt_segment_t segment = {.len = LEN};

	sides_open();
	remote = mr_new(REMOTE, HOST, LEN);
	pool = local_pool(DMABUF, LEN);
	region = pool_region(pool, 0);
	region.len++;
	assert_status(fabrt_register(pair.rt, &region, &segment.mem), -ERANGE);

	region.len--;
	region.dmabuf_fd = dup(pool->fd);
	assert_ok(fabrt_register(pair.rt, &region, &segment.mem));
	assert_ok(close(region.dmabuf_fd));
	segment.addr = region.addr;
	segment.key = &remote->key;
	mr_fill(remote, 0, LEN, POISON);
	assert_ok(segment_now(false, segment));
	assert_filled(pool->bytes, LEN, POISON);
	deregister_now(segment.mem);
	assert_equal(count_fds("callers-dmabuf"), 1);
}
