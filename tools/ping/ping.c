#include "ping.h"

#include "../cli.h"
#include "report.h"

#include <errno.h>
#include <stdlib.h>

enum {
	DEFAULT_COUNT = 5,
	DEFAULT_INTERVAL_US = 200000,
};

static const char help[] =
	"Usage: fabrt ping HOST:PORT [OPTION...]\n"
	"\n"
	"Connects to any program that listens with fabrt, shows the provider and rails that the\n"
	"two agree on, and times round trips to its loop. It sees a peer come and go, but none of\n"
	"its handlers runs. If it has a secret, set FABRT_SECRET_FILE or FABRT_SECRET here too.\n"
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
	struct probe probe;
	bool json;
};

static bool parse_timeout(const char *text, uint32_t *milliseconds)
{
	uint64_t microseconds;

	if (!parse_time("--timeout", text, &microseconds))
		return false;
	if (microseconds < 1000 || microseconds / 1000 > UINT32_MAX)
		return complain("--timeout takes a time from 1ms to 49 days, not '%s'", text);
	*milliseconds = (uint32_t)(microseconds / 1000);
	return true;
}

static bool take_option(void *arg, int option, char *value)
{
	struct request *request = arg;
	struct probe *probe = &request->probe;

	switch (option) {
	case 'c':
	case 'n':
		return parse_count("--count", value, &probe->count);
	case 'i':
		return parse_time("--interval", value, &probe->interval_us);
	case 't':
		return parse_timeout(value, &probe->timeout_ms);
	case 'o':
		probe->settings = value;
		return true;
	case 'q':
		probe->answered = NULL;
		return true;
	case OPTION_JSON:
		request->json = true;
		probe->connected = NULL;
		probe->answered = NULL;
		return true;
	default:
		if (probe->address)
			return complain("unexpected argument '%s': give one HOST:PORT", value);
		probe->address = value;
		return true;
	}
}

static bool check_request(const void *arg)
{
	const struct request *request = arg;

	return request->probe.address || complain("ping needs the HOST:PORT of a listener");
}

int ping_main(int argc, char **argv)
{
	static const struct syntax syntax = {help, "-:n:c:i:t:o:qh", long_options, take_option,
					     check_request};
	struct request request = {.probe = {.count = DEFAULT_COUNT,
					    .interval_us = DEFAULT_INTERVAL_US,
					    .connected = ping_report_connected,
					    .answered = ping_report_answer}};
	struct probe *probe = &request.probe;
	int status;

	if (!parse_arguments(&syntax, argc, argv, &request, &status))
		return status;
	probe_run(probe);
	(request.json ? ping_report_json : ping_report_summary)(probe);
	if (probe->status == 0)
		return EXIT_SUCCESS;
	ping_report_failure(probe);
	bool is_malformed = probe->stage == STAGE_ADDRESSING && probe->status == -EINVAL;
	return is_malformed ? EXIT_USAGE : EXIT_FAILURE;
}
