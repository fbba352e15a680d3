/* fabrt ping: connects to any fabrt listener, and times round trips to its event loop. */
#include "cli.h"
#include "clock.h"
#include "json.h"
#include "latency.h"

#include <fabrt/fabrt.h>

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The step that the command has reached. It decides the advice after a failure. */
enum stage {
	STAGE_OPENING,
	STAGE_ADDRESSING,
	STAGE_CONNECTING,
	STAGE_PINGING,
};

struct pinger {
	/* Set from the command line. The other fields start as zero. */
	const char *address, *settings;
	uint64_t count, interval_us;
	uint32_t timeout_ms;
	void (*connected)(const struct pinger *pinger); /* Both hooks may be NULL. */
	void (*answered)(const struct pinger *pinger, uint64_t ns);

	enum stage stage;
	int status;
	char error[1024];

	/* Valid from STAGE_PINGING on. */
	char provider[64], endpoint[16], fallback[512];
	size_t local_rails, remote_rails;
	uint64_t connect_ns, min_ns, max_ns;
	struct latency round_trips;

	uint64_t started_ns; /* When the current connect or ping began. */
	bool finished;
};

/* Global so that the signal handler can reach the runtime. */
static fabrt_t *rt;
static fabrt_peer_t peer;

static void fail(struct pinger *pinger, int status, const char *error)
{
	pinger->status = status;
	snprintf(pinger->error, sizeof pinger->error, "%s", error);
	pinger->finished = true;
	fabrt_stop(rt);
}

static bool succeeded(struct pinger *pinger, int rc)
{
	if (rc < 0)
		fail(pinger, rc, fabrt_error());
	return rc >= 0;
}

/* Ignores results once finished is set, because closing the runtime cancels what is outstanding. */
static bool should_continue(struct pinger *pinger, const fabrt_result_t *result)
{
	if (!pinger->finished && result->status < 0)
		fail(pinger, result->status, result->detail);
	return !pinger->finished;
}

static void on_answer(void *arg, const fabrt_result_t *result);

static void ping(void *arg, const fabrt_result_t *before)
{
	struct pinger *pinger = arg;
	fabrt_op_t op = {.done = on_answer, .arg = pinger, .timeout_ms = pinger->timeout_ms};

	if (!should_continue(pinger, before))
		return;
	pinger->started_ns = now_ns();
	succeeded(pinger, fabrt_ping(rt, peer, &op));
}

static void count_answer(struct pinger *pinger, uint64_t ns)
{
	if (pinger->round_trips.samples == 0 || ns < pinger->min_ns)
		pinger->min_ns = ns;
	if (ns > pinger->max_ns)
		pinger->max_ns = ns;
	latency_add(&pinger->round_trips, ns);
	if (pinger->answered)
		pinger->answered(pinger, ns);
}

static void on_answer(void *arg, const fabrt_result_t *result)
{
	struct pinger *pinger = arg;

	if (!should_continue(pinger, result))
		return;
	count_answer(pinger, now_ns() - pinger->started_ns);
	if (pinger->round_trips.samples == pinger->count)
		fabrt_stop(rt);
	else if (pinger->interval_us == 0)
		ping(pinger, result);
	else
		succeeded(pinger, fabrt_after(rt, pinger->interval_us,
					      &(fabrt_op_t){.done = ping, .arg = pinger}));
}

static void save_connection(void *arg, const fabrt_connection_t *connection)
{
	struct pinger *pinger = arg;

	snprintf(pinger->provider, sizeof pinger->provider, "%s", connection->provider);
	snprintf(pinger->endpoint, sizeof pinger->endpoint, "%s", connection->endpoint);
	snprintf(pinger->fallback, sizeof pinger->fallback, "%s", connection->fallback);
	pinger->local_rails = connection->rail_count;
	pinger->remote_rails = connection->far_rail_count;
}

static void on_connected(void *arg, const fabrt_result_t *result)
{
	struct pinger *pinger = arg;

	if (!should_continue(pinger, result) ||
	    !succeeded(pinger, fabrt_peer_describe(rt, peer, save_connection, pinger)))
		return;
	pinger->connect_ns = now_ns() - pinger->started_ns;
	pinger->stage = STAGE_PINGING;
	if (pinger->connected)
		pinger->connected(pinger);
	ping(pinger, result);
}

static void stop(int signal_number)
{
	(void)signal_number;
	fabrt_stop(rt);
}

static void on_stop_signals(void (*handler)(int))
{
	struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART};

	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
}

static void connect_and_ping(struct pinger *pinger)
{
	fabrt_op_t op = {.done = on_connected, .arg = pinger, .timeout_ms = pinger->timeout_ms};

	pinger->stage = STAGE_ADDRESSING;
	pinger->started_ns = now_ns();
	if (!succeeded(pinger, fabrt_connect(rt, pinger->address, &peer, &op)))
		return;
	pinger->stage = STAGE_CONNECTING;
	if (succeeded(pinger, fabrt_run(rt)) && !pinger->finished &&
	    pinger->round_trips.samples == 0)
		fail(pinger, -EINTR, "interrupted before any answer");
}

