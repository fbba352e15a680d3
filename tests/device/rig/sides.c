#include "sides.h"

#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "../../strict/strict.h"

struct standin_board *boards[2];
struct device_shared *shared;
static int orders;

static void finish_local(void *arg)
{
	(void)arg;
	pools_finish();
	pair = (struct pair){
		0}; /* Otherwise LeakSanitizer would treat memory reachable from here as in use. */
}

void side_begin(void)
{
	static struct standin_board board;

	standin_use_board(boards[LOCAL] = &board);
	standin_act_as(STANDIN_LOOP);
	defer(finish_local, NULL);
}

static void open_runtime(const char *settings)
{
	/* Two processes that spin would keep each other from a busy machine's few cores. */
	pair.rt = runtime_open(text_new("spin_us=0 %s", settings ? settings : ""));
	pair.events = events_of(pair.rt);
}

void side_open(const char *settings)
{
	side_begin();
	open_runtime(settings);
}

static void spawn_target(void)
{
	int ends[2];

	assert_ok(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends));
	pair.target = target_spawn_program(DEVICE_TARGET, "127.0.0.1:0", "spin_us=0", ends[1]);
	orders = ends[0];
	close(ends[1]);
	shared = device_shared_in(pair.target->shared);
	boards[REMOTE] = &shared->board;
	pair.target_journal = &pair.target->shared->journal;
}

static struct receipt await_receipt(void)
{
	struct receipt receipt;

	cr_assert_eq(TEMP_FAILURE_RETRY(recv(orders, &receipt, sizeof(receipt), 0)),
		     sizeof(receipt), "the target has ended");
	return receipt;
}

void sides_open(void)
{
	side_begin();
	spawn_target();
	open_runtime(NULL);
	target_await_ready(pair.target);
	pair.peer = connect_now(pair.rt, pair.target->address);
}

struct receipt target_order(struct order order)
{
	struct receipt receipt;

	cr_assert_eq(send(orders, &order, sizeof(order), MSG_NOSIGNAL), sizeof(order),
		     "the target has ended");
	receipt = await_receipt();
	assert_ok(receipt.status);
	return receipt;
}

void assert_calls_are_answered(void)
{
	assert_echoes(pair.rt, pair.peer);
	assert_echoes(pair.rt, pair.peer);
}

struct strict_board *strict_board_new(void)
{
	const char *path = temporary_file("");
	struct strict_board *board = strict_board_map(path);

	cr_assert_not_null(board);
	assert_ok(setenv("STRICT_BOARD", path, 1));
	return board;
}
