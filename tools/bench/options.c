#include "options.h"

#include "../cli.h"
#include "driver.h"

#include <ctype.h>
#include <getopt.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
	DEFAULT_DURATION_US = 1000000,
	DEFAULT_WARMUP_US = 200000,
	DEFAULT_PAGES = 256,
	/* A default window shrinks until it holds no more than this. */
	DEFAULT_WINDOW_BYTES = 256 << 20,
};

static const char help[] =
	"Usage: fabrt bench [WORKLOAD...] [OPTION...]       both ends on this host\n"
	"       fabrt bench --listen HOST:PORT              serve until SIGINT or SIGTERM\n"
	"       fabrt bench --connect HOST:PORT [WORKLOAD...] [OPTION...]\n"
	"\n"
	"Keeps a window of operations in flight: the callback of each submits the next.\n"
	"\n"
	"Workloads (all, if none is named)                         size  window\n"
	"  call      a request, and a reply of the same size          8      64\n"
	"  send      a message, done once its handler has run         8      64\n"
	"  atomic    fetch-and-add on one word of 4 or 8 bytes        8      64\n"
	"  write     a write to the server's memory                  1M      64\n"
	"  notify    a write that the server hears of                1M      64\n"
	"  read      a read of the server's memory                   1M      64\n"
	"  pages     a vector of scattered pages, written            4K       4\n"
	"\n"
	"Options\n"
	"  -s, --size BYTES        of an operation, or of a page; K, M, G are powers of 1024\n"
	"  -w, --window N          operations in flight; the default shrinks to hold 256M\n"
	"  -p, --pages N           pages in a vector (256)\n"
	"  -n, --count N           time this many operations; K, M, G are powers of 1000\n"
	"  -d, --duration TIME     or run for this long, such as 2, 0.5s or 100ms (1s)\n"
	"      --warmup TIME       run untimed for this long first (200ms)\n"
	"      --high-pps          mark writes FABRT_HIGH_PPS, which favours packet rate on EFA\n"
	"      --memory KIND       of both ends: host, or for write, notify, read and pages, cuda\n"
	"                          or gaudi. A server opens that driver at once, not on demand\n"
	"      --device N          this end's CUDA device (0) or Gaudi module (the first free).\n"
	"                          Both ends on this host share a GPU, but take two Gaudis\n"
	"  -o, --options SETTINGS  for fabrt_open, such as 'provider=tcp spin_us=0'\n"
	"      --listen HOST:PORT  be the server; port 0 takes any, and prints it.\n"
	"                          Beyond loopback, set FABRT_SECRET at both ends\n"
	"      --connect HOST:PORT be the client of that server\n"
	"      --max-memory BYTES  the most that this end allocates (a quarter of the host's).\n"
	"                          Writes and reads need window x size at each end\n"
	"      --no-pin            with both ends on this host, do not give each its own core\n"
	"      --json              print one JSON object a line, instead of a table\n"
	"  -h, --help\n"
	"\n"
	"Results\n"
	"  MB/s is 10^6 bytes of payload a second, one way. Latency is from submit to callback;\n"
	"  with many small operations in flight it is sampled. CPU is a percentage of one core.\n"
	"\n"
	"Checks\n"
	"  Every byte of one window is compared before the timed part, and again after it. While\n"
	"  timing, each operation is checked by its first and last 8 bytes. A server does not see\n"
	"  plain writes arrive, so for write and pages it is the memory they leave that is "
	"checked.\n"
	"  So it is for every workload on a device, whose memory is made to differ before timing.\n"
	"\n"
	"Exit status: 0 if all was measured and correct, 1 if a run failed, 2 for bad arguments.\n";

