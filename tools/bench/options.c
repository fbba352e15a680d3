#include "options.h"

#include "../../src/runtime/values.h"
#include "../cli.h"
#include "memory.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
	DEFAULT_DURATION_US = 1000000,
	DEFAULT_WARMUP_US = 200000,
	DEFAULT_PAGES = 256,
	/* fabrt_after counts in microseconds. */
	MAX_CALL_RATE = 1000000,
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
	"Workloads (the first seven, if none is named)             size  window\n"
	"  call      a request, and a reply of the same size          8      64\n"
	"  send      a message, done once its handler has run         8      64\n"
	"  atomic    fetch-and-add on one word of 4 or 8 bytes        8      64\n"
	"  write     a write to the server's memory                  1M      64\n"
	"  notify    a write that notifies the server                1M      64\n"
	"  read      a read of the server's memory                   1M      64\n"
	"  pages     a vector of scattered pages, written            4K       4\n"
	"  writev    a vector of pages from a pool, written          4K       4\n"
	"  readv     a vector of pages from a pool, read             4K       4\n"
	"  strided   one request of --pages slices, written         256       1\n"
	"  paced     8-byte calls at --call-rate, with no window      8\n"
	"\n"
	"Options\n"
	"  -s, --size BYTES        of an operation, or of a page; 4K and 4KiB are 4096, 4KB is "
	"4000\n"
	"  -w, --window N          operations in flight; the default shrinks to hold 256M\n"
	"  -p, --pages N           pages in a vector (256), or slices in strided (65536)\n"
	"      --pool N            pages that writev and readv cycle through (window x pages).\n"
	"                          No two are adjacent, and fabrt looks up each page's region\n"
	"      --regions N         split the pool into N regions at each end (1; strided: 128)\n"
	"      --call-rate N       calls per second of paced (1000). With another workload, make\n"
	"                          these calls to the same peer meanwhile, and add a paced row\n"
	"      --idle-peers N      first open N more connections, which make one call each\n"
	"      --epoll             this end waits in its own epoll loop, not in fabrt_run\n"
	"  -n, --count N           time this many operations; K, M, G are powers of 1000\n"
	"  -d, --duration TIME     or run for this long, such as 2, 0.5s or 100ms (1s)\n"
	"      --warmup TIME       run untimed for this long first (200ms)\n"
	"      --high-pps          mark writes FABRT_HIGH_PPS, which favours packet rate on EFA\n"
	"      --memory KIND       of both ends: host, allocated (by fabrt_alloc), or for write,\n"
	"                          notify, read and pages, cuda or gaudi. With --listen, load "
	"that\n"
	"                          driver at start-up, or use allocated in place of host\n"
	"      --device N          this end's CUDA device (0) or Gaudi module (the first free).\n"
	"                          Both ends on this host share a GPU, but take two Gaudis\n"
	"  -o, --options SETTINGS  for fabrt_open, such as 'provider=tcp spin_us=0'\n"
	"      --listen HOST:PORT  be the server; port 0 picks a free port and prints it.\n"
	"                          Beyond loopback, set FABRT_SECRET at both ends\n"
	"      --connect HOST:PORT be the client of that server\n"
	"      --max-memory BYTES  the most that this end allocates (a quarter of the host's).\n"
	"                          Each end needs window x size, or 2 x pool x size\n"
	"      --no-pin            with both ends on this host, do not give each its own core\n"
	"      --one-core          with both ends on this host, pin both to the same core\n"
	"      --json              print one JSON object per line, instead of a table\n"
	"  -h, --help\n"
	"\n"
	"Results\n"
	"  MB/s is 10^6 bytes of payload a second, one way. Latency is from submit to callback;\n"
	"  with many small operations in flight it is sampled. CPU is a percentage of one core.\n"
	"\n"
	"Checks\n"
	"  Every byte of one window is compared before the timed part, and again after it. While\n"
	"  timing, each operation is checked by its first and last 8 bytes. A server does not see\n"
	"  plain writes arrive, so write and pages compare the two ends' memory afterwards. So do\n"
	"  writev, readv, strided and all workloads on a device, after making the memory differ.\n"
	"\n"
	"Exit status: 0 if all was measured and correct, 1 if a run failed, 2 for bad arguments.\n";

