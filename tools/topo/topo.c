#include "topo.h"

#include "../cli.h"
#include "drawing.h"
#include "survey.h"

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
};

static bool take_option(void *arg, int option, char *value)
{
	struct request *request = arg;

	switch (option) {
	case 'o':
		request->settings = value;
		return true;
	case OPTION_XML:
		request->xml_file = value;
		return true;
	case OPTION_NICS:
		request->nics = value;
		return true;
	case OPTION_TSV:
		request->tsv = true;
		return true;
	default:
		return complain("unexpected argument '%s'", value);
	}
}

static bool check_request(const void *arg)
{
	const struct request *request = arg;

	if (request->xml_file && !request->nics)
		return complain("--xml needs --nics: a topology does not say which NICs a provider "
				"would offer");
	if (request->nics && !request->xml_file)
		return complain("--nics goes with --xml; on this host, use -o nics=NAME+NAME");
	if (request->xml_file && request->settings)
		return complain("--options is for this host, and does not go with --xml");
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
	static const struct syntax syntax = {help, "-:o:h", long_options, take_option,
					     check_request};
	struct request request = {0};
	int status;

	if (!parse_arguments(&syntax, argc, argv, &request, &status))
		return status;
	return show(&request) ? EXIT_SUCCESS : EXIT_FAILURE;
}
