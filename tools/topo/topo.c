#include "topo.h"

#include "../cli.h"
#include "drawing.h"
#include "survey.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

static const char help[] =
	"Usage: fabrt topo [-o SETTINGS] [--tsv]                 this host\n"
	"       fabrt topo --xml FILE --nics PCI,PCI,... [--tsv] any host\n"
	"\n"
	"Shows each accelerator with the NICs that its memory would use.\n"
	"\n"
	"Options\n"
	"  -o, --options SETTINGS  for fabrt_open; they choose the NICs, as in 'provider=efa'\n"
	"      --xml FILE          a topology that 'lstopo --whole-io --of xml' wrote\n"
	"      --nics PCI,PCI,...  its NICs, such as 0000:3b:00.0 or 3b:00.0\n"
	"      --tsv               print a line for each accelerator: its PCI address, a tab, and\n"
	"                          those of its NICs, joined by commas\n"
	"  -h, --help\n"
	"\n"
	"Exit status: 0 if it was shown, 1 if the topology or a NIC is bad, 2 for bad arguments.\n";

enum {
	/* What getopt_long returns for an argument that is no option, given a leading '-'. */
	NO_OPTION = 1,
	OPTION_XML = 256,
	OPTION_NICS,
	OPTION_TSV,
};

static const struct option long_options[] = {
	{"options", required_argument, NULL, 'o'},
	{"xml", required_argument, NULL, OPTION_XML},
	{"nics", required_argument, NULL, OPTION_NICS},
	{"tsv", no_argument, NULL, OPTION_TSV},
	{"help", no_argument, NULL, 'h'},
	{0},
};

struct request {
	const char *settings;
	const char *xml_file;
	char *nics;
	bool tsv;
	bool help;
};

static bool take_option(struct request *request, int option, const char *argument)
{
	switch (option) {
	case 'o':
		request->settings = optarg;
		return true;
	case OPTION_XML:
		request->xml_file = optarg;
		return true;
	case OPTION_NICS:
		request->nics = optarg;
		return true;
	case OPTION_TSV:
		request->tsv = true;
		return true;
	case 'h':
		request->help = true;
		return true;
	case ':':
		return complain("%s needs a value", argument);
	case NO_OPTION:
		return complain("unexpected argument '%s'", argument);
	default:
		return complain("unknown option '%s'", argument);
	}
}

static bool check_request(const struct request *request)
{
	if (request->xml_file && !request->nics)
		return complain("--xml needs --nics: a topology does not say which NICs a provider "
				"would offer");
	if (request->nics && !request->xml_file)
		return complain("--nics goes with --xml; on this host, use -o nics=NAME+NAME");
	if (request->xml_file && request->settings)
		return complain("--options is for this host, and does not go with --xml");
	return true;
}

static bool parse_request(struct request *request, int argc, char **argv)
{
	while (!request->help) {
		const char *argument = argv[optind];
		int option = getopt_long(argc, argv, "-:o:h", long_options, NULL);

		if (option == -1)
			return optind < argc ? take_option(request, NO_OPTION, argv[optind])
					     : check_request(request);
		if (!take_option(request, option, argument))
			return false;
	}
	return true;
}

static bool show(const struct request *request)
{
	struct survey survey = {0};
	bool surveyed = request->xml_file ? survey_dump(&survey, request->xml_file, request->nics)
					  : survey_host(&survey, request->settings);

	if (surveyed && request->tsv)
		draw_table(&survey);
	else if (surveyed)
		draw_tree(&survey);
	survey_free(&survey);
	return surveyed;
}

int topo_main(int argc, char **argv)
{
	struct request request = {0};

	if (!parse_request(&request, argc, argv)) {
		fputs("Try 'fabrt topo --help'.\n", stderr);
		return EXIT_USAGE;
	}
	if (request.help) {
		fputs(help, stdout);
		return EXIT_SUCCESS;
	}
	return show(&request) ? EXIT_SUCCESS : EXIT_FAILURE;
}
