#include "drawing.h"

#include <inttypes.h>
#include <stdio.h>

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

/* With no accelerator, whether it serves none. */
static bool hangs_from(const struct survey *survey, const struct device *nic,
		       const struct device *accelerator)
{
	if (accelerator)
		return nic_serves(nic, accelerator);
	for (size_t i = 0; i < survey->accelerators.count; i++)
		if (nic_serves(nic, &survey->accelerators.at[i]))
			return false;
	return true;
}

static size_t count_branches(const struct survey *survey, const struct device *accelerator)
{
	size_t count = 0;

	for (size_t i = 0; i < survey->nics.count; i++)
		count += hangs_from(survey, &survey->nics.at[i], accelerator);
	return count;
}

static void draw_branches(const struct survey *survey, const struct device *accelerator)
{
	size_t left = count_branches(survey, accelerator);

	for (size_t i = 0; i < survey->nics.count; i++)
		if (hangs_from(survey, &survey->nics.at[i], accelerator))
			draw_nic(&survey->nics.at[i], --left == 0);
}

void draw_tree(const struct survey *survey)
{
	if (survey->accelerators.count == 0)
		puts("No accelerators.");
	for (size_t i = 0; i < survey->accelerators.count; i++) {
		draw_device("", &survey->accelerators.at[i]);
		putchar('\n');
		draw_branches(survey, &survey->accelerators.at[i]);
	}
	if (survey->nics.count == 0)
		puts("No NICs of its own: the provider takes the interface that reaches each "
		     "peer.\n"
		     "To choose some, give -o nics=NAME+NAME.");
	if (count_branches(survey, NULL) > 0) {
		puts("Host memory only");
		draw_branches(survey, NULL);
	}
}

void draw_table(const struct survey *survey)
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
