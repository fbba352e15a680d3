#include "sides.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "../../strict/strict.h"

struct standin_board *boards[2];
struct device_shared *shared;
static int orders;

static void finish_here(void *arg)
{
	(void)arg;
	pools_finish();
	pair = (struct pair){0}; /* Or LeakSanitizer would count what it reaches as in use. */
}

void side_begin(void)
{
	static struct standin_board board;

	standin_use_board(boards[HERE] = &board);
	standin_act_as(STANDIN_LOOP);
	defer(finish_here, NULL);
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

static int shared_create(void)
{
	int fd = memfd_create("device-target", MFD_CLOEXEC);

	assert_ok(ftruncate(fd, sizeof(*shared)));
	shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	cr_assert_neq(shared, MAP_FAILED);
	boards[THERE] = &shared->board;
	pair.target_journal = &shared->journal;
	return fd;
}

static pid_t launch(int shared_fd, int orders_fd)
{
	const char *shared_text = text_new("%d", shared_fd);
	const char *orders_text = text_new("%d", orders_fd);
	pid_t pid = fork_dependent();

	if (pid > 0)
		return pid;
	fcntl(shared_fd, F_SETFD, 0);
	fcntl(orders_fd, F_SETFD, 0);
	execl(DEVICE_TARGET, DEVICE_TARGET, shared_text, orders_text, NULL);
	_exit(EXIT_FAILURE);
}

static void finish_there(void *arg)
{
	struct target *target = arg;

	if (target->pid)
		target_finish(target);
}

static void spawn_target(void)
{
	int shared_fd = shared_create();
	int ends[2];

	assert_ok(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends));
	pair.target = buffer_new(sizeof(*pair.target));
	pair.target->pid = launch(shared_fd, ends[1]);
	orders = ends[0];
	close(ends[1]);
	close(shared_fd);
	defer(finish_there, pair.target);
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
	pair.target->address = text_new("127.0.0.1:%d", await_receipt().status);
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