/* In the order of enum workload. */
const struct plan default_plans[WORKLOAD_COUNT] = {
	{.workload = WORKLOAD_CALL, .size = 8, .pages = 1, .window = 64},
	{.workload = WORKLOAD_SEND, .size = 8, .pages = 1, .window = 64},
	{.workload = WORKLOAD_ATOMIC, .size = 8, .pages = 1, .window = 64},
	{.workload = WORKLOAD_WRITE, .size = 1 << 20, .pages = 1, .window = 64},
	{.workload = WORKLOAD_NOTIFY, .size = 1 << 20, .pages = 1, .window = 64},
	{.workload = WORKLOAD_READ, .size = 1 << 20, .pages = 1, .window = 64},
	{.workload = WORKLOAD_PAGES, .size = 4096, .pages = DEFAULT_PAGES, .window = 4},
	{.workload = WORKLOAD_WRITEV, .size = 4096, .pages = DEFAULT_PAGES, .window = 4},
	{.workload = WORKLOAD_READV, .size = 4096, .pages = DEFAULT_PAGES, .window = 4},
	{.workload = WORKLOAD_PACED, .size = 8, .pages = 1, .window = 1},
	{.workload = WORKLOAD_STRIDED, .size = 256, .pages = 1 << 16, .window = 1, .regions = 128},
};

enum {
	OPTION_WARMUP = 256,
	OPTION_LISTEN,
	OPTION_CONNECT,
	OPTION_MAX_MEMORY,
	OPTION_NO_PIN,
	OPTION_JSON,
	OPTION_HIGH_PPS,
	OPTION_MEMORY,
	OPTION_DEVICE,
	OPTION_POOL,
	OPTION_REGIONS,
	OPTION_CALL_RATE,
	OPTION_IDLE_PEERS,
	OPTION_EPOLL,
	OPTION_ONE_CORE,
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
	{"pool", required_argument, NULL, OPTION_POOL},
	{"regions", required_argument, NULL, OPTION_REGIONS},
	{"call-rate", required_argument, NULL, OPTION_CALL_RATE},
	{"idle-peers", required_argument, NULL, OPTION_IDLE_PEERS},
	{"epoll", no_argument, NULL, OPTION_EPOLL},
	{"one-core", no_argument, NULL, OPTION_ONE_CORE},
	{"help", no_argument, NULL, 'h'},
	/* Abbreviations that scripts may use, and that --one-core and --pool would make ambiguous.
	 */
	{"o", required_argument, NULL, 'o'},
	{"p", required_argument, NULL, 'p'},
	{0},
};

/* The state of the parser. A field that the command line does not set stays zero. */
struct given {
	struct options *options;
	bool has_size;
	bool high_pps;
	uint64_t size;
	uint64_t pages;
	uint64_t window;
	uint64_t pool;
	uint64_t regions;
	bool client_arguments;
};

static bool add_workload(struct options *options, const char *name)
{
	if (options->plan_count == OPTIONS_PLANS_MAX)
		return print_error("one command takes at most %d workloads", OPTIONS_PLANS_MAX);
	for (size_t i = 0; i < COUNT_OF(default_plans); i++) {
		if (!strcmp(name, workload_name(default_plans[i].workload))) {
			options->plans[options->plan_count++] = default_plans[i];
			return true;
		}
	}
	return print_error("unknown workload '%s'", name);
}

static bool parse_memory(const char *text, enum memory_kind *kind)
{
	for (*kind = 0; *kind < MEMORY_KIND_COUNT; (*kind)++)
		if (word_is(word_of(text), word_of(memory_kind_name(*kind))))
			return true;
	return print_error("--memory takes host, allocated, cuda or gaudi, not '%s'", text);
}