static const struct plan default_plans[WORKLOAD_COUNT] = {
	{.workload = WORKLOAD_CALL, .size = 8, .pages = 1, .window = 64},
	{.workload = WORKLOAD_SEND, .size = 8, .pages = 1, .window = 64},
	{.workload = WORKLOAD_ATOMIC, .size = 8, .pages = 1, .window = 64},
	{.workload = WORKLOAD_WRITE, .size = 1 << 20, .pages = 1, .window = 64},
	{.workload = WORKLOAD_NOTIFY, .size = 1 << 20, .pages = 1, .window = 64},
	{.workload = WORKLOAD_READ, .size = 1 << 20, .pages = 1, .window = 64},
	{.workload = WORKLOAD_PAGES, .size = 4096, .pages = DEFAULT_PAGES, .window = 4},
};

enum {
	/* What getopt_long returns for an argument that is no option, given a leading '-'. */
	OPTION_WORKLOAD = 1,
	OPTION_WARMUP = 256,
	OPTION_LISTEN,
	OPTION_CONNECT,
	OPTION_MAX_MEMORY,
	OPTION_NO_PIN,
	OPTION_JSON,
	OPTION_HIGH_PPS,
	OPTION_MEMORY,
	OPTION_DEVICE,
};

static const char short_options[] = "-:s:w:p:n:d:o:h";

static const struct option long_options[] = {
	{"size", required_argument, NULL, 's'},
	{"window", required_argument, NULL, 'w'},
	{"pages", required_argument, NULL, 'p'},
	{"count", required_argument, NULL, 'n'},
	{"duration", required_argument, NULL, 'd'},
	{"warmup", required_argument, NULL, OPTION_WARMUP},
	{"options", required_argument, NULL, 'o'},
	{"listen", required_argument, NULL, OPTION_LISTEN},
	{"connect", required_argument, NULL, OPTION_CONNECT},
	{"max-memory", required_argument, NULL, OPTION_MAX_MEMORY},
	{"no-pin", no_argument, NULL, OPTION_NO_PIN},
	{"json", no_argument, NULL, OPTION_JSON},
	{"high-pps", no_argument, NULL, OPTION_HIGH_PPS},
	{"memory", required_argument, NULL, OPTION_MEMORY},
	{"device", required_argument, NULL, OPTION_DEVICE},
	{"help", no_argument, NULL, 'h'},
	{0},
};

/* What the command line says about every plan; zero where it says nothing. */
struct given {
	bool has_size;
	bool high_pps;
	uint64_t size;
	uint64_t pages;
	uint64_t window;
	bool client_arguments;
};

void options_print_help(void)
{
	fputs(help, stdout);
}

static bool add_workload(struct options *options, const char *name)
{
	if (options->plan_count == OPTIONS_PLANS_MAX)
		return complain("one command takes at most %d workloads", OPTIONS_PLANS_MAX);
	for (size_t i = 0; i < COUNT_OF(default_plans); i++) {
		if (!strcmp(name, workload_name(default_plans[i].workload))) {
			options->plans[options->plan_count++] = default_plans[i];
			return true;
		}
	}
	return complain("unknown workload '%s'", name);
}

static bool parse_memory(const char *text, enum memory_kind *kind)
{
	for (*kind = 0; *kind < MEMORY_KIND_COUNT; (*kind)++)
		if (!strcmp(text, memory_kind_name(*kind)))
			return true;
	return complain("--memory takes host, cuda or gaudi, not '%s'", text);
}

static bool parse_device(const char *text, int *device)
{
	char *end;
	unsigned long number = strtoul(text, &end, 10);

	if (!isdigit((unsigned char)text[0]) || *end || number > INT_MAX)
		return complain("--device takes a number, such as 0, not '%s'", text);
	*device = (int)number;
	return true;
}

static bool take_client_option(struct options *options, struct given *given, int option,
			       const char *value)
{
	given->client_arguments = true;
	switch (option) {
	case 's':
		given->has_size = true;
		return parse_bytes("--size", value, &given->size);
	case 'w':
		return parse_count("--window", value, &given->window);
	case 'p':
		return parse_count("--pages", value, &given->pages);
	case 'n':
		return parse_count("--count", value, &options->count);
	case 'd':
		return parse_time("--duration", value, &options->duration_us) &&
		       (options->duration_us > 0 || complain("--duration cannot be zero"));
	case OPTION_WARMUP:
		return parse_time("--warmup", value, &options->warmup_us);
	case OPTION_CONNECT:
		options->connect = value;
		return true;
	case OPTION_JSON:
		options->json = true;
		return true;
	case OPTION_HIGH_PPS:
		given->high_pps = true;
		return true;
	default:
		return add_workload(options, value);
	}
}

