/* fabrt bench: measures one kind of operation at a time, and checks its data. This file starts the
 * two ends and prints the results. */
#include "../cli.h"
#include "client.h"
#include "memory.h"
#include "options.h"
#include "server.h"

#include <errno.h>
#include <inttypes.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/types.h>
#include <sys/wait.h>
#include <unistd.h>

struct local_server {
	pid_t pid;
	char address[32];
};

static double operations_per_second(const struct measurement *measured)
{
	return (double)measured->operations / measured->seconds;
}

static double megabytes_per_second(const struct measurement *measured)
{
	return operations_per_second(measured) * (double)plan_operation_bytes(&measured->plan) /
	       1e6;
}

/* Formats the size as --size accepts it, such as "8" or "1M". A vector is "256x4K". */
static void format_size(char *text, size_t room, const struct plan *plan)
{
	static const char *const suffixes[] = {"", "K", "M", "G"};
	uint64_t size = plan->size;
	size_t scale = 0;

	for (; size > 0 && size % 1024 == 0 && scale < 3; scale++)
		size /= 1024;
	if (plan_uses_vectors(plan))
		snprintf(text, room, "%" PRIu64 "x%" PRIu64 "%s", plan->pages, size,
			 suffixes[scale]);
	else
		snprintf(text, room, "%" PRIu64 "%s", size, suffixes[scale]);
}

static void report_heading(void)
{
	printf("%-8s %8s %7s %11s %9s %10s %10s %11s %11s  %s\n", "workload", "size", "window",
	       "ops/s", "MB/s", "p50 us", "p99 us", "client CPU", "server CPU", "provider");
}

static void report_row(const struct measurement *measured)
{
	const struct plan *plan = &measured->plan;
	double rate = operations_per_second(measured);
	char size[48];

	format_size(size, sizeof size, plan);
	printf("%-8s %8s %7" PRIu64 " %11.*f %9.1f %10.1f %10.1f %10.0f%% %10.0f%%  %s (%s)\n",
	       workload_name(plan->workload), size, plan->window, rate < 100 ? 2 : 0, rate,
	       megabytes_per_second(measured), measured->p50_us, measured->p99_us,
	       measured->client_cpu_percent, measured->server_cpu_percent, measured->provider,
	       measured->endpoint);
}

/* Prints one object, on one line. */
static void report_json(const struct measurement *measured)
{
	const struct plan *plan = &measured->plan;

	printf("{\"workload\":\"%s\"", workload_name(plan->workload));
	printf(",\"memory\":\"%s\"", memory_kind_name(plan->memory));
	printf(",\"provider\":\"%s\"", measured->provider);
	printf(",\"endpoint\":\"%s\"", measured->endpoint);
	printf(",\"size\":%" PRIu64, plan->size);
	printf(",\"pages\":%" PRIu64, plan->pages);
	printf(",\"window\":%" PRIu64, plan->window);
	printf(",\"operations\":%" PRIu64, measured->operations);
	printf(",\"seconds\":%.9f", measured->seconds);
	printf(",\"ops_per_second\":%.3f", operations_per_second(measured));
	printf(",\"mb_per_second\":%.3f", megabytes_per_second(measured));
	printf(",\"p50_us\":%.3f", measured->p50_us);
	printf(",\"p99_us\":%.3f", measured->p99_us);
	printf(",\"latency_samples\":%" PRIu64, measured->latency_samples);
	if (plan_uses_pool(plan)) {
		printf(",\"pool\":%" PRIu64, plan->pool);
		printf(",\"regions\":%" PRIu64, plan->regions);
		printf(",\"submit_p50_us\":%.3f", measured->submit_p50_us);
	}
	printf(",\"client_cpu_percent\":%.1f", measured->client_cpu_percent);
	printf(",\"server_cpu_percent\":%.1f}\n", measured->server_cpu_percent);
}

enum {
	SERVER_CORE,
	CLIENT_CORE,
};

/* Pins this process to the nth of the cores that it may use, so that taskset can still choose the
 * cores. Does nothing if there are too few. */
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
			print_error("running unpinned: core %d: %s", core, strerror(errno));
		return;
	}
}

