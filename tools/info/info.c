#include "info.h"

#include "../cli.h"
#include "print.h"

#include <stdio.h>
#include <stdlib.h>

static const char help[] =
	"Usage: fabrt info [-o SETTINGS] [--json]\n"
	"\n"
	"Shows what a runtime would find on this host: versions, io_uring, providers and their\n"
	"NICs, what is native on each, why any is passed over, and the limits on memory and fds.\n"
	"Run it as the user of your program, in its container and with its environment.\n"
	"\n"
	"Options\n"
	"  -o, --options SETTINGS  for fabrt_open, such as 'provider=efa'\n"
	"      --json              print one JSON object\n"
	"  -h, --help\n"
	"\n"
	"Exit status: 0 if a runtime would work, 1 if not, 2 for bad arguments.\n";

enum {
	OPTION_JSON = 256,
};

static const struct option long_options[] = {
	{"options", required_argument, NULL, 'o'},
	{"json", no_argument, NULL, OPTION_JSON},
	{"help", no_argument, NULL, 'h'},
	{0},
};

struct request {
	const char *settings;
	bool json;
};

static bool take_option(void *arg, int option, char *value)
{
	struct request *request = arg;

	if (option == OPERAND)
		return complain("unexpected argument '%s'; settings go after -o", value);
	if (option == 'o')
		request->settings = value;
	else
		request->json = true;
	return true;
}

static bool show(const struct request *request)
{
	struct findings findings;
	struct host host;

	findings_gather(&findings, request->settings);
	host_read(&host);
	(request->json ? print_json : print_text)(&findings, &host);
	fflush(stdout); /* so that the complaint comes last, even through a pipe */
	bool works = !findings.error[0] || complain("no runtime works here: %s", findings.error);
	findings_free(&findings);
	return works;
}

int info_main(int argc, char **argv)
{
	static const struct syntax syntax = {help, "-:o:h", long_options, take_option, NULL};
	struct request request = {0};
	int status;

	if (!parse_arguments(&syntax, argc, argv, &request, &status))
		return status;
	return show(&request) ? EXIT_SUCCESS : EXIT_FAILURE;
}
