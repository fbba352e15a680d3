#include "local.h"

#include "../cli.h"
#include "driver.h"
#include "memory.h"
#include "server.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	SERVER_CORE,
	CLIENT_CORE,
};

/* Counts among the cores that this process may use, so that taskset still chooses. Where there are
 * too few, it stays as it is. */
static void pin_to(int nth)
{
	cpu_set_t cores;

	if (sched_getaffinity(0, sizeof cores, &cores) < 0)
		return;
	for (int core = 0; core < CPU_SETSIZE; core++) {
		if (!CPU_ISSET(core, &cores) || nth-- > 0)
			continue;
		CPU_ZERO(&cores);
		CPU_SET(core, &cores);
		if (sched_setaffinity(0, sizeof cores, &cores) < 0)
			complain("running unpinned: core %d: %s", core, strerror(errno));
		return;
	}
}

static void send_port(void *pipe_end, int port)
{
	if (write(*(int *)pipe_end, &port, sizeof port) < 0)
		complain("cannot tell the client the port: %s", strerror(errno));
}

/* Two processes cannot share a Gaudi, so the server takes the neighbour of the client's. */
static struct options server_options(const struct options *options)
{
	struct options own = *options;

	if (own.memory == MEMORY_GAUDI && own.device != ANY_DEVICE)
		own.device ^= 1;
	return own;
}

static _Noreturn void be_server(const struct options *options, pid_t client, int pipe_end)
{
	/* However the client ends, no server stays behind. */
	if (prctl(PR_SET_PDEATHSIG, SIGTERM) < 0 || getppid() != client)
		exit(EXIT_FAILURE);
	if (options->pin)
		pin_to(SERVER_CORE);
	struct options own = server_options(options);
	bool served = server_run(&own, "127.0.0.1:0", send_port, &pipe_end);
	memory_close_all();
	exit(served ? EXIT_SUCCESS : EXIT_FAILURE);
}

static bool reap(pid_t server)
{
	int status;

	if (TEMP_FAILURE_RETRY(waitpid(server, &status, 0)) < 0)
		return complain("cannot wait for the server: %s", strerror(errno));
	if (WIFSIGNALED(status))
		return complain("the server died: %s", strsignal(WTERMSIG(status)));
	/* A server that fails has said why. */
	return WEXITSTATUS(status) == EXIT_SUCCESS;
}

static bool await_port(struct local_server *server, int pipe_end)
{
	int port;

	if (TEMP_FAILURE_RETRY(read(pipe_end, &port, sizeof port)) != sizeof port) {
		reap(server->pid);
		return false;
	}
	snprintf(server->address, sizeof server->address, "127.0.0.1:%d", port);
	return true;
}

bool local_server_start(struct local_server *server, const struct options *options)
{
	pid_t client = getpid();
	int ends[2];

	if (pipe(ends) < 0)
		return complain("cannot make a pipe: %s", strerror(errno));
	server->pid = fork();
	if (server->pid == 0) {
		close(ends[0]);
		be_server(options, client, ends[1]);
	}
	if (server->pid < 0)
		complain("cannot start the server: %s", strerror(errno));
	close(ends[1]);
	if (options->pin)
		pin_to(CLIENT_CORE);
	bool started = server->pid > 0 && await_port(server, ends[0]);
	close(ends[0]);
	return started;
}

bool local_server_stop(struct local_server *server)
{
	kill(server->pid, SIGTERM);
	return reap(server->pid);
}
