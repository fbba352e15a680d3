#include "support.h"

#include <err.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* For the signal handler. */
static fabrt_t *serving;

const char *address_argument(int argc, char **argv, const char *purpose)
{
	if (argc == 2 && argv[1][0] != '-')
		return argv[1];

	bool asked = argc == 2 && !strcmp(argv[1], "--help");
	fprintf(asked ? stdout : stderr,
		"Usage: %s HOST:PORT\n%s\n"
		"Beyond loopback, set the same FABRT_SECRET for the server and its clients.\n",
		argv[0], purpose);
	exit(asked ? EXIT_SUCCESS : 2);
}

unsigned option_between(const char *option, const char *text, unsigned min, unsigned max)
{
	char *end;
	long long number = strtoll(text, &end, 10);

	if (end == text || *end || number < min || number > max)
		errx(2, "%s: give a number from %u to %u, not '%s'", option, min, max, text);
	return (unsigned)number;
}

int check(int rc)
{
	if (rc < 0)
		errx(EXIT_FAILURE, "%s", fabrt_error());
	return rc;
}

void check_result(const fabrt_result_t *result)
{
	if (result->status < 0)
		errx(EXIT_FAILURE, "%s", result->detail);
}

static void stop_serving(int signal_number)
{
	(void)signal_number;
	fabrt_stop(serving);
}

static void on_stop_signals(void (*handler)(int))
{
	struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART};

	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
}

static void on_drained(void *drained, const fabrt_result_t *result)
{
	(void)result;
	*(bool *)drained = true;
}

void drain(fabrt_t *rt)
{
	bool drained = false;

	check(fabrt_drain(rt,
			  &(fabrt_op_t){.done = on_drained, .arg = &drained, .timeout_ms = 5000}));
	while (!drained)
		check(fabrt_step(rt, -1));
}

void serve_until_stopped(fabrt_t *rt, const char *address)
{
	serving = rt;
	on_stop_signals(stop_serving);
	printf("listening on port %d\n", check(fabrt_listen(rt, address)));
	fflush(stdout);
	check(fabrt_run(rt));
	/* The runtime is about to be closed, and the handler must not call fabrt_stop after
	 * that. */
	on_stop_signals(SIG_IGN);
	drain(rt);
}

static void on_connected(void *arg, const fabrt_result_t *result)
{
	(void)arg;
	check_result(result);
	fabrt_stop(result->rt);
}

fabrt_peer_t connect_to(fabrt_t *rt, const char *address)
{
	fabrt_peer_t server;

	check(fabrt_connect(rt, address, &server, &(fabrt_op_t){.done = on_connected}));
	check(fabrt_run(rt));
	return server;
}

double seconds_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}
