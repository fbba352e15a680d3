#include "survey.h"

#include "../cli.h"

#include <fabrt/fabrt.h>

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A longer address has a higher domain. */
static bool comes_after(const char *pci, const char *other)
{
	return strlen(pci) == strlen(other) ? strcmp(pci, other) > 0 : strlen(pci) > strlen(other);
}

static struct device *make_room(struct devices *devices, const char *pci)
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

static bool keep(struct devices *devices, const fabrt_device_t *found)
{
	uint32_t *rails = calloc(found->rail_count + 1, sizeof *rails);
	struct device *device = rails ? make_room(devices, found->pci) : NULL;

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
		survey->out_of_memory |= !keep(&survey->nics, found);
	else if (found->kind == FABRT_DEVICE_ACCELERATOR)
		survey->out_of_memory |= !keep(&survey->accelerators, found);
}

static bool succeeded(const struct survey *survey, int rc)
{
	if (rc < 0)
		return complain("%s", fabrt_error());
	return !survey->out_of_memory || complain("out of memory");
}

bool survey_host(struct survey *survey, const char *settings)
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

bool survey_dump(struct survey *survey, const char *xml_file, char *nics)
{
	const char **addresses = calloc(strlen(nics) + 1, sizeof *addresses);
	size_t count = 0;

	if (!addresses)
		return complain("out of memory");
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

void survey_free(struct survey *survey)
{
	free_devices(&survey->nics);
	free_devices(&survey->accelerators);
}

/* A NIC's rails go together, so its first speaks for all. */
bool nic_serves(const struct device *nic, const struct device *accelerator)
{
	for (size_t i = 0; i < accelerator->rail_count; i++)
		if (accelerator->rails[i] == nic->rails[0])
			return true;
	return false;
}
