/* fabrt topo: shows a host's accelerators, and the NICs that serve each accelerator. */
#include "cli.h"

#include <fabrt/fabrt.h>

#include <ctype.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct device {
	char pci[24];
	char name[96];
	int numa_node;
	uint32_t *rails;
	size_t rail_count;
};

/* Sorted by PCI address. */
struct devices {
	struct device *at;
	size_t count;
};

struct survey {
	struct devices nics;
	struct devices accelerators;
	bool out_of_memory;
};

/* A longer PCI address has a higher domain number. */
static bool comes_after(const char *pci, const char *other)
{
	return strlen(pci) == strlen(other) ? strcmp(pci, other) > 0 : strlen(pci) > strlen(other);
}

static struct device *insert_sorted(struct devices *devices, const char *pci)
{
	struct device *grown = reallocarray(devices->at, devices->count + 1, sizeof *grown);

	if (!grown)
		return NULL;
	devices->at = grown;
	size_t at = devices->count++;
	for (; at > 0 && comes_after(grown[at - 1].pci, pci); at--)
		grown[at] = grown[at - 1];
	return &grown[at];
}

static bool add_device(struct devices *devices, const fabrt_device_t *found)
{
	uint32_t *rails = calloc(found->rail_count + 1, sizeof *rails);
	struct device *device = rails ? insert_sorted(devices, found->pci) : NULL;

	if (!device) {
		free(rails);
		return false;
	}
	memcpy(rails, found->rails, found->rail_count * sizeof *rails);
	*device = (struct device){
		.numa_node = found->numa_node, .rails = rails, .rail_count = found->rail_count};
	snprintf(device->pci, sizeof device->pci, "%s", found->pci);
	snprintf(device->name, sizeof device->name, "%s", found->name);
	return true;
}

static void on_device(void *arg, const fabrt_device_t *found)
{
	struct survey *survey = arg;

	if (found->kind == FABRT_DEVICE_NIC)
		survey->out_of_memory |= !add_device(&survey->nics, found);
	else if (found->kind == FABRT_DEVICE_ACCELERATOR)
		survey->out_of_memory |= !add_device(&survey->accelerators, found);
}

static bool succeeded(const struct survey *survey, int rc)
{
	if (rc < 0)
		return print_error("%s", fabrt_error());
	return !survey->out_of_memory || print_error("out of memory");
}

/* Fills a zeroed survey, or prints an error. Call survey_free in either case. */
static bool survey_host(struct survey *survey, const char *settings)
{
	fabrt_t *rt;
	bool surveyed = succeeded(survey, fabrt_open(&rt, settings)) &&
			succeeded(survey, fabrt_topology(rt, on_device, survey));

	fabrt_close(rt);
	return surveyed;
}

static char *trim(char *word)
{
	while (isspace((unsigned char)*word))
		word++;
	for (size_t len = strlen(word); len > 0 && isspace((unsigned char)word[len - 1]); len--)
		word[len - 1] = '\0';
	return word;
}

/* Like survey_host, for a topology file. Modifies @p nics. */
static bool survey_xml(struct survey *survey, const char *xml_file, char *nics)
{
	const char **addresses = calloc(strlen(nics) + 1, sizeof *addresses);
	size_t count = 0;

	if (!addresses)
		return print_error("out of memory");
	while (nics)
		addresses[count++] = trim(strsep(&nics, ","));
	int rc = fabrt_topology_of(xml_file, addresses, count, on_device, survey);
	free(addresses);
	return succeeded(survey, rc);
}

static void free_devices(struct devices *devices)
{
	for (size_t i = 0; i < devices->count; i++)
		free(devices->at[i].rails);
	free(devices->at);
}

static void survey_free(struct survey *survey)
{
	free_devices(&survey->nics);
	free_devices(&survey->accelerators);
}

/* An accelerator uses all of a NIC's rails or none, so testing the first is enough. */
static bool nic_serves(const struct device *nic, const struct device *accelerator)
{
	for (size_t i = 0; i < accelerator->rail_count; i++)
		if (accelerator->rails[i] == nic->rails[0])
			return true;
	return false;
}