/* Ends after count answers, at the first failure, or on SIGINT or SIGTERM. */
static void ping_run(struct pinger *pinger)
{
	if (!succeeded(pinger, fabrt_open(&rt, pinger->settings)))
		return;
	on_stop_signals(stop);
	connect_and_ping(pinger);
	on_stop_signals(SIG_IGN); /* The handler must not use a closed runtime. */
	pinger->finished = true;
	fabrt_close(rt);
}

static const char *advice_on_connect(int status)
{
	switch (status) {
	case -ECONNREFUSED:
		return "start the server, or check the port; one that listens on 127.0.0.1 is not "
		       "reached from other hosts";
	case -EHOSTUNREACH:
	case -ENETUNREACH:
		return "check the host's name, and this host's route to it";
	case -EACCES:
		return "give this side the server's secret, or none if that has none: set "
		       "FABRT_SECRET_FILE, or -o secret_file=FILE";
	case -ENODEV:
		return "run 'fabrt info' on both hosts, and name a provider and endpoint that both "
		       "have, as in -o provider=tcp";
	case -EPROTO:
		return "check the port: it must be the one that fabrt_listen returned";
	case -EPROTONOSUPPORT:
		return "compare 'fabrt --version' on both hosts";
	case -EBUSY:
		return "raise max_peers on the server, or wait until a peer has left";
	case -EMFILE:
	case -ENFILE:
		return "raise the limit on open files (ulimit -n) on the side that has run out";
	case -ENOMEM:
	case -ENOBUFS:
		return "free memory, or raise its limit, on the side that has run out";
	case -ETIMEDOUT:
	case -EHOSTDOWN:
		return "check that the server turns its loop, and that no firewall blocks its port "
		       "or those of its rails, which rail_port fixes";
	default:
		return "run the server with FABRT_LOG=warn; if a firewall is between, it must let "
		       "the ports of its rails through, which rail_port fixes";
	}
}

/* NULL if there is nothing to add to the error. */
static const char *advice(const struct pinger *pinger)
{
	if (pinger->status == 0 || pinger->status == -EINTR || pinger->stage == STAGE_ADDRESSING)
		return NULL;
	if (pinger->stage == STAGE_OPENING)
		return "run 'fabrt info' with the same settings, to see what this host offers";
	if (pinger->stage == STAGE_CONNECTING)
		return advice_on_connect(pinger->status);
	if (pinger->status == -ETIMEDOUT || pinger->status == -EHOSTDOWN)
		return "the server has stopped turning its loop, or is cut off: look for a "
		       "callback "
		       "that blocks";
	return "the server has closed the connection, or died: see its log";
}

static double in_us(uint64_t ns)
{
	return (double)ns / 1e3;
}

/* Percentiles are approximate, so clamp them to the exact minimum and maximum. */
static double percentile_us(const struct pinger *pinger, unsigned percent)
{
	uint64_t ns = latency_percentile(&pinger->round_trips, percent);

	return in_us(ns < pinger->min_ns   ? pinger->min_ns
		     : ns > pinger->max_ns ? pinger->max_ns
					   : ns);
}

static void ping_report_connected(const struct pinger *pinger)
{
	printf("%s: up in %.1f ms on %s (%s), with %zu rail%s here and %zu there\n",
	       pinger->address, (double)pinger->connect_ns / 1e6, pinger->provider,
	       pinger->endpoint, pinger->local_rails, pinger->local_rails == 1 ? "" : "s",
	       pinger->remote_rails);
	if (pinger->fallback[0])
		printf("not used: %s\n", pinger->fallback);
	fflush(stdout);
}

static void ping_report_answer(const struct pinger *pinger, uint64_t ns)
{
	printf("answer %" PRIu64 ": %.1f us\n", pinger->round_trips.samples, in_us(ns));
	fflush(stdout);
}

static void ping_report_summary(const struct pinger *pinger)
{
	uint64_t answers = pinger->round_trips.samples;

	if (answers > 0)
		printf("%" PRIu64 " answer%s: min %.1f, median %.1f, p99 %.1f, max %.1f us\n",
		       answers, answers == 1 ? "" : "s", in_us(pinger->min_ns),
		       percentile_us(pinger, 50), percentile_us(pinger, 99), in_us(pinger->max_ns));
}

static void ping_report_json(const struct pinger *pinger)
{
	struct json json = {0};

	json_open(&json, NULL, '{');
	json_bool(&json, "ok", pinger->status == 0);
	json_text(&json, "address", pinger->address);
	if (pinger->status < 0) {
		json_text(&json, "status", strerrorname_np(-pinger->status));
		json_text(&json, "error", pinger->error);
		json_text(&json, "advice", advice(pinger));
	}
	if (pinger->stage == STAGE_PINGING) {
		json_text(&json, "provider", pinger->provider);
		json_text(&json, "endpoint", pinger->endpoint);
		if (pinger->fallback[0])
			json_text(&json, "fallback", pinger->fallback);
		json_count(&json, "rails_here", pinger->local_rails);
		json_count(&json, "rails_there", pinger->remote_rails);
		json_real(&json, "connect_us", in_us(pinger->connect_ns));
	}
	json_count(&json, "answers", pinger->round_trips.samples);
	if (pinger->round_trips.samples > 0) {
		json_real(&json, "min_us", in_us(pinger->min_ns));
		json_real(&json, "p50_us", percentile_us(pinger, 50));
		json_real(&json, "p99_us", percentile_us(pinger, 99));
		json_real(&json, "max_us", in_us(pinger->max_ns));
	}
	json_close(&json, '}');
}

