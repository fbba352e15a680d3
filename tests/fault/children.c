/* Processes that hold a runtime, and start others. */
#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "fault.h"
#include "parent.h"

enum {
	FDS = 256,
};

static bool is_open(int fd)
{
	return fcntl(fd, F_GETFD) >= 0;
}

static void assert_closes_on_exec(int fd)
{
	in_case("fd %d", fd);
	assert_equal(fcntl(fd, F_GETFD), FD_CLOEXEC);
}

/* Until its first peer, a runtime has no rail, and so none of libfabric's fds. */
Scenario(exec, closes_the_fds_of_a_runtime_its_listener_and_its_connects)
{
	bool was_open[FDS];
	size_t checked = 0;
	fabrt_peer_t peer;
	fabrt_t *rt;
	int mute_port;

	if (rails_are_rdma() || (provider_is("auto") && is_in_rdma_guest()))
		cr_skip_test("RDMA rails open before the first peer");
	runtime_close(runtime_open(NULL));
	tcp_listen(&mute_port);
	for (int fd = 0; fd < FDS; fd++)
		was_open[fd] = is_open(fd);
	rt = runtime_open(NULL);
	assert_closes_on_exec(fabrt_fd(rt));
	cr_assert_gt(fabrt_listen(rt, "127.0.0.1:0"), 0);
	assert_ok(fabrt_connect(rt, loopback_address(mute_port), &peer, NULL));
	turn(0);
	for (int fd = 0; fd < FDS; fd++) {
		if (is_open(fd) && !was_open[fd]) {
			assert_closes_on_exec(fd);
			checked++;
		}
	}
	assert_at_least(checked, 3);
}

static bool has_an_end_at(int fd, int port)
{
	struct sockaddr_in local = {0}, remote = {0};

	getsockname(fd, (struct sockaddr *)&local, &(socklen_t){sizeof(local)});
	getpeername(fd, (struct sockaddr *)&remote, &(socklen_t){sizeof(remote)});
	return local.sin_family == AF_INET &&
	       (ntohs(local.sin_port) == port || ntohs(remote.sin_port) == port);
}

Scenario(exec, closes_both_ends_of_a_control_connection)
{
	fabrt_t *rt = runtime_open(NULL);
	int port = fabrt_listen(rt, "127.0.0.1:0");
	size_t checked = 0;

	connect_now(rt, loopback_address(port));
	for (int fd = 0; fd < FDS; fd++) {
		if (has_an_end_at(fd, port)) {
			assert_closes_on_exec(fd);
			checked++;
		}
	}
	assert_equal(checked, 3); /* Including the listener's fd. */
}

static void fork_child_that_closes_and_exits(void)
{
	pid_t child = fork_dependent();
	int status;

	if (child == 0) {
		fabrt_stop(pair.rt);
		_exit(fabrt_close(pair.rt) == 0 ? EXIT_SUCCESS : EXIT_FAILURE);
	}
	assert_equal(TEMP_FAILURE_RETRY(waitpid(child, &status, 0)), child);
	assert_equal(status, 0);
}

Scenario(fork, a_child_that_comes_and_goes_harms_no_transfer_or_listener)
{
	struct bulk *bulk;
	int port;

	pair_open_with(LONG_TIMEOUT, LONG_TIMEOUT);
	port = fabrt_listen(pair.rt, "127.0.0.1:0");
	connect_now(pair.rt, loopback_address(port));
	bulk = bulk_frozen(TARGET_WRITES);
	fork_child_that_closes_and_exits();
	target_resume(pair.target);
	assert_ends(bulk->outcome, 0);
	assert_bytes(bulk->local, bulk->remote, BULK);
	assert_echoes(pair.rt, connect_now(pair.rt, loopback_address(port)));
	assert_equal(journal_count(pair.events, FABRT_EVENT_PEER_DOWN), 0);
}

static void kill_child(void *pid)
{
	kill(*(pid_t *)pid, SIGKILL);
	waitpid(*(pid_t *)pid, NULL, 0);
}

static void fork_child_that_stays(void)
{
	pid_t *child = buffer_new(sizeof(*child));

	*child = fork_dependent();
	while (*child == 0)
		pause();
	defer(kill_child, child);
}

/* The child keeps the provider's sockets open, and so in whatever epoll set they were left in. */
Scenario(fork, a_child_that_stays_hides_no_disconnect_and_keeps_no_port)
{
	struct outcome *refused = outcome_new();
	fabrt_peer_t other;
	int port;

	pair_open_with(LONG_TIMEOUT, LONG_TIMEOUT);
	other = connect_now(pair.rt, pair.target->address);
	port = fabrt_listen(pair.rt, loopback_address(reserve_port()));
	fork_child_that_stays();

	assert_ok(fabrt_disconnect(pair.rt, pair.peer));
	assert_status(await_item(pair.target_journal, FABRT_EVENT_PEER_DOWN, 0)->status,
		      -ECONNRESET);
	assert_does_not_spin(getpid());
	assert_carries_data(other, pair.key);

	assert_ok(fabrt_unlisten(pair.rt, port));
	assert_ok(fabrt_connect(pair.rt, loopback_address(port), &other, &refused->op));
	assert_ends(refused, -ECONNREFUSED);
}

static void close_fd(void *fd)
{
	close(*(int *)fd);
}

/* Returns the write end of the parent's stdin, which is closed at the end of the scenario. */
static int start_parent(struct program *parent, const char *address, const char *settings)
{
	int *ends = buffer_new(2 * sizeof(*ends));

	assert_ok(pipe2(ends, O_CLOEXEC));
	defer(close_fd, &ends[1]);
	parent->in_fd = ends[0];
	program_start(parent, "'%s' %s %s", PARENT_PROGRAM, address, settings);
	close(ends[0]);
	program_await_line(parent);
	return ends[1];
}

static void assert_death_shows_despite(uint32_t way_to_start_a_child)
{
	const char *address = loopback_address(reserve_port());
	const char *settings = text_new("rail_port=%d", reserve_port());
	struct program parent = {0};
	struct pollfd input = {.fd = start_parent(&parent, address, settings)};
	struct outcome *refused = outcome_new();

	pair.rt = runtime_open(LONG_TIMEOUT);
	pair.peer = connect_now(pair.rt, address);
	assert_ends(start_send(way_to_start_a_child, NULL, 0), 0);
	program_kill(&parent);
	assert_status(await_item(events_of(pair.rt), FABRT_EVENT_PEER_DOWN, 0)->status,
		      -ECONNRESET);
	assert_ok(fabrt_connect(pair.rt, address, &pair.peer, &refused->op));
	assert_ends(refused, -ECONNREFUSED);

	/* Only the child has the read end of this pipe now. Without a reader, poll reports POLLERR.
	 */
	cr_assert_eq(poll(&input, 1, 0), 0, "the child did not outlive its parent");
	/* A connectionless rail would go on using its old connection, which the child keeps open.
	 */
	if (rails_are_connectionless())
		pair.rt = runtime_open(LONG_TIMEOUT);
	assert_echoes(pair.rt, connect_now(pair.rt, target_start(address, settings)->address));
}

Scenario(fork, a_child_hides_no_death_and_lets_its_parent_restart)
{
	assert_death_shows_despite(PARENT_FORKS);
}

Scenario(exec, a_child_hides_no_death_and_lets_its_parent_restart)
{
	assert_death_shows_despite(PARENT_SPAWNS);
}
