#include "mr.h"

static uint8_t local_data[MAX_ACCESS];

static void free_pool(void *pool)
{
	pool_free(pool);
}

struct pool *local_pool(enum kind kind, size_t len)
{
	struct pool *pool = buffer_new(sizeof(*pool));

	*pool = pool_new(kind, len);
	defer(free_pool, pool);
	return pool;
}

static void open_local(struct mr *mr, size_t len)
{
	fabrt_region_t region;

	mr->pool = pool_new(mr->kind, len);
	defer(free_pool, &mr->pool);
	region = pool_region(&mr->pool, ALL_RIGHTS);
	cr_assert_eq(fabrt_register(pair.rt, &region, &mr->mem), 0, "%s: %s", kind_name(mr->kind),
		     fabrt_error());
	assert_ok(fabrt_key(pair.rt, mr->mem, &mr->key));
}

static void open_remote(struct mr *mr, size_t len)
{
	struct receipt receipt =
		target_order((struct order){ORDER_ALLOCATE, mr->kind, {.len = len}, ALL_RIGHTS});

	mr->index = receipt.pool;
	mr->mem = receipt.registration.mem;
	mr->key = receipt.registration.key;
}

struct mr *mr_new(enum side side, enum kind kind, size_t len)
{
	struct mr *mr = buffer_new(sizeof(*mr));

	*mr = (struct mr){side, .kind = kind};
	(side == LOCAL ? open_local : open_remote)(mr, len);
	return mr;
}

static uint8_t *data_for(const struct mr *mr, size_t len)
{
	assert_at_most(len, MAX_ACCESS);
	return mr->side == LOCAL ? local_data : shared->data;
}

static void store_data(const struct mr *mr, size_t offset, size_t len)
{
	if (mr->side == LOCAL)
		pool_store(&mr->pool, offset, local_data, len);
	else
		target_order((struct order){ORDER_STORE, .stretch = {mr->index, offset, len}});
}

void mr_store(const struct mr *mr, size_t offset, const void *from, size_t len)
{
	memcpy(data_for(mr, len), from, len);
	store_data(mr, offset, len);
}

void mr_fill(const struct mr *mr, size_t offset, size_t len, uint8_t value)
{
	memset(data_for(mr, len), value, len);
	store_data(mr, offset, len);
}

const uint8_t *mr_load(const struct mr *mr, size_t offset, size_t len)
{
	uint8_t *data = data_for(mr, len);

	if (mr->side == LOCAL)
		pool_load(&mr->pool, offset, data, len);
	else
		target_order((struct order){ORDER_LOAD, .stretch = {mr->index, offset, len}});
	return data;
}

const fabrt_key_t *mr_window(const struct mr *mr, size_t offset, size_t len, uint32_t access)
{
	struct order order = {ORDER_WINDOW, .stretch = {mr->index, offset, len}, access};
	fabrt_key_t *key = buffer_new(sizeof(*key));

	*key = target_order(order).registration.key;
	return key;
}

/* The application may destroy a context or release a Gaudi in the callback of its last region, so
 * by then fabrt has to have unpinned its buffers. */
static void allow_unpinning(const struct mr *mr)
{
	if (mr->kind == GAUDI || mr->kind == CUDA_OWN_CONTEXT)
		boards[mr->side]->may_unpin_in_loop = true;
}

void mr_deregister(const struct mr *mr, const fabrt_op_t *op)
{
	allow_unpinning(mr);
	assert_ok(fabrt_deregister(pair.rt, mr->mem, op));
}

void mr_start_deregister(const struct mr *mr)
{
	allow_unpinning(mr);
	target_order((struct order){ORDER_DEREGISTER, .stretch = {.pool = mr->index}});
}

fabrt_segment_t segment_of(const struct mr *local, size_t offset, size_t len,
			   const fabrt_key_t *key, uint64_t remote_offset)
{
	return (fabrt_segment_t){
		.mem = local->kind == DMABUF ? local->mem : (fabrt_mem_t){0},
		.addr = local->pool.addr + offset,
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
