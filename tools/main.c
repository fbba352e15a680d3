/* The fabrt command: finds the subcommand and runs it. */
#include "bench/bench.h"
#include "cli.h"
#include "topo/topo.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifndef FABRT_TOOL_VERSION
#define FABRT_TOOL_VERSION "unknown"
#endif

static const struct command {
	const char *name;
	const char *summary;
	int (*run)(int argc, char **argv);
} commands[] = {
	{"bench", "measure calls, writes, reads and atomics, and check their data", bench_main},
	{"topo", "show the accelerators, and the NICs that serve each", topo_main},
};

static void print_help(FILE *to)
{
	fputs("Usage: fabrt COMMAND [ARGUMENT...]\n"
	      "       fabrt --help | --version\n\n"
	      "Commands:\n",
	      to);
	for (size_t i = 0; i < COUNT_OF(commands); i++)
		fprintf(to, "  %-8s%s\n", commands[i].name, commands[i].summary);
	fputs("\n'fabrt COMMAND --help' describes a command.\n", to);
}

static int dispatch(int argc, char **argv)
{
	if (!strcmp(argv[0], "--help") || !strcmp(argv[0], "-h")) {
		print_help(stdout);
		return EXIT_SUCCESS;
	}
	if (!strcmp(argv[0], "--version")) {
		puts("fabrt " FABRT_TOOL_VERSION);
		return EXIT_SUCCESS;
	}
	for (size_t i = 0; i < COUNT_OF(commands); i++)
		if (!strcmp(argv[0], commands[i].name))
			return commands[i].run(argc, argv);
	complain("unknown command '%s'; 'fabrt --help' lists them", argv[0]);
	return EXIT_USAGE;
}

int main(int argc, char **argv)
{
	if (argc < 2) {
		print_help(stderr);
		return EXIT_USAGE;
	}
	int status = dispatch(argc - 1, argv + 1);
	if (fflush(stdout) != 0 || ferror(stdout)) {
		complain("cannot write to standard output");
		return EXIT_FAILURE;
	}
	return status;
}