static void send_port(void *pipe_end, int port)
{
	if (write(*(int *)pipe_end, &port, sizeof port) < 0)
		print_error("cannot tell the client the port: %s", strerror(errno));
}

/* Two processes cannot share a Gaudi, so the server uses the module next to the client's. */
static struct options server_options(const struct options *options)
{
	struct options own = *options;

	if (own.memory == MEMORY_GAUDI && own.device != ANY_DEVICE)
		own.device ^= 1;
	return own;
}

static _Noreturn void run_local_server(const struct options *options, pid_t client, int pipe_end)
{
	/* The server must exit even if the client is killed. */
	if (prctl(PR_SET_PDEATHSIG, SIGTERM) < 0 || getppid() != client)
		exit(EXIT_FAILURE);
	if (options->pin)
		pin_to(SERVER_CORE);
	struct options own = server_options(options);
	bool served = server_run(&own, "127.0.0.1:0", send_port, &pipe_end);
	memory_close_devices();
	exit(served ? EXIT_SUCCESS : EXIT_FAILURE);
}

static bool reap(pid_t server)
{
	int status;

	if (TEMP_FAILURE_RETRY(waitpid(server, &status, 0)) < 0)
		return print_error("cannot wait for the server: %s", strerror(errno));
	if (WIFSIGNALED(status))
		return print_error("the server died: %s", strsignal(WTERMSIG(status)));
	/* A server that failed has already printed the reason. */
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

/* Forks a server, and returns once it listens on loopback. Call this before opening a runtime. */
static bool local_server_start(struct local_server *server, const struct options *options)
{
	pid_t client = getpid();
	int ends[2];

	if (pipe(ends) < 0)
		return print_error("cannot make a pipe: %s", strerror(errno));
	server->pid = fork();
	if (server->pid == 0) {
		close(ends[0]);
		run_local_server(options, client, ends[1]);
	}
	if (server->pid < 0)
		print_error("cannot start the server: %s", strerror(errno));
	close(ends[1]);
	if (options->pin)
		pin_to(options->one_core ? SERVER_CORE : CLIENT_CORE);
	bool started = server->pid > 0 && await_port(server, ends[0]);
	close(ends[0]);
	return started;
}

/* Stops the server, and returns whether it exited with status 0. */
static bool local_server_stop(struct local_server *server)
{
	kill(server->pid, SIGTERM);
	return reap(server->pid);
}

static bool measure_all(const struct options *options, const char *address)
{
	if (!memory_open_device(options->memory, options->device))
		return print_error("%s", memory_error());
	for (size_t i = 0; i < options->plan_count; i++) {
		struct results results;

		if (!client_measure(options, address, &options->plans[i], &results))
			return false;
		if (i == 0 && !options->json)
			report_heading();
		for (size_t row = 0; row < results.count; row++)
			(options->json ? report_json : report_row)(&results.rows[row]);
		fflush(stdout);
	}
	return true;
}

static bool measure_on_this_host(const struct options *options)
{
	struct local_server server = {0};

	if (!local_server_start(&server, options))
		return false;
	bool measured = measure_all(options, server.address);
	return local_server_stop(&server) && measured;
}

static void print_port(void *arg, int port)
{
	(void)arg;
	printf("listening on port %d\n", port);
	fflush(stdout);
}

/* A thousand peers need more fds than the usual soft limit allows. */
static void raise_fd_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

static bool run(const struct options *options)
{
	if (options->listen || options->idle_peers)
		raise_fd_limit();
	if (options->listen)
		return server_run(options, options->listen, print_port, NULL);
	if (options->connect)
		return measure_all(options, options->connect);
	return measure_on_this_host(options);
}

int bench_main(int argc, char **argv)
{
	struct options options;
	int status;

	if (!options_parse(&options, argc, argv, &status))
		return status;
	bool ran = run(&options);
	memory_close_devices();
	return ran ? EXIT_SUCCESS : EXIT_FAILURE;
}
