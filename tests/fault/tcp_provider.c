/* The tcp provider's sockets beside the application's fds, and endpoints that fail to open. */
#include <fcntl.h>
#include <pthread.h>
#include <rdma/fabric.h>
#include <sys/syscall.h>

#include "fault.h"
#include "impostor.h"
#include "seccomp.h"
#include "tracer.h"

enum {
	MANY_FDS = 4000,
	CONNECTS = 100,
};

struct fds {
	int at[MANY_FDS];
	atomic_bool stops_churn;
};

static void close_fds(void *arg)
{
	struct fds *fds = arg;

	for (size_t i = 0; i < MANY_FDS; i++)
		close(fds->at[i]);
}

static struct fds *open_many_fds(void)
{
	struct fds *fds = buffer_new(sizeof(*fds));

	need_fds(2 * MANY_FDS);
	for (size_t i = 0; i < MANY_FDS; i++) {
		fds->at[i] = open("/dev/null", O_RDONLY);
		assert_at_least(fds->at[i], 0);
	}
	defer(close_fds, fds);
	return fds;
}

/* Makes pair.rt listen, and connect to itself at *address, on `host`. Returns the address of its
 * rail. */
static struct entrance listen_here(const char *listen_at, const char *host, const char **address)
{
	int rail_port = reserve_port();

	pair.rt =
		runtime_open(text_new("secret=x spin_us=0 rail_port=%d " LONG_TIMEOUT, rail_port));
	*address = text_new("%s:%d", host, fabrt_listen(pair.rt, listen_at));
	connect_now(pair.rt, *address);
	return entrance_at_port(rail_port);
}

/* Both ends of each link are in this process. */
Scenario(many_fds, add_no_system_calls_to_a_connect)
{
	const char *address;
	struct tracer *tracer;

	open_many_fds();
	listen_here("127.0.0.1:0", "127.0.0.1", &address);
	tracer = tracer_start(getpid());
	assert_ok(fabrt_disconnect(pair.rt, connect_now(pair.rt, address)));
	assert_at_most(tracer_finish(tracer), MANY_FDS / 2);
}

static void assert_few_calls_for_a_pending_connection(const char *listen_at, const char *host)
{
	uint8_t header[40] = {3, 0, 0, LINK_TOKEN_SIZE};
	struct tracer *tracer;
	struct entrance rail;
	const char *address;
	int pending;

	open_many_fds();
	rail = listen_here(listen_at, host, &address);
	pending = entrance_connect(&rail);
	/* libfabric 1.17 keeps a connection whose request has only its header. */
	tcp_send(pending, header, fi_version() < FI_VERSION(1, 18) ? 32 : sizeof(header));
	tracer = tracer_start(getpid());
	while (!is_hung_up(pending))
		turn(50);
	assert_at_most(tracer_finish(tracer), MANY_FDS / 2);
	close(pending);
}

Scenario(many_fds, add_no_system_calls_to_an_unauthenticated_connection)
{
	assert_few_calls_for_a_pending_connection("127.0.0.1:0", "127.0.0.1");
}

/* The rail then listens on the wildcard too, unlike the sockets that it accepts. */
Scenario(many_fds, add_none_to_such_a_connection_on_the_wildcard_address)
{
	enter_private_network();
	assert_few_calls_for_a_pending_connection("0.0.0.0:0", "127.0.0.2");
}

static void *churn(void *arg)
{
	struct fds *fds = arg;

	for (size_t i = 0; !fds->stops_churn; i = (i + 997) % MANY_FDS) {
		close(fds->at[i]);
		usleep(20);
		fds->at[i] = open("/dev/null", O_RDONLY);
	}
	return NULL;
}

/* The rail's guesses at its sockets' fds are then often wrong. Keepalive shows that it has found
 * each socket all the same. */
Scenario(many_fds, that_another_thread_opens_and_closes_hide_no_link)
{
	struct fds *fds = open_many_fds();
	const char *address;
	size_t kept_alive = 0;
	pthread_t thread;

	listen_here("127.0.0.1:0", "127.0.0.1", &address);
	assert_equal(pthread_create(&thread, NULL, churn, fds), 0);
	for (size_t i = 1; i < CONNECTS; i++)
		connect_now(pair.rt, address);
	fds->stops_churn = true;
	pthread_join(thread, NULL);
	for (int fd = 0; fd < 2 * MANY_FDS; fd++) {
		int is_on = 0;

		getsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &is_on, &(socklen_t){sizeof(is_on)});
		kept_alive += is_on != 0;
	}
	assert_equal(kept_alive, 4 * CONNECTS); /* both ends of a control connection and a link */
}

/* ---- Connectionless endpoints ---- */

static int try_to_connect(void)
{
	struct outcome *connected = outcome_new();
	fabrt_peer_t peer;

	return settle(connected,
		      fabrt_connect(pair.rt, pair.target->address, &peer, &connected->op));
}

/* listen() also fails when another process has just bound the same rail_port. */
Scenario(rdm, a_rail_that_cannot_listen_does_not_crash_its_process)
{
	pair_prepare("endpoint=rdm", "endpoint=rdm");
	cr_assert(forbid_system_call(SYS_listen));
	for (int i = 0; i < 2; i++) {
		assert_status(try_to_connect(), -EPERM);
		assert_does_not_spin(getpid());
	}
}

Scenario(rdm, a_server_that_is_out_of_address_space_says_so_and_recovers)
{
	size_t spare = 256 * KIB;
	int status;

	if (is_sanitized())
		cr_skip_test("a sanitizer does not survive a limit on memory");
	pair_prepare("endpoint=rdm " SHORT_TIMEOUT, "endpoint=rdm " SHORT_TIMEOUT);
	do {
		in_case("%zu spare bytes", spare);
		limit_memory(pair.target->pid, spare);
		status = try_to_connect();
		if (spare <= MIB)
			assert_status(status, -ENOMEM);
		spare *= 2;
	} while (status == -ENOMEM);
	lift_limits(pair.target->pid);
	assert_carries_data(connect_now(pair.rt, pair.target->address), pair.key);
}
