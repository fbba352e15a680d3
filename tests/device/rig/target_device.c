/* The memory of a device test's target: pools that the test manages through orders.h. */
#include <errno.h>
#include <pthread.h>
#include <sys/socket.h>
#include <unistd.h>

#include "orders.h"
#include "require.h"
#include "target_memory.h"

enum {
	MAX_POOLS = 64,
};

static fabrt_t *runtime;
static struct device_shared *shared;
static pthread_t order_thread;
static struct pool pools[MAX_POOLS];
static fabrt_mem_t mems[MAX_POOLS];
static size_t pool_count;

static void send_receipt(const struct receipt *receipt)
{
	require(send(TARGET_ORDERS_FD, receipt, sizeof(*receipt), 0) == sizeof(*receipt),
		"send a receipt");
}

static void allocate(const struct order *order, struct receipt *receipt)
{
	fabrt_region_t region;

	require(pool_count < MAX_POOLS, "hold another pool");
	receipt->pool = pool_count++;
	pools[receipt->pool] = pool_new(order->kind, order->stretch.len);
	region = pool_region(&pools[receipt->pool], order->access);
	require(fabrt_register(runtime, &region, &mems[receipt->pool]) == 0, "register a pool");
	receipt->registration.mem = mems[receipt->pool];
}

static void on_deregistered(void *pool, const fabrt_result_t *result)
{
	require(result->status == 0, "finish deregistering");
	pool_free(pool);
	shared->deregistered++;
}

static void obey_in_loop(void *arg, const fabrt_result_t *result)
{
	const struct order *order = arg;
	const struct stretch *at = &order->stretch;
	struct receipt receipt = {0};

	(void)result;
	if (order->type == ORDER_ALLOCATE)
		allocate(order, &receipt);
	else if (order->type == ORDER_WINDOW)
		receipt.status = fabrt_window(runtime, mems[at->pool], at->offset, at->len,
					      order->access, &receipt.registration.mem);
	else
		receipt.status = fabrt_deregister(
			runtime, mems[at->pool],
			&(fabrt_op_t){.done = on_deregistered, .arg = &pools[at->pool]});
	if (receipt.registration.mem.id)
		receipt.status =
			fabrt_key(runtime, receipt.registration.mem, &receipt.registration.key);
	send_receipt(&receipt);
}

static void obey(struct order *order)
{
	const struct stretch *at = &order->stretch;

	if (order->type >= ORDER_ALLOCATE) {
		require(fabrt_post(runtime, obey_in_loop, order) == 0, "post to its loop");
		return;
	}
	if (order->type == ORDER_STORE)
		pool_store(&pools[at->pool], at->offset, shared->data, at->len);
	else
		pool_load(&pools[at->pool], at->offset, shared->data, at->len);
	send_receipt(&(struct receipt){0});
}

/* The test sends no order before it has the receipt of the previous order. */
static void *serve_orders(void *arg)
{
	static struct order order;

	while (TEMP_FAILURE_RETRY(recv(TARGET_ORDERS_FD, &order, sizeof(order), 0)) ==
	       sizeof(order))
		obey(&order);
	return arg;
}

void target_memory_init(struct shared *mapping)
{
	shared = device_shared_in(mapping);
	standin_use_board(&shared->board);
	standin_act_as(STANDIN_LOOP);
}

void target_memory_start(fabrt_t *rt)
{
	runtime = rt;
	require(pthread_create(&order_thread, NULL, serve_orders, NULL) == 0, "start a thread");
}

uint64_t target_memory_digest(void)
{
	static uint8_t seen[MAX_ACCESS];
	const struct stretch watched = shared->watched;

	if (watched.len == 0)
		return 0;
	pool_load(&pools[watched.pool], watched.offset, seen, watched.len);
	return digest_of(seen, watched.len);
}

void target_memory_close(fabrt_t *rt)
{
	shutdown(TARGET_ORDERS_FD, SHUT_RD);
	pthread_join(order_thread, NULL);
	require(fabrt_close(rt) == 0, "close its runtime");
	runtime = NULL; /* Otherwise LeakSanitizer would treat memory reachable from here as in use.
			 */
	for (size_t i = 0; i < pool_count; i++)
		pool_free(&pools[i]);
	pools_finish();
}
