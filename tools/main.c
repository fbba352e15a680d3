/* The fabrt command: finds the subcommand and runs it. */
#include "cli.h"

#include <fabrt/info.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct command {
	const char *name;
	const char *summary;
	int (*run)(int argc, char **argv);
} commands[] = {
	{"bench", "measure calls, writes, reads and atomics, and check their data", bench_main},
	{"info", "show what this host offers, and why a provider or NIC is not used", info_main},
	{"ping", "connect to a listener, and time round trips", ping_main},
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
	if (!strcmp(argv[0], "--help") || !strcmp(argv[0], "-h") || !strcmp(argv[0], "help")) {
		print_help(stdout);
		return EXIT_SUCCESS;
	}
	if (!strcmp(argv[0], "--version")) {
		printf("fabrt %s\n", fabrt_version());
		return EXIT_SUCCESS;
	}
	for (size_t i = 0; i < COUNT_OF(commands); i++)
		if (!strcmp(argv[0], commands[i].name))
			return commands[i].run(argc, argv);
	print_error("unknown command '%s'; 'fabrt --help' lists them", argv[0]);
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
		print_error("cannot write to standard output");
		return EXIT_FAILURE;
	}
	return status;
}