/* Prints to stderr what has failed, and what to do about it. */
static void ping_report_failure(const struct pinger *pinger)
{
	fflush(stdout); /* The error must come last, even through a pipe. */
	print_error("%s", pinger->error);
	if (advice(pinger))
		print_error("%s", advice(pinger));
}

enum {
	DEFAULT_COUNT = 5,
	DEFAULT_INTERVAL_US = 200000,
};

static const char help[] =
	"Usage: fabrt ping HOST:PORT [OPTION...]\n"
	"\n"
	"Connects to any program that listens with fabrt, shows the provider and rails in use,\n"
	"and times round trips to the program's loop. The program sees a peer connect and\n"
	"disconnect, but none of its handlers runs. If the program has a secret, set\n"
	"FABRT_SECRET_FILE or FABRT_SECRET here too.\n"
	"\n"
	"Options\n"
	"  -n, -c, --count N       stop after this many answers (5), or at SIGINT\n"
	"  -i, --interval TIME     from an answer to the next ping, such as 1, 50ms or 0 (200ms).\n"
	"                          With 0 neither side falls asleep, so times are shortest\n"
	"  -t, --timeout TIME      for the connect, and for each answer (peer_timeout_ms: 10s)\n"
	"  -o, --options SETTINGS  for fabrt_open, such as 'provider=tcp secret_file=secret'\n"
	"  -q, --quiet             print no line for each answer\n"
	"      --json              print one JSON object, at the end\n"
	"  -h, --help\n"
	"\n"
	"Exit status: 0 if it was answered and nothing failed, 1 if not, 2 for bad arguments.\n";

enum {
	OPTION_JSON = 256,
};

static const struct option long_options[] = {
	{"count", required_argument, NULL, 'n'},   {"interval", required_argument, NULL, 'i'},
	{"timeout", required_argument, NULL, 't'}, {"options", required_argument, NULL, 'o'},
	{"quiet", no_argument, NULL, 'q'},	   {"json", no_argument, NULL, OPTION_JSON},
	{"help", no_argument, NULL, 'h'},	   {0},
};

struct request {
	struct pinger pinger;
	bool json;
};

static bool parse_timeout(const char *text, uint32_t *milliseconds)
{
	uint64_t microseconds;

	if (!parse_time("--timeout", text, &microseconds))
		return false;
	if (microseconds < 1000 || microseconds / 1000 > UINT32_MAX)
		return print_error("--timeout takes a time from 1ms to 49 days, not '%s'", text);
	*milliseconds = (uint32_t)(microseconds / 1000);
	return true;
}

static bool handle_option(void *arg, int option, char *value)
{
	struct request *request = arg;
	struct pinger *pinger = &request->pinger;

	switch (option) {
	case 'c':
	case 'n':
		return parse_count("--count", value, &pinger->count);
	case 'i':
		return parse_time("--interval", value, &pinger->interval_us);
	case 't':
		return parse_timeout(value, &pinger->timeout_ms);
	case 'o':
		pinger->settings = value;
		return true;
	case 'q':
		pinger->answered = NULL;
		return true;
	case OPTION_JSON:
		request->json = true;
		pinger->connected = NULL;
		pinger->answered = NULL;
		return true;
	default:
		if (pinger->address)
			return print_error("unexpected argument '%s': give one HOST:PORT", value);
		pinger->address = value;
		return true;
	}
}

static bool check_request(void *arg)
{
	const struct request *request = arg;

	return request->pinger.address || print_error("ping needs the HOST:PORT of a listener");
}

int ping_main(int argc, char **argv)
{
	static const struct syntax syntax = {help, "-:n:c:i:t:o:qh", long_options, handle_option,
					     check_request};
	struct request request = {.pinger = {.count = DEFAULT_COUNT,
					     .interval_us = DEFAULT_INTERVAL_US,
					     .connected = ping_report_connected,
					     .answered = ping_report_answer}};
	struct pinger *pinger = &request.pinger;
	int status;

	if (!parse_arguments(&syntax, argc, argv, &request, &status))
		return status;
	ping_run(pinger);
	(request.json ? ping_report_json : ping_report_summary)(pinger);
	if (pinger->status == 0)
		return EXIT_SUCCESS;
	ping_report_failure(pinger);
	bool is_malformed = pinger->stage == STAGE_ADDRESSING && pinger->status == -EINVAL;
	return is_malformed ? EXIT_USAGE : EXIT_FAILURE;
}