static void draw_device(const char *lead, const struct device *device)
{
	printf("%s%-12s", lead, device->pci[0] ? device->pci : "(not on PCI)");
	if (device->name[0])
		printf("  %s", device->name);
	if (device->numa_node >= 0)
		printf("  node %d", device->numa_node);
}

static void draw_nic(const struct device *nic, bool is_last)
{
	draw_device(is_last ? "`-- " : "|-- ", nic);
	fputs(nic->rail_count == 1 ? "  rail " : "  rails ", stdout);
	for (size_t i = 0; i < nic->rail_count; i++)
		printf("%s%" PRIu32, i ? "," : "", nic->rails[i]);
	putchar('\n');
}

/* Whether the NIC is drawn under @p accelerator. NULL stands for the group of NICs that serve no
 * accelerator. */
static bool is_child_of(const struct survey *survey, const struct device *nic,
			const struct device *accelerator)
{
	if (accelerator)
		return nic_serves(nic, accelerator);
	for (size_t i = 0; i < survey->accelerators.count; i++)
		if (nic_serves(nic, &survey->accelerators.at[i]))
			return false;
	return true;
}

static size_t count_children(const struct survey *survey, const struct device *accelerator)
{
	size_t count = 0;

	for (size_t i = 0; i < survey->nics.count; i++)
		count += is_child_of(survey, &survey->nics.at[i], accelerator);
	return count;
}

static void draw_children(const struct survey *survey, const struct device *accelerator)
{
	size_t left = count_children(survey, accelerator);

	for (size_t i = 0; i < survey->nics.count; i++)
		if (is_child_of(survey, &survey->nics.at[i], accelerator))
			draw_nic(&survey->nics.at[i], --left == 0);
}

static void draw_tree(const struct survey *survey)
{
	if (survey->accelerators.count == 0)
		puts("No accelerators.");
	for (size_t i = 0; i < survey->accelerators.count; i++) {
		draw_device("", &survey->accelerators.at[i]);
		putchar('\n');
		draw_children(survey, &survey->accelerators.at[i]);
	}
	if (survey->nics.count == 0)
		puts("No NICs of its own: the provider takes the interface that reaches each "
		     "peer.\n"
		     "To choose some, give -o nics=NAME+NAME.");
	if (count_children(survey, NULL) > 0) {
		puts("Host memory only");
		draw_children(survey, NULL);
	}
}

static void draw_table(const struct survey *survey)
{
	for (size_t i = 0; i < survey->accelerators.count; i++) {
		const struct device *accelerator = &survey->accelerators.at[i];
		const char *separator = "";

		printf("%s\t", accelerator->pci);
		for (size_t j = 0; j < survey->nics.count; j++) {
			const struct device *nic = &survey->nics.at[j];

			if (!nic_serves(nic, accelerator))
				continue;
			printf("%s%s", separator, nic->pci[0] ? nic->pci : nic->name);
			separator = ",";
		}
		putchar('\n');
	}
}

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

static bool handle_option(void *arg, int option, char *value)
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
		return print_error("unexpected argument '%s'", value);
	}
}

static bool check_request(void *arg)
{
	const struct request *request = arg;

	if (request->xml_file && !request->nics)
		return print_error(
			"--xml needs --nics: a topology does not say which NICs a provider "
			"would offer");
	if (request->nics && !request->xml_file)
		return print_error("--nics goes with --xml; on this host, use -o nics=NAME+NAME");
	if (request->xml_file && request->settings)
		return print_error("--options is for this host, and does not go with --xml");
	return true;
}

static bool show(const struct request *request)
{
	struct survey survey = {0};
	bool surveyed = request->xml_file ? survey_xml(&survey, request->xml_file, request->nics)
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
	static const struct syntax syntax = {help, "-:o:h", long_options, handle_option,
					     check_request};
	struct request request = {0};
	int status;

	if (!parse_arguments(&syntax, argc, argv, &request, &status))
		return status;
	return show(&request) ? EXIT_SUCCESS : EXIT_FAILURE;
}