static bool take_option(struct options *options, struct given *given, int option, const char *value)
{
	switch (option) {
	case 'h':
		options->help = true;
		return true;
	case 'o':
		options->settings = value;
		return true;
	case OPTION_LISTEN:
		options->listen = value;
		return true;
	case OPTION_MAX_MEMORY:
		return parse_bytes("--max-memory", value, &options->max_memory);
	case OPTION_MEMORY:
		return parse_memory(value, &options->memory);
	case OPTION_DEVICE:
		return parse_device(value, &options->device);
	case OPTION_NO_PIN:
		options->pin = false;
		return true;
	default:
		return take_client_option(options, given, option, value);
	}
}

static bool take_arguments(struct options *options, struct given *given, int argc, char **argv)
{
	while (!options->help) {
		const char *argument = argv[optind];
		int option = getopt_long(argc, argv, short_options, long_options, NULL);

		if (option == -1)
			break;
		if (option == '?')
			return complain("unknown option '%s'", argument);
		if (option == ':')
			return complain("%s needs a value", argument);
		if (!take_option(options, given, option, optarg))
			return false;
	}
	/* What follows "--". */
	for (int i = optind; i < argc && !options->help; i++)
		if (!take_option(options, given, OPTION_WORKLOAD, argv[i]))
			return false;
	return true;
}

static bool shape_plan(struct plan *plan, const struct given *given, uint64_t max_memory)
{
	plan->high_pps = given->high_pps;
	if (given->has_size)
		plan->size = given->size;
	if (given->pages && plan->workload == WORKLOAD_PAGES)
		plan->pages = given->pages;
	if (given->window)
		plan->window = given->window;
	else
		while (plan->window > 1 &&
		       plan->size > DEFAULT_WINDOW_BYTES / plan->window / plan->pages)
			plan->window /= 2;

	const char *problem = plan_check(plan, max_memory);
	return !problem || complain("%s: %s", workload_name(plan->workload), problem);
}

static void add_default_workloads(struct options *options)
{
	for (size_t i = 0; i < COUNT_OF(default_plans); i++)
		if (options->memory == MEMORY_HOST || plan_copies_memory(&default_plans[i]))
			options->plans[options->plan_count++] = default_plans[i];
}

static bool shape_plans(struct options *options, const struct given *given)
{
	bool paged = false;

	if (options->plan_count == 0)
		add_default_workloads(options);
	for (size_t i = 0; i < options->plan_count; i++) {
		options->plans[i].memory = options->memory;
		if (!shape_plan(&options->plans[i], given, options->max_memory))
			return false;
		paged |= options->plans[i].workload == WORKLOAD_PAGES;
	}
	return paged || !given->pages || complain("--pages is for the pages workload");
}

bool options_parse(struct options *options, int argc, char **argv)
{
	struct given given = {0};

	*options = (struct options){
		.warmup_us = DEFAULT_WARMUP_US,
		.max_memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)getpagesize() / 4,
		.device = ANY_DEVICE,
		.pin = true,
	};
	if (!take_arguments(options, &given, argc, argv))
		return false;
	if (options->help)
		return true;
	if (options->listen)
		return !given.client_arguments ||
		       complain("--listen goes with --options, --max-memory, --memory and "
				"--device only; the client chooses the rest");
	if (options->device != ANY_DEVICE && options->memory == MEMORY_HOST)
		return complain("--device goes with --memory cuda or gaudi");
	if (options->count && options->duration_us)
		return complain("give --count or --duration, not both");
	if (!options->count && !options->duration_us)
		options->duration_us = DEFAULT_DURATION_US;
	return shape_plans(options, &given);
}
