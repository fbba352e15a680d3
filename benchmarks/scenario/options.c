#include "options.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

static const char help[] =
	"Usage: scenario NAME [OPTION...]\n"
	"Runs a fabrt client and server on loopback, a core each, and prints a JSON object.\n"
	"\n"
	"  calls    8-byte calls, one in flight\n"
	"  paced    1,000 8-byte calls a second: their latency and the server's CPU\n"
	"  vectors  vectors of scattered segments, whose addresses fabrt looks up\n"
	"  mixed    paced, beside vectors to the same peer\n"
	"\n"
	"  --settings TEXT   for fabrt_open (provider=tcp)\n"
	"  --duration MS     of the timed part (1000)\n"
	"  --epoll           both ends wait in an epoll loop of their own\n"
	"  --one-core        both ends share a core\n"
	"  --idle-peers N    further peers between the two, which make one call and fall silent\n"
	"  --slots N         places in memory, no two adjacent, that segments take in turn (1024)\n"
	"  --size BYTES      of a slot, a multiple of 8 (4096)\n"
	"  --regions N       that hold the slots, at each end; must divide --slots (1)\n"
	"  --segments N      in a vector; must divide --slots (256)\n"
	"  --window N        vectors in flight (1)\n"
	"  --reads           read the vectors instead of writing them\n";

static const struct option long_options[] = {
	{"settings", required_argument, NULL, 'o'},
	{"duration", required_argument, NULL, 'd'},
	{"epoll", no_argument, NULL, 'e'},
	{"one-core", no_argument, NULL, '1'},
	{"idle-peers", required_argument, NULL, 'i'},
	{"slots", required_argument, NULL, 'n'},
	{"size", required_argument, NULL, 's'},
	{"regions", required_argument, NULL, 'r'},
	{"segments", required_argument, NULL, 'g'},
	{"window", required_argument, NULL, 'w'},
	{"reads", no_argument, NULL, 'R'},
	{"help", no_argument, NULL, 'h'},
	{0},
};

static uint64_t positive(const char *text)
{
	uint64_t number = parse_number(text);

	if (number == 0)
		die("only --idle-peers can be 0");
	return number;
}

static void take_option(struct options *options, int option, const char *value)
{
	switch (option) {
	case 'o':
		options->settings = value;
		break;
	case 'd':
		options->duration_ns = positive(value) * NS_PER_MS;
		break;
	case 'e':
		options->in_epoll = true;
		break;
	case '1':
		options->one_core = true;
		break;
	case 'i':
		options->idle_peers = parse_number(value);
		break;
	case 'n':
		options->pool.slots = positive(value);
		break;
	case 's':
		options->pool.slot_bytes = positive(value);
		break;
	case 'r':
		options->pool.regions = positive(value);
		break;
	case 'g':
		options->segments = positive(value);
		break;
	case 'w':
		options->window = positive(value);
		break;
	case 'R':
		options->reads = true;
		break;
	case 'h':
		fputs(help, stdout);
		exit(EXIT_SUCCESS);
	default:
		die("see --help");
	}
}

struct options options_parse(int argc, char **argv)
{
	struct options options = {
		.settings = "provider=tcp",
		.duration_ns = 1000 * NS_PER_MS,
		.pool = {.slots = 1024, .slot_bytes = 4096, .regions = 1},
		.segments = 256,
		.window = 1,
	};

	for (int option; (option = getopt_long(argc, argv, "h", long_options, NULL)) != -1;)
		take_option(&options, option, optarg);
	if (optind != argc - 1)
		die("name one scenario; see --help");
	if (options.pool.slots % options.pool.regions || options.pool.slots % options.segments)
		die("--regions and --segments must divide --slots");
	if (options.pool.slot_bytes % sizeof(uint64_t))
		die("--size must be a multiple of 8");
	options.scenario = argv[optind];
	return options;
}
