/* The other side of a device test. See orders.h.
 *
 *   device-target SHARED_FD ORDERS_FD
 *
 * It serves METHOD_ECHO and METHOD_NOTE, and exits with 0 on SIGTERM. */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "orders.h"

enum {
	MOST_POOLS = 64,
};

static fabrt_t *runtime;
static struct device_shared *shared;
static int orders;
static struct pool pools[MOST_POOLS];
static fabrt_mem_t mems[MOST_POOLS];
static size_t pool_count;

static void require(bool condition, const char *what)
{
	if (condition)
		return;
	fprintf(stderr, "device target: cannot %s (fabrt's last error: %s)\n", what, fabrt_error());
	_exit(EXIT_FAILURE);
}

static void send_receipt(const struct receipt *receipt)
{
	require(send(orders, receipt, sizeof(*receipt), 0) == sizeof(*receipt), "send a receipt");
}

static void record(struct entry entry)
{
	static uint8_t seen[LARGEST_ACCESS];
	const struct stretch watched = shared->watched;

	if (watched.len > 0) {
		pool_load(&pools[watched.pool], watched.offset, seen, watched.len);
		entry.watched = digest_of(seen, watched.len);
	}
	journal_add(&shared->journal, &entry);
}

static void on_event(void *arg, fabrt_event_t event, const fabrt_result_t *result)
{
	(void)arg;
	record(entry_of_event(event, result));
}

static void on_message(void *arg, const fabrt_message_t *message)
{
	(void)arg;
	if (message->method == METHOD_NOTE)
		record(entry_of_message(message));
	if (message->request.id)
		fabrt_reply(runtime, message->request, ECHO_CODE, message->data, message->len);
}

static void allocate(const struct order *order, struct receipt *receipt)
{
	fabrt_region_t region;

	require(pool_count < MOST_POOLS, "hold another pool");
	receipt->pool = pool_count++;
	pools[receipt->pool] = pool_new(order->kind, order->stretch.len);
	region = pool_region(&pools[receipt->pool], order->access);
	require(fabrt_register(runtime, &region, &mems[receipt->pool]) == 0, "register a pool");
	receipt->exposed.mem = mems[receipt->pool];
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
					      order->access, &receipt.exposed.mem);
	else
		receipt.status = fabrt_deregister(
			runtime, mems[at->pool],
			&(fabrt_op_t){.done = on_deregistered, .arg = &pools[at->pool]});
	if (receipt.exposed.mem.id)
		receipt.status = fabrt_key(runtime, receipt.exposed.mem, &receipt.exposed.key);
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

/* No order comes before the receipt of the last. */
static void *take_orders(void *arg)
{
	static struct order order;

	while (TEMP_FAILURE_RETRY(recv(orders, &order, sizeof(order), 0)) == sizeof(order))
		obey(&order);
	return arg;
}

static void on_sigterm(int number)
{
	(void)number;
	fabrt_stop(runtime);
}

static void start_serving(void)
{
	struct sigaction stop = {.sa_handler = on_sigterm, .sa_flags = SA_RESTART};

	require(fabrt_open(&runtime, "spin_us=0") == 0, "open a runtime");
	require(fabrt_on_event(runtime, on_event, NULL) == 0, "listen for events");
	require(fabrt_serve(runtime, METHOD_ECHO, on_message, NULL) == 0, "serve echoes");
	require(fabrt_serve(runtime, METHOD_NOTE, on_message, NULL) == 0, "serve notes");
	require(sigaction(SIGTERM, &stop, NULL) == 0, "handle SIGTERM");
	send_receipt(&(struct receipt){.status = fabrt_listen(runtime, "127.0.0.1:0")});
}

int main(int argc, char **argv)
{
	pthread_t taker;

	require(argc == 3, "run without its two arguments");
	shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED,
		      (int)strtol(argv[1], NULL, 10), 0);
	require(shared != MAP_FAILED, "map the shared file");
	orders = (int)strtol(argv[2], NULL, 10);
	standin_use_board(&shared->board);
	standin_act_as(STANDIN_LOOP);

	start_serving();
	require(pthread_create(&taker, NULL, take_orders, NULL) == 0, "start a thread");
	require(fabrt_run(runtime) == 0, "run its loop");

	shutdown(orders, SHUT_RD);
	pthread_join(taker, NULL);
	require(fabrt_close(runtime) == 0, "close its runtime");
	runtime = NULL; /* Or LeakSanitizer would count what it still reaches as in use. */
	for (size_t i = 0; i < pool_count; i++)
		pool_free(&pools[i]);
	pools_finish();
	return EXIT_SUCCESS;
}
