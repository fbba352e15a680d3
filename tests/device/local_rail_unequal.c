/* The local rail beside RDMA NICs, between sides with different numbers of rails. */
#include "rig/pairings.h"

struct end {
	fabrt_t *rt;
	fabrt_peer_t peer;
	struct pool *pool;
	fabrt_key_t key;
};

static struct end open_end(const char *settings)
{
	struct end end = {.rt = runtime_open(settings), .pool = local_pool(CUDA, LARGE)};
	fabrt_region_t region = pool_region(end.pool, ALL_RIGHTS);
	fabrt_mem_t mem;

	assert_ok(fabrt_register(end.rt, &region, &mem));
	assert_ok(fabrt_key(end.rt, mem, &end.key));
	return end;
}

static void assert_writes_directly(const struct end *from, const struct end *to, uint64_t seed)
{
	uint8_t *sent = pattern_new(LARGE, seed), *landed = buffer_new(LARGE);
	struct outcome *wrote = outcome_new();

	pool_store(from->pool, 0, sent, LARGE);
	assert_ok(fabrt_write(from->rt, from->peer, pool_region(from->pool, 0).addr, LARGE,
			      &to->key, 0, &wrote->op));
	assert_ends(wrote, 0);
	pool_load(to->pool, 0, landed, LARGE);
	assert_bytes(landed, sent, LARGE);
	assert_equal(counter(from->rt, "bytes.staged") + counter(to->rt, "bytes.staged"), 0);
}

static void assert_listener_can_start(const char *listener_settings, const char *dialler_settings)
{
	struct end listener = open_end(listener_settings), dialler = open_end(dialler_settings);
	int port = fabrt_listen(listener.rt, "127.0.0.1:0");

	dialler.peer = connect_now(dialler.rt, text_new("127.0.0.1:%d", port));
	listener.peer = await_item(events_of(listener.rt), FABRT_EVENT_PEER_UP, 0)->peer;
	assert_writes_directly(&listener, &dialler, 1);
	assert_writes_directly(&dialler, &listener, 2);
}

Scenario(local_rail, a_listener_can_start_a_devices_transfer_with_more_rails_or_fewer)
{
	side_begin();
	assert_listener_can_start("rails=3", "rails=1");
	assert_listener_can_start("rails=1", "rails=3");
}
