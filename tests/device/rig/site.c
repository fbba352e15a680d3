#include "site.h"

static uint8_t data_here[LARGEST_ACCESS];

static void free_pool(void *pool)
{
	pool_free(pool);
}

struct pool *pool_here(enum kind kind, size_t len)
{
	struct pool *pool = buffer_new(sizeof(*pool));

	*pool = pool_new(kind, len);
	defer(free_pool, pool);
	return pool;
}

static void open_here(struct site *site, size_t len)
{
	fabrt_region_t region;

	site->pool = pool_new(site->kind, len);
	defer(free_pool, &site->pool);
	region = pool_region(&site->pool, ALL_RIGHTS);
	cr_assert_eq(fabrt_register(pair.rt, &region, &site->mem), 0, "%s: %s",
		     kind_name(site->kind), fabrt_error());
	assert_ok(fabrt_key(pair.rt, site->mem, &site->key));
}

static void open_there(struct site *site, size_t len)
{
	struct receipt receipt =
		target_order((struct order){ORDER_ALLOCATE, site->kind, {.len = len}, ALL_RIGHTS});

	site->index = receipt.pool;
	site->mem = receipt.exposed.mem;
	site->key = receipt.exposed.key;
}

struct site *site_new(enum side side, enum kind kind, size_t len)
{
	struct site *site = buffer_new(sizeof(*site));

	*site = (struct site){side, .kind = kind};
	(side == HERE ? open_here : open_there)(site, len);
	return site;
}

static uint8_t *data_for(const struct site *site, size_t len)
{
	assert_at_most(len, LARGEST_ACCESS);
	return site->side == HERE ? data_here : shared->data;
}

static void store_data(const struct site *site, size_t offset, size_t len)
{
	if (site->side == HERE)
		pool_store(&site->pool, offset, data_here, len);
	else
		target_order((struct order){ORDER_STORE, .stretch = {site->index, offset, len}});
}

void site_store(const struct site *site, size_t offset, const void *from, size_t len)
{
	memcpy(data_for(site, len), from, len);
	store_data(site, offset, len);
}

void site_fill(const struct site *site, size_t offset, size_t len, uint8_t value)
{
	memset(data_for(site, len), value, len);
	store_data(site, offset, len);
}

const uint8_t *site_load(const struct site *site, size_t offset, size_t len)
{
	uint8_t *data = data_for(site, len);

	if (site->side == HERE)
		pool_load(&site->pool, offset, data, len);
	else
		target_order((struct order){ORDER_LOAD, .stretch = {site->index, offset, len}});
	return data;
}

const fabrt_key_t *site_window(const struct site *site, size_t offset, size_t len, uint32_t access)
{
	struct order order = {ORDER_WINDOW, .stretch = {site->index, offset, len}, access};
	fabrt_key_t *key = buffer_new(sizeof(*key));

	*key = target_order(order).exposed.key;
	return key;
}

/* The application may destroy a context or release a Gaudi in the callback of its last region, so
 * by then fabrt has to have unpinned its buffers. */
static void allow_unpinning(const struct site *site)
{
	if (site->kind == GAUDI || site->kind == CUDA_OWN_CONTEXT)
		boards[site->side]->may_unpin_in_loop = true;
}

void site_deregister(const struct site *site, const fabrt_op_t *op)
{
	allow_unpinning(site);
	assert_ok(fabrt_deregister(pair.rt, site->mem, op));
}

void site_start_deregister(const struct site *site)
{
	allow_unpinning(site);
	target_order((struct order){ORDER_DEREGISTER, .stretch = {.pool = site->index}});
}

fabrt_segment_t segment_of(const struct site *here, size_t offset, size_t len,
			   const fabrt_key_t *key, uint64_t remote_offset)
{
	return (fabrt_segment_t){
		.mem = here->kind == DMABUF ? here->mem : (fabrt_mem_t){0},
		.addr = here->pool.addr + offset,
		.len = len,
		.key = key,
		.offset = remote_offset,
	};
}

int segment_submit(bool is_write, fabrt_segment_t segment, const fabrt_op_t *op)
{
	if (segment.mem.id)
		return (is_write ? fabrt_writev : fabrt_readv)(pair.rt, pair.peer, &segment, 1, op);
	if (is_write)
		return fabrt_write(pair.rt, pair.peer, segment.addr, segment.len, segment.key,
				   segment.offset, op);
	return fabrt_read(pair.rt, pair.peer, segment.addr, segment.len, segment.key,
			  segment.offset, op);
}

int segment_now(bool is_write, fabrt_segment_t segment)
{
	struct outcome *moved = outcome_new();

	return settle(moved, segment_submit(is_write, segment, &moved->op));
}