static bool handle_client_option(struct options *options, struct given *given, int option,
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
	case OPTION_POOL:
		return parse_count("--pool", value, &given->pool);
	case OPTION_REGIONS:
		return parse_count("--regions", value, &given->regions);
	case OPTION_CALL_RATE:
		return parse_count("--call-rate", value, &options->call_rate) &&
		       (options->call_rate <= MAX_CALL_RATE ||
			print_error("--call-rate is at most 1M"));
	case OPTION_IDLE_PEERS:
		return parse_count("--idle-peers", value, &options->idle_peers);
	case OPTION_ONE_CORE:
		options->one_core = true;
		return true;
	case 'n':
		return parse_count("--count", value, &options->count);
	case 'd':
		return parse_time("--duration", value, &options->duration_us) &&
		       (options->duration_us > 0 || print_error("--duration cannot be zero"));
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

static bool handle_option(void *arg, int option, char *value)
{
	struct given *given = arg;
	struct options *options = given->options;

	switch (option) {
	case OPTION_EPOLL:
		options->in_epoll = true;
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
		return parse_index("--device", value, &options->device);
	case OPTION_NO_PIN:
		options->pin = false;
		return true;
	default:
		return handle_client_option(options, given, option, value);
	}
}

static void apply_shape(struct plan *plan, const struct given *given)
{
	plan->high_pps = given->high_pps;
	if (given->has_size)
		plan->size = given->size;
	if (given->pages && plan_uses_vectors(plan))
		plan->pages = given->pages;
	if (given->window)
		plan->window = given->window;
	else
		while (plan->window > 1 &&
		       plan->size > DEFAULT_WINDOW_BYTES / plan->window / plan->pages)
			plan->window /= 2;
	uint64_t vectors = plan->workload == WORKLOAD_STRIDED ? 1 : plan->window;
	if (plan_uses_pool(plan))
		plan->pool = given->pool ? given->pool : vectors * plan->pages;
}

static bool complete_plan(struct plan *plan, const struct given *given)
{
	const struct options *options = given->options;

	plan->memory = options->memory;
	if (plan_uses_pool(plan) && given->regions)
		plan->regions = given->regions;
	else if (plan->regions == 0)
		plan->regions = 1;
	if (plan->workload != WORKLOAD_PACED) {
		if (options->call_rate && options->count)
			return print_error("--call-rate beside %s needs --duration, not --count",
					   workload_name(plan->workload));
		apply_shape(plan, given);
	}

	const char *problem = plan_check(plan, options->max_memory);
	return !problem || print_error("%s: %s", workload_name(plan->workload), problem);
}

static void add_default_workloads(struct options *options)
{
	for (size_t i = 0; i <= WORKLOAD_PAGES; i++)
		if (memory_kind_is_host(options->memory) || plan_copies_memory(&default_plans[i]))
			options->plans[options->plan_count++] = default_plans[i];
}

static bool complete_plans(struct options *options, const struct given *given)
{
	bool has_vectors = false;
	bool has_pool = false;

	if (options->plan_count == 0)
		add_default_workloads(options);
	for (size_t i = 0; i < options->plan_count; i++) {
		if (!complete_plan(&options->plans[i], given))
			return false;
		has_vectors |= plan_uses_vectors(&options->plans[i]);
		has_pool |= plan_uses_pool(&options->plans[i]);
	}
	if (given->pages && !has_vectors)
		return print_error("--pages is for the pages workload, writev, readv and strided");
	if ((given->pool || given->regions) && !has_pool)
		return print_error("--pool and --regions are for writev, readv and strided");
	return true;
}

static bool finish_options(void *arg)
{
	const struct given *given = arg;
	struct options *options = given->options;

	if (options->listen)
		return !given->client_arguments ||
		       print_error("--listen goes with --options, --max-memory, --memory, --device "
				   "and --epoll only; the client chooses the rest");
	if (options->device != ANY_DEVICE && memory_kind_is_host(options->memory))
		return print_error("--device goes with --memory cuda or gaudi");
	if (options->one_core && (options->connect || !options->pin))
		return print_error("--one-core does not go with --connect or --no-pin");
	if (options->count && options->duration_us)
		return print_error("give --count or --duration, not both");
	if (!options->count && !options->duration_us)
		options->duration_us = DEFAULT_DURATION_US;
	return complete_plans(options, given);
}

bool options_parse(struct options *options, int argc, char **argv, int *status)
{
	static const struct syntax syntax = {help, short_options, long_options, handle_option,
					     finish_options};
	struct given given = {.options = options};

	*options = (struct options){
		.warmup_us = DEFAULT_WARMUP_US,
		.max_memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)getpagesize() / 4,
		.device = ANY_DEVICE,
		.pin = true,
	};
	return parse_arguments(&syntax, argc, argv, &given, status);
}
